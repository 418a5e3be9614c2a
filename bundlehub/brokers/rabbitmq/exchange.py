"""The topic exchange on RabbitMQ: each thread's connection, publishing, and opening receivers."""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import pika
from dramatiq.errors import ConnectionFailed

from ..exchange import DeclareResult, Delivery, Exchange, QueueState, Receiver, Refused, Taken
from ..topics import Route
from .admin import Admin, QueueKind
from .adopted_queues import AdoptedReceiver
from .broker import FAULTS, RabbitServer
from .connection import Connection
from .owners import Owners
from .receiver import HEADER_PREFIX, RabbitReceiver
from .routing import Routing

T = TypeVar("T")

DELIVERIES_PER_COMMIT = 1000


class RabbitExchange(Exchange):
    is_shared = True

    def __init__(self, url: str, name: str, queue_type: str | None = None) -> None:
        super().__init__(name)
        self.server, self.routing = RabbitServer(url), Routing(name, queue_type)
        self.local = threading.local()
        self.connections: list[Connection] = []
        self.latest: dict[str, RabbitReceiver] = {}
        self.opening = threading.Lock()

    def queue_states(self, names: Iterable[str]) -> list[QueueState]:
        return self.server.queue_states(names)

    def declare(self, routes: Iterable[Route]) -> DeclareResult:
        wanted = list(routes)
        return self._with_admin(lambda admin: self.routing.declare(admin, wanted))

    def find_deleted(self, foreign: Sequence[str]) -> list[str]:
        return self._with_admin(lambda admin: self.routing.find_deleted(admin, foreign))

    def find_taken(self, queues: Collection[str]) -> list[str]:
        if not queues:
            return []
        return self._with_owners(lambda owners: [queue for queue in queues if owners.is_anothers(queue)])

    def take_over(self, queues: Collection[str]) -> None:
        def take_all(owners: Owners) -> None:
            for queue in queues:
                owners.take_over(queue)

        self._with_owners(take_all)

    def is_labelled_by_another(self, queue: str, database: str) -> bool:
        return self._with_admin(lambda admin: admin.is_labelled_by_another(queue, database))

    def label(self, queue: str, database: str) -> bool:
        return self._with_admin(lambda admin: admin.label(queue, database))

    def remove_label(self, queue: str) -> None:
        self._with_admin(lambda admin: admin.remove_label(queue))

    def unbind(self, queue: str, binding: str, foreign: str | None = None) -> None:
        self._with_admin(lambda admin: self.routing.unbind(admin, queue, binding, foreign))

    def delete(self, queue: str) -> None:
        self._with_admin(lambda admin: admin.channel.queue_delete(queue))
        self._with_owners(lambda owners: owners.forget(queue))

    def publish(self, deliveries: Sequence[Delivery], routes: Sequence[Route]) -> None:
        self._send(deliveries, routes, None)

    def put(self, deliveries: Sequence[Delivery], queue: str) -> None:
        self._send(deliveries, [Route(queue, ())], queue)

    def broadcast(self, deliveries: Sequence[Delivery]) -> None:
        self._with_session(lambda session: session.broadcast(f"{self.name}.events", deliveries))

    def open(self, queue: str, prefetch: int, wake: Callable[[], None]) -> Receiver:
        last = self.latest.get(queue)
        kind = last.kind if last and last.alive else self._with_admin(lambda admin: admin.kind_of(queue))
        with self.opening, self.server.faults():
            make = AdoptedReceiver if kind is QueueKind.ADOPTED else RabbitReceiver
            receiver = self.latest[queue] = make(self._connection(), queue, kind, prefetch, wake, last)
            receiver.connection.add(receiver)
            return receiver

    def close(self) -> None:
        with self.opening:
            for connection in self.connections:
                connection.close()
            self.connections = []

    def _connection(self) -> Connection:
        self.connections = [connection for connection in self.connections if connection.alive]
        for connection in self.connections:
            if connection.has_room:
                return connection
        self.connections.append(Connection.to_any(self.server.parameters))
        return self.connections[-1]

    def _send(self, deliveries: Sequence[Delivery], routes: Sequence[Route], queue: str | None) -> None:
        for start in range(0, len(deliveries), DELIVERIES_PER_COMMIT):
            part = deliveries[start : start + DELIVERIES_PER_COMMIT]
            self._with_session(partial(_Session.send, deliveries=part, routes=routes, queue=queue))

    def _with_owners(self, action: Callable[[Owners], T]) -> T:
        def act(admin: Admin) -> T:
            with Owners.opened(admin, self.name) as owners:
                return action(owners)

        return self._with_admin(act)

    def _with_admin(self, action: Callable[[Admin], T]) -> T:
        return self._with_session(lambda session: action(session.admin))

    def _with_session(self, action: Callable[["_Session"], T]) -> T:
        """Run the action on this thread's connection. If that has died unnoticed, try once on a new one."""
        sessions, process = self.local.__dict__, str(os.getpid())
        if process in sessions:
            with suppress(*FAULTS):
                return action(sessions[process])
            sessions.pop(process).close()
        with self.server.faults():
            sessions[process] = _Session(self.server, self.routing)
            return action(sessions[process])


class _Session:
    """One thread's connection. It publishes in AMQP transactions, so a batch waits for the disk only once."""

    def __init__(self, server: RabbitServer, routing: Routing) -> None:
        self.routing, self.connection = routing, server.connect()
        self.admin = Admin(self.connection)
        self.declared: set[Route | None] = set()
        self.returned: list[Any] = []
        self.channel = self.connection.channel()
        self.channel.tx_select()
        self.channel.add_on_return_callback(lambda *returned: self.returned.append(returned))

    def send(self, deliveries: Sequence[Delivery], routes: Sequence[Route], queue: str | None) -> None:
        if not self.declared.issuperset([None, *routes]):
            declared = self.routing.declare(self.admin, routes)
            if declared.taken:
                raise Taken([f"the queue {name}" for name in declared.taken])
            for reason in declared.refused.values():
                raise Refused(reason)
            self.declared.update([None, *routes])
        for delivery in deliveries:
            target, headers = (self.routing.name, delivery.routing_key), delivery.headers or {}
            if queue is not None:
                target = ("", queue)
                headers = headers | {"routing-key": delivery.routing_key, "stamp": str(delivery.stamp or "")}
            self.channel.basic_publish(*target, delivery.body, _properties(delivery, headers), mandatory=True)
        self.channel.tx_commit()
        self.connection.process_data_events(0)
        if self.returned:
            raise ConnectionFailed("a message reached no queue")

    def broadcast(self, exchange: str, deliveries: Sequence[Delivery]) -> None:
        self.channel.exchange_declare(exchange, "topic", durable=True)
        for each in deliveries:
            self.channel.basic_publish(exchange, each.routing_key, each.body, _properties(each, {}))
        self.channel.tx_commit()

    def close(self) -> None:
        with suppress(*FAULTS):
            self.connection.close()


def _properties(delivery: Delivery, headers: Mapping[str, str]) -> Any:
    return pika.BasicProperties(
        "application/json",
        headers={HEADER_PREFIX + name: value for name, value in headers.items()} or None,
        delivery_mode=2,
        message_id=delivery.message_id,
        timestamp=delivery.timestamp,
    )
