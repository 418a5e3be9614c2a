"""The topic exchange of the embedded broker."""

import json
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from dramatiq.errors import BrokerConnectionError, ConnectionFailed

from ..exchange import DeclareResult, Delivery, Exchange, QueueState, Receiver
from ..topics import Route, matches
from .broker import LONGEST_POLL, REAP_SECONDS, SHORTEST_POLL
from .file import file_in
from .presence import Presence

BATCH_BYTES = 8 * 1024 * 1024

_COLUMNS = "routing_key, body, message_id, stamp, headers"
_INSERT = f"INSERT INTO message (queue, due, {_COLUMNS}) VALUES (?, 0, ?, ?, ?, ?, ?)"
_BIND = "INSERT OR IGNORE INTO binding VALUES (?, ?, ?)"
_MAY_MATCH = (
    "SELECT pattern, queue, claims FROM binding WHERE pattern = ? UNION ALL SELECT pattern, queue, claims"
    " FROM binding INDEXED BY binding_wildcard WHERE pattern GLOB '*[*#]*'"
)
# Selects those of the given queues that have messages, each with its first consumer.
_WITH_DELIVERIES = (
    "SELECT value, (SELECT id FROM consumer WHERE queue = value ORDER BY rowid LIMIT 1) FROM json_each(?)"
    " WHERE EXISTS (SELECT 1 FROM message WHERE queue = value)"
)


class EmbeddedExchange(Exchange):
    def __init__(self, home: Path, name: str) -> None:
        super().__init__(name)
        self.file = file_in(home)
        self.receivers: dict[str, _Receiver] = {}
        self.presence: Presence | None = None
        self.opening = threading.Lock()
        self.changed = threading.Event()

    def queue_states(self, names: Iterable[str]) -> list[QueueState]:
        return self.file.queue_states(names)

    def declare(self, routes: Iterable[Route]) -> DeclareResult:
        if bindings := _bindings(routes):  # Without locations, a host that has its own broker needs no file.
            with self.file.write() as connection:
                connection.executemany(_BIND, bindings)
        return DeclareResult([], set(), {})

    def unbind(self, queue: str, binding: str, foreign: str | None = None) -> None:
        if not foreign:
            with self.file.write() as connection:
                connection.execute("DELETE FROM binding WHERE pattern = ? AND queue = ?", (binding, queue))

    def delete(self, queue: str) -> None:
        with self.file.write() as connection:
            connection.execute("DELETE FROM binding WHERE queue = ?", (queue,))
            connection.execute("DELETE FROM message WHERE queue = ?", (queue,))

    def publish(self, deliveries: Sequence[Delivery], routes: Sequence[Route]) -> None:
        with self.file.write() as connection:
            connection.executemany(_BIND, _bindings(routes))
            queues = {}
            for key in {delivery.routing_key for delivery in deliveries}:
                bound = connection.execute(_MAY_MATCH, (key,))
                takers = [(queue, claims) for pattern, queue, claims in bound if matches(pattern, key)]
                homeless = [] if any(claims for _, claims in takers) else [self.unrouted]
                queues[key] = {*homeless, *(queue for queue, _ in takers)}
            connection.executemany(
                _INSERT, (_row(queue, each) for each in deliveries for queue in queues[each.routing_key])
            )
        self.changed.set()

    def put(self, deliveries: Sequence[Delivery], queue: str) -> None:
        with self.file.write() as connection:
            connection.executemany(_INSERT, (_row(queue, each) for each in deliveries))
        self.changed.set()

    def open(self, queue: str, prefetch: int, wake: Callable[[], None]) -> Receiver:
        with self.opening, self.file.write(durable=False) as connection:
            if self.presence is None:
                self.presence = Presence(self.file.home)
                threading.Thread(
                    target=self._watch, args=(self.presence,), name="receivers", daemon=True
                ).start()
            connection.execute("INSERT OR IGNORE INTO consumer VALUES (?, ?)", (self.presence.id, queue))
            receiver = self.receivers[queue] = _Receiver(self, self.presence.id, queue, prefetch, wake)
        self.changed.set()
        return receiver

    def close(self) -> None:
        with self.opening:
            for receiver in self.receivers.values():
                receiver.alive = False
            if self.presence:
                self.presence.end()
            self.presence = None

    def _watch(self, presence: Presence) -> None:
        poll, next_reap = SHORTEST_POLL, 0.0
        while self.presence is presence:
            self.changed.clear()
            poll = min(poll * 1.3, LONGEST_POLL)
            receivers = self.receivers.copy()
            if reaping := time.monotonic() >= next_reap:
                next_reap = time.monotonic() + REAP_SECONDS
            with suppress(BrokerConnectionError):
                for queue, first in self.file.read(_WITH_DELIVERIES, (json.dumps(list(receivers)),)):
                    if first == presence.id and receivers[queue].alive:
                        receivers[queue].first = True
                        receivers[queue].wake()
                        poll = SHORTEST_POLL * 4
                    elif reaping:
                        self.file.reap(queue)
            self.changed.wait(poll)


class _Receiver(Receiver):
    def __init__(
        self, exchange: EmbeddedExchange, consumer: str, queue: str, prefetch: int, wake: Callable[[], None]
    ) -> None:
        self.file, self.consumer, self.queue = exchange.file, consumer, queue
        self.prefetch, self.wake = prefetch, wake
        self.first = False
        self.ids: list[int] = []

    def peek(self, limit: int) -> list[Delivery]:
        if not self.first:
            return []
        oldest = "FROM message WHERE queue = ? AND consumer IS NULL ORDER BY due, id LIMIT ?"
        sizes = self.file.read(f"SELECT length(body) {oldest}", (self.queue, limit))
        if not sizes:
            return []
        limit = min(len(sizes), BATCH_BYTES * len(sizes) // (sum(size for (size,) in sizes) + 1) + 1)
        rows = self.file.read(f"SELECT id, {_COLUMNS} {oldest}", (self.queue, limit))
        self.ids = [row[0] for row in rows]
        # The file does not record deliveries, so all are marked as redelivered. Each has a message_id, so
        # none is mistaken for another.
        return [
            Delivery(key, body, message_id, stamp, True, headers and json.loads(headers))
            for _, key, body, message_id, stamp, headers in rows
        ]

    def ack(self, count: int) -> None:
        with self.file.write(durable=False) as connection:
            done = "DELETE FROM message WHERE queue = ? AND consumer IS NULL AND due = 0 AND id <= ?"
            connection.execute(done, (self.queue, self.ids[count - 1]))

    def probe(self) -> tuple[int, int]:
        if not self.alive:
            raise ConnectionFailed(f"the consumer of {self.queue} has stopped")
        return 0, 0  # SQLite has one writer at a time, so handing the queue to another process gains nothing.

    def close(self) -> None:
        self.alive = False
        with self.file.write(durable=False) as connection:
            connection.execute("DELETE FROM consumer WHERE id = ? AND queue = ?", (self.consumer, self.queue))


def _bindings(routes: Iterable[Route]) -> list[tuple[str, str, bool]]:
    return [(binding, route.queue, route.claims(binding)) for route in routes for binding in route.bindings]


def _row(queue: str, delivery: Delivery) -> tuple[object, ...]:
    headers = json.dumps(delivery.headers) if delivery.headers else None
    return queue, delivery.routing_key, delivery.body, delivery.message_id, delivery.stamp, headers
