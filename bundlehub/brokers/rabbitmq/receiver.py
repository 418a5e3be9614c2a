"""Receives the messages of a location queue from RabbitMQ.

Each receiver has its own channel. Closing the channel requeues its messages and activates the next consumer
in one step, which keeps the order. Cancelling the consumer would let the next one overtake those messages.
"""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from dramatiq.errors import ConnectionFailed
from pika.exceptions import AMQPError, ChannelClosedByBroker

from ...redaction import explain
from ..exchange import APP_ID, Delivery, Receiver
from .admin import NOT_FOUND, QueueKind, delivery_count
from .connection import Connection

HEADER_PREFIX = "x-bundlehub-"
ANSWER_SECONDS = 60
# Prefetch limits the number of messages, and not their size. A receiver that holds more bytes than this
# closes, and its successor gets the narrow prefetch.
HELD_BYTES, NARROW_PREFETCH = 16 * 1024 * 1024, 32

log = logging.getLogger("bundlehub")


class RabbitReceiver(Receiver):
    """The connection's thread appends to `deliveries`, while one pool thread takes from the front."""

    def __init__(
        self,
        connection: Connection,
        queue: str,
        kind: QueueKind,
        prefetch: int,
        wake: Callable[[], None],
        last: "RabbitReceiver | None",
    ) -> None:
        self.connection, self.queue, self.kind, self.wake = connection, queue, kind, wake
        self.prefetch = NARROW_PREFETCH if last and last.overfull else prefetch
        self.overfull: bool = False
        self.gives_way = last is not None and last.alive
        self.channel: Any = None
        self.deliveries: list[Delivery] = []
        self.tags: list[int] = []
        self.last_tag = self.bytes_in = self.bytes_out = 0
        self.consuming = self.cancelled = self.deleted = self.fetching = False
        self.answer: Future[tuple[int, int] | None] = Future()

    def peek(self, limit: int) -> list[Delivery]:
        return self.deliveries[:limit]

    def ack(self, count: int) -> None:
        self.bytes_out += sum(len(delivery.body) for delivery in self.deliveries[:count])
        tag = self.tags[count - 1]
        del self.deliveries[:count], self.tags[:count]
        self.connection.call(lambda: self.channel.basic_ack(tag, multiple=True))
        if self.deleted and not self.deliveries:
            self.close()

    def probe(self) -> tuple[int, int]:
        answer = self.answer = Future()

        def reply(frame: Any) -> None:
            # Only a classic queue counts the consumers that wait their turn.
            rivals = frame.method.consumer_count - 1 if self.kind is QueueKind.CLASSIC else 1
            if not answer.done():
                answer.set_result((frame.method.message_count, rivals))

        if self.alive and self.deleted:
            return 0, 0
        self.connection.call(lambda: self.channel.queue_declare(self.queue, passive=True, callback=reply))
        with suppress(TimeoutError):
            if self.alive and (counts := answer.result(ANSWER_SECONDS)) and self.alive:
                return counts
        self.close()
        raise ConnectionFailed(f"the consumer of {self.queue} lost its channel")

    def fetch_beyond_prefetch(self, count: int) -> None:
        """Fetch messages one by one, unless it is a quorum queue. Call it when the prefetch is full."""
        if self.kind is QueueKind.QUORUM or any(delivery.returns for delivery in self.deliveries[:1]):
            return
        self.fetching = True
        while len(self.deliveries) < count and self.bytes_in - self.bytes_out < HELD_BYTES:
            had = len(self.deliveries)
            self.connection.call(lambda: self.channel.basic_get(self.queue, self._receive))
            self.probe()  # A channel answers in order.
            if len(self.deliveries) == had:
                break
        self.fetching = False

    def check(self) -> None:
        """Notice a lost consumer, since a quorum queue deleted during an election may send no cancel."""

        def reply(frame: Any) -> None:
            if not frame.method.consumer_count:
                self.close()

        if self.consuming and not self.deliveries:
            self.connection.call(lambda: self.channel.queue_declare(self.queue, passive=True, callback=reply))

    def close(self) -> None:
        self.alive = False
        self.connection.call(self._close_channel)

    def start(self) -> None:
        try:
            self.channel = self.connection.amqp.channel(on_open_callback=self._consume)
        except AMQPError as error:
            log.warning("%s: cannot open a channel: %r", self.queue, error)
            self.end()
        else:
            self.channel.add_on_close_callback(self._closed)

    def end(self) -> None:
        self.alive = False
        self.deliveries = []
        self.connection.users.discard(self)
        if not self.answer.done():
            self.answer.set_result(None)

    def _close_channel(self) -> None:
        if self.channel and not self.channel.is_closed:
            self.channel.close()
        else:
            self.end()

    def _closed(self, channel: Any, cause: Exception) -> None:
        if isinstance(cause, ChannelClosedByBroker):
            if self.alive and self.cancelled and cause.reply_code == NOT_FOUND:
                self._finish_deleted()
                return
            log.warning("%s: RabbitMQ closed its channel: %s", self.queue, explain(cause))
        self.end()

    def _consume(self, channel: Any) -> None:
        channel.add_on_cancel_callback(self._cancelled)
        channel.basic_qos(prefetch_count=self.prefetch)
        channel.basic_consume(self.queue, self._receive)
        self.consuming = True

    def _cancelled(self, frame: Any) -> None:
        """The queue was deleted or, since RabbitMQ 4.3, took back messages that we had held too long."""

        def reply(frame: Any) -> None:
            if frame.method.message_count or frame.method.consumer_count:
                log.warning("%s: RabbitMQ cancelled its consumer, as after a timeout; rejoining", self.queue)
                self.close()
            else:  # Our messages are neither in it nor with a consumer, so it is a new queue of that name.
                self._finish_deleted()

        self.cancelled = True
        self.connection.call(lambda: self.channel.queue_declare(self.queue, passive=True, callback=reply))

    def _finish_deleted(self) -> None:
        """We hold the only copies of a deleted queue's messages, so we process them before we close."""
        log.warning("%s: the queue was deleted; declaring it again", self.queue)
        self.deleted = True
        if not self.answer.done():
            self.answer.set_result((0, 0))
        if not self.deliveries:
            self.close()

    def _receive(self, channel: Any, method: Any, properties: Any, body: bytes) -> None:
        key, message_id, stamp = method.routing_key, properties.message_id, None
        headers = properties.headers and _own(properties.headers)
        if headers and not method.exchange and "routing-key" in headers:
            key, given = headers["routing-key"], headers.get("stamp", "")
            stamp = int(given) if given.isdecimal() and len(given) <= 17 else None
        if properties.app_id:
            headers = {**(headers or {}), APP_ID: _text(properties.app_id)}
        if method.delivery_tag != self.last_tag + 1:
            log.error("%s: pika discarded a message whose headers nest more than 32 deep", self.queue)
        self.last_tag = method.delivery_tag
        self.tags.append(self.last_tag)
        self.deliveries.append(
            Delivery(
                key if type(key) is str else _text(key),
                body,
                message_id and _text(message_id),
                stamp,
                method.redelivered,
                headers,
                properties.timestamp,
                delivery_count(properties) if method.redelivered else 0,
            )
        )
        self.bytes_in += len(body)
        if (
            self.bytes_in - self.bytes_out > HELD_BYTES
            and len(self.deliveries) > NARROW_PREFETCH
            and not self.fetching
        ):
            self.overfull = True
            self.close()
        self.wake()


def _own(headers: dict[Any, Any]) -> dict[str, str]:
    ours = (name for name in headers if isinstance(name, str) and name.startswith(HEADER_PREFIX))
    return {name.removeprefix(HEADER_PREFIX): _text(headers[name]) for name in ours}


def _text(value: Any) -> str:
    """pika hands over bytes where a publisher's string is not UTF-8."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
