"""The topic exchange on RabbitMQ.

An alternate exchange sees only what reached no queue at all, and publishers declare ours without one. So
NAME passes everything on to NAME.claims, which has only the claiming bindings, and whose alternate
exchange fills the queue of unrouted messages. RabbitMQ gives a queue one copy however many ways lead there.
"""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import pika
from dramatiq.errors import ConnectionFailed
from pika.exceptions import ChannelClosedByBroker

from ..errors import SettingsError
from .exchange import Delivery, Exchange, QueueState, Subscription
from .rabbitmq import FAULTS, Server
from .rabbitmq_subscriptions import HEADER_PREFIX, Connection
from .topics import Route

T = TypeVar("T")

PRECONDITION_FAILED = 406
DELIVERIES_PER_COMMIT = 1000
SUBSCRIPTIONS_PER_CONNECTION = 1000  # Each has a channel, and RabbitMQ allows a connection 2,047 by default.


class RabbitExchange(Exchange):
    def __init__(self, url: str, name: str) -> None:
        super().__init__(name)
        self.server, self.claims = Server(url), f"{name}.claims"
        self.local = threading.local()
        self.connections: list[Connection] = []
        self.opening = threading.Lock()

    def queue_states(self, names: Iterable[str]) -> list[QueueState]:
        return self.server.queue_states(names)

    def declare(self, routes: Iterable[Route]) -> dict[str, str]:
        wanted = list(routes)
        return self._with_session(lambda session: session.declare(wanted))

    def unbind(self, queue: str, binding: str) -> None:
        def unbind(session: _Session) -> None:
            for exchange in (self.name, self.claims):
                session.channel.queue_unbind(queue, exchange, binding)

        self._with_session(unbind)

    def delete(self, queue: str) -> None:
        self._with_session(lambda session: session.channel.queue_delete(queue))

    def publish(self, deliveries: Sequence[Delivery], routes: Sequence[Route]) -> None:
        for start in range(0, len(deliveries), DELIVERIES_PER_COMMIT):
            self._send(deliveries[start : start + DELIVERIES_PER_COMMIT], routes, None)

    def put(self, delivery: Delivery, route: Route) -> None:
        self._send([delivery], [route], route.queue)

    def open(self, queue: str, prefetch: int, wake: Callable[[], None]) -> Subscription:
        with self.opening, self.server.faults():
            self.connections = [connection for connection in self.connections if connection.alive]
            connection = next(
                (
                    connection
                    for connection in self.connections
                    if len(connection.subscriptions) < SUBSCRIPTIONS_PER_CONNECTION
                ),
                None,
            )
            if connection is None:
                self.connections.append(connection := Connection(self.server.parameters[0]))
            return connection.open(queue, prefetch, wake)

    def close(self) -> None:
        with self.opening:
            for connection in self.connections:
                connection.close()

    def _send(self, deliveries: Sequence[Delivery], routes: Sequence[Route], queue: str | None) -> None:
        self._with_session(lambda session: session.send(deliveries, routes, queue))

    def _with_session(self, action: Callable[["_Session"], T]) -> T:
        """A kept connection may have died unnoticed, so a fault on it gets one more try on a new one."""
        sessions, process = self.local.__dict__, str(os.getpid())
        if process in sessions:
            with suppress(*FAULTS):
                return action(sessions[process])
            sessions.pop(process).close()
        with self.server.faults():
            sessions[process] = _Session(self)
            return action(sessions[process])


class _Session:
    """One thread's connection. It publishes in transactions, which cost one wait for the disk a batch."""

    def __init__(self, exchange: RabbitExchange) -> None:
        self.exchange = exchange
        self.connection = exchange.server.connect()
        self.declared: set[Route | None] = set()
        self.returned: list[Any] = []
        self._open_channel()

    def declare(self, routes: Sequence[Route]) -> dict[str, str]:
        name, claims, unrouted = self.exchange.name, self.exchange.claims, self.exchange.unrouted
        try:
            self.channel.exchange_declare(name, "topic", durable=True)
            self.channel.exchange_declare(unrouted, "fanout", durable=True, internal=True)
            fallback = {"alternate-exchange": unrouted}
            self.channel.exchange_declare(claims, "topic", durable=True, internal=True, arguments=fallback)
            self._declare_queue(unrouted)
        except ChannelClosedByBroker as error:
            raise SettingsError(f"exchange: RabbitMQ refuses {name!r}: {error.reply_text}") from None
        self.channel.queue_bind(unrouted, unrouted)
        self.channel.exchange_bind(claims, name, "#")
        refused = {}
        for route in routes:
            try:
                self._declare_queue(route.queue)
            except ChannelClosedByBroker as error:
                if error.reply_code != PRECONDITION_FAILED:
                    raise
                refused[route.queue] = (
                    f"it exists with other arguments; empty and delete it ({error.reply_text})"
                )
                self._open_channel()
            for binding in route.bindings:
                # In this order, no message is both delivered and kept.
                for source in (claims, name) if route.claims(binding) else (name,):
                    self.channel.queue_bind(route.queue, source, binding)
        self.declared.update([None, *routes])
        return refused

    def send(self, deliveries: Sequence[Delivery], routes: Sequence[Route], queue: str | None) -> None:
        if not self.declared.issuperset([None, *routes]):
            self.declare(routes)
        for delivery in deliveries:
            target, headers = (self.exchange.name, delivery.routing_key), delivery.headers or {}
            if queue is not None:
                target = ("", queue)
                headers = headers | {"routing-key": delivery.routing_key, "stamp": str(delivery.stamp or "")}
            properties = pika.BasicProperties(
                "application/json",
                headers={HEADER_PREFIX + name: value for name, value in headers.items()} or None,
                delivery_mode=2,
                message_id=delivery.message_id,
            )
            self.channel.basic_publish(*target, delivery.body, properties, mandatory=True)
        self.channel.tx_commit()
        self.connection.process_data_events(0)
        if self.returned:
            raise ConnectionFailed("a message reached no queue")

    def close(self) -> None:
        with suppress(*FAULTS):
            self.connection.close()

    def _declare_queue(self, queue: str) -> None:
        self.channel.queue_declare(queue, durable=True, arguments={"x-single-active-consumer": True})

    def _open_channel(self) -> None:
        self.channel = self.connection.channel()
        self.channel.tx_select()
        self.channel.add_on_return_callback(lambda *returned: self.returned.append(returned))
