"""Many queues' consumers on one RabbitMQ connection, whose thread does nothing that could delay a heartbeat.

Each has a channel of its own: closing one returns its messages and promotes the next consumer in one step,
which keeps the order. Cancelling a consumer would let the next one overtake them.
"""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import pika
from dramatiq.errors import ConnectionFailed
from pika.exceptions import AMQPError, ChannelClosedByBroker

from ..redaction import explain
from .exchange import Feed, Letter

KEY_HEADER, STAMP_HEADER = "x-bundlehub-routing-key", "x-bundlehub-stamp"
ANSWER_SECONDS = 60
# Prefetch counts messages, not bytes. A feed that holds more than this ends, to start again with less.
FEED_BYTES, NARROW_PREFETCH = 16 * 1024 * 1024, 32

log = logging.getLogger("bundlehub")


class Link:
    def __init__(self, parameters: Any) -> None:
        self.feeds: set[_Feed] = set()
        self.narrow: set[str] = set()
        self.alive = True
        opened: Future[Any] = Future()
        self.connection = pika.SelectConnection(
            parameters[0] if isinstance(parameters, list) else parameters,
            on_open_callback=opened.set_result,
            on_open_error_callback=lambda _, error: self._ended(error),
            on_close_callback=lambda _, error: self._ended(error),
        )
        self.cause: object = None
        self.thread = threading.Thread(target=self._run, args=(opened,), name="feeds", daemon=True)
        self.thread.start()
        opened.result()

    def open(self, queue: str, prefetch: int, wake: Callable[[], None]) -> Feed:
        if queue in self.narrow:
            self.narrow.discard(queue)
            prefetch = NARROW_PREFETCH
        feed = _Feed(self, queue, prefetch, wake)
        self.feeds.add(feed)
        self.call(feed.start)
        if not self.alive:
            feed.end()
        return feed

    def call(self, action: Callable[[], object]) -> None:
        """Do it on the connection's thread. If the channel has gone by then, its feed has ended too."""

        def guarded() -> None:
            with suppress(AMQPError):
                action()

        with suppress(OSError, AttributeError, AssertionError):  # What pika raises once its loop is closed.
            self.connection.ioloop.add_callback_threadsafe(guarded)

    def close(self) -> None:
        self.call(self.connection.close)
        self.thread.join(5)

    def _ended(self, cause: object) -> None:
        self.cause = cause
        self.connection.ioloop.stop()

    def _run(self, opened: Future[Any]) -> None:
        try:
            self.connection.ioloop.start()
        except Exception as error:
            log.error("the connection for location queues failed: %s", explain(error))
            with suppress(Exception):
                self.connection.close()
        finally:
            self.alive = False
            if not opened.done():
                opened.set_exception(ConnectionFailed(self.cause))
            for feed in list(self.feeds):
                feed.end()
            self.connection.ioloop.close()


class _Feed(Feed):
    """The connection's thread appends to `letters`, and one other thread at a time takes from its front."""

    def __init__(self, link: Link, queue: str, prefetch: int, wake: Callable[[], None]) -> None:
        self.link, self.queue, self.prefetch, self.wake = link, queue, prefetch, wake
        self.channel: Any = None
        self.letters: list[Letter] = []
        self.tags: list[int] = []
        self.last_tag = self.bytes_in = self.bytes_out = 0
        self.deleted = False
        self.answer: Future[tuple[int, int] | None] = Future()

    def peek(self, limit: int) -> list[Letter]:
        return self.letters[:limit]

    def ack(self, count: int) -> None:
        self.bytes_out += sum(len(letter.body) for letter in self.letters[:count])
        tag = self.tags[count - 1]
        del self.letters[:count], self.tags[:count]
        self.link.call(lambda: self.channel.basic_ack(tag, multiple=True))
        if self.deleted and not self.letters:
            self.close()

    def probe(self) -> tuple[int, int]:
        answer = self.answer = Future()

        def reply(frame: Any) -> None:
            if not answer.done():
                answer.set_result((frame.method.message_count, frame.method.consumer_count - 1))

        if self.alive and self.deleted:
            return 0, 0
        self.link.call(lambda: self.channel.queue_declare(self.queue, passive=True, callback=reply))
        with suppress(TimeoutError):
            if self.alive and (counts := answer.result(ANSWER_SECONDS)):
                return counts
        self.close()
        raise ConnectionFailed(f"the consumer of {self.queue} lost its channel")

    def close(self) -> None:
        self.alive = False
        self.link.call(lambda: self.channel.close())

    def start(self) -> None:
        self.channel = self.link.connection.channel(on_open_callback=self._consume)
        self.channel.add_on_close_callback(self._closed)

    def end(self) -> None:
        self.alive = False
        self.letters = []
        self.link.feeds.discard(self)
        if not self.answer.done():
            self.answer.set_result(None)

    def _closed(self, channel: Any, cause: Exception) -> None:
        if isinstance(cause, ChannelClosedByBroker):
            log.warning("%s: RabbitMQ closed its channel: %s", self.queue, explain(cause))
        self.end()

    def _consume(self, channel: Any) -> None:
        channel.add_on_cancel_callback(self._cancelled)
        channel.basic_qos(prefetch_count=self.prefetch)
        channel.basic_consume(self.queue, self._receive)

    def _cancelled(self, frame: Any) -> None:
        """The queue was deleted. The letters here are the only copies left, so they are worked off first."""
        log.warning("%s: the queue was deleted; declaring it again", self.queue)
        self.deleted = True
        if not self.letters:
            self.close()

    def _receive(self, channel: Any, method: Any, properties: Any, body: bytes) -> None:
        key, message_id, stamp = method.routing_key, properties.message_id, None
        if not method.exchange and KEY_HEADER in (headers := properties.headers or {}):
            key, given = headers[KEY_HEADER], _text(headers.get(STAMP_HEADER))
            stamp = int(given) if given.isdecimal() and len(given) <= 17 else None
        if method.delivery_tag != self.last_tag + 1:
            log.error("%s: pika discarded a message whose headers nest more than 32 deep", self.queue)
        self.last_tag = method.delivery_tag
        self.tags.append(self.last_tag)
        self.letters.append(
            Letter(_text(key), body, message_id and _text(message_id), stamp, method.redelivered)
        )
        self.bytes_in += len(body)
        if self.bytes_in - self.bytes_out > FEED_BYTES and len(self.letters) > NARROW_PREFETCH:
            self.link.narrow.add(self.queue)
            self.close()
        self.wake()


def _text(value: Any) -> str:
    """pika hands over bytes where a publisher's string is not UTF-8."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
