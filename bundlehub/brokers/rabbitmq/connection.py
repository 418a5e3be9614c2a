"""One RabbitMQ connection that many receivers share. Its thread only does I/O, so no heartbeat is late."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Protocol

import pika
from dramatiq.errors import ConnectionFailed
from pika.exceptions import AMQPError, ConnectionClosedByBroker

from ...forks import keep_from_children
from ...redaction import explain

MOST_CHANNELS = 2000

log = logging.getLogger("bundlehub")


def keep_to_this_process(connection: Any) -> None:
    """Keep an open connection out of forked children. pika has no public way to its socket."""
    transport = getattr(connection, "_impl", connection)._transport
    with suppress(OSError):  # It has been closed already.
        if transport and (sock := transport._sock):
            keep_from_children(sock.fileno())


class ConnectionUser(Protocol):
    def start(self) -> None:
        """Called on the connection's thread."""

    def end(self) -> None:
        """Called when the connection has gone."""


class Connection:
    def __init__(self, parameters: Any) -> None:
        self.users: set[ConnectionUser] = set()
        self.alive = True
        opened: Future[Any] = Future()
        self.amqp = pika.SelectConnection(
            parameters,
            on_open_callback=opened.set_result,
            on_open_error_callback=lambda _, error: self._ended(error),
            on_close_callback=lambda _, error: self._ended(error),
        )
        self.cause: object = None
        self.thread = threading.Thread(target=self._run, args=(opened,), name="receivers", daemon=True)
        self.thread.start()
        opened.result()
        keep_to_this_process(self.amqp)

    @classmethod
    def to_any(cls, nodes: Sequence[Any]) -> "Connection":
        for parameters in nodes[:-1]:
            with suppress(ConnectionFailed):
                return cls(parameters)
        return cls(nodes[-1])

    @property
    def has_room(self) -> bool:
        """Whether the channels that the server allows are enough for one more user. Each needs up to two."""
        return len(self.users) < max(min(self.amqp.params.channel_max, MOST_CHANNELS) // 2, 1)

    def add(self, user: ConnectionUser) -> None:
        self.users.add(user)
        self.call(user.start)
        if not self.alive:
            user.end()

    def call(self, action: Callable[[], object], delay: float = 0) -> None:
        """Run the action on the connection's thread. It does nothing if its channel has closed by then."""

        def guarded() -> None:
            with suppress(AMQPError):
                action()

        loop = self.amqp.ioloop
        with suppress(OSError, AttributeError, AssertionError):  # What pika raises once its loop is closed.
            loop.add_callback_threadsafe((lambda: loop.call_later(delay, guarded)) if delay else guarded)

    def close(self) -> None:
        self.call(self.amqp.close)
        self.thread.join(5)

    def _ended(self, cause: object) -> None:
        if isinstance(cause, ConnectionClosedByBroker):
            log.warning("RabbitMQ closed the connection for location queues: %s", explain(cause))
        self.cause = cause
        self.amqp.ioloop.stop()

    def _run(self, opened: Future[Any]) -> None:
        try:
            self.amqp.ioloop.start()
        except Exception as error:
            log.error("the connection for location queues failed: %s", explain(error))
            with suppress(Exception):
                self.amqp.close()
        finally:
            self.alive = False
            if not opened.done():
                opened.set_exception(ConnectionFailed(self.cause))
            for user in list(self.users):
                user.end()
            self.amqp.ioloop.close()
