"""A durable Dramatiq broker on SQLite, for any number of processes on one machine."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import dramatiq
from dramatiq.errors import QueueJoinTimeout

from ..base import HubBroker, Received
from ..exchange import QueueState
from .file import file_in
from .presence import Presence

# We poll for messages from other processes. The longer a queue has been empty, the longer the interval.
SHORTEST_POLL, LONGEST_POLL = 0.005, 0.1
REAP_SECONDS = 1.0

_NEXT = "SELECT id FROM message WHERE queue = ? AND consumer IS NULL AND due <= ? ORDER BY due, id LIMIT 1"


class EmbeddedBroker(HubBroker):
    """Delayed messages wait in the file, so it needs no delay queues."""

    runs_local_workers = True

    def __init__(self, home: Path, middleware: list[dramatiq.Middleware] | None = None) -> None:
        super().__init__(middleware=middleware)
        self.file = file_in(Path(home))
        self.changed: defaultdict[str, threading.Event] = defaultdict(threading.Event)

    def declare_queue(self, queue_name: str) -> None:
        if queue_name not in self.queues:
            self.emit_before("declare_queue", queue_name)
            self.queues[queue_name] = None
            self.emit_after("declare_queue", queue_name)

    def enqueue_envelope(self, message: dramatiq.Message[Any], delay: int | None) -> dramatiq.Message[Any]:
        self.emit_before("enqueue", message, delay)
        row = (message.queue_name, message.encode(), time.time() + (delay or 0) / 1000)
        with self.file.write() as connection:
            connection.execute("INSERT INTO message (queue, body, due) VALUES (?, ?, ?)", row)
        self.changed[message.queue_name].set()
        self.emit_after("enqueue", message, delay)
        return message

    def consume(self, queue_name: str, prefetch: int = 1, timeout: int = 30000) -> dramatiq.Consumer:
        return _Consumer(self, queue_name, prefetch, timeout / 1000)

    def queue_states(self, names: Iterable[str]) -> list[QueueState]:
        return self.file.queue_states(names)

    def files(self) -> dict[str, Path]:
        return {self.file.path.name: self.file.path}

    def check(self) -> str:
        return "embedded, in the home"

    def flush(self, queue_name: str) -> None:
        with self.file.write() as connection:
            connection.execute("DELETE FROM message WHERE queue = ?", (queue_name,))

    def flush_all(self) -> None:
        for queue_name in self.queues:
            self.flush(queue_name)

    def join(self, queue_name: str, *, timeout: int | None = None) -> None:
        started = time.monotonic()
        while self.file.depth(queue_name):
            if timeout is not None and time.monotonic() - started > timeout / 1000:
                raise QueueJoinTimeout(queue_name)
            time.sleep(LONGEST_POLL)


class _Consumer(dramatiq.Consumer):
    def __init__(self, broker: EmbeddedBroker, queue: str, prefetch: int, timeout: float) -> None:
        self.file, self.queue = broker.file, queue
        self.prefetch, self.timeout = prefetch, timeout
        self.changed = broker.changed[queue]
        self.held: set[int] = set()
        self.poll, self.next_reap = SHORTEST_POLL, 0.0
        with self.file.write(durable=False) as connection:
            self.presence = Presence(self.file.home)
            connection.execute("INSERT INTO consumer VALUES (?, ?)", (self.presence.id, queue))

    def __next__(self) -> Received | None:
        deadline = time.monotonic() + self.timeout
        while time.monotonic() < deadline:
            if time.monotonic() >= self.next_reap:
                self.file.reap(self.queue)
                self.next_reap = time.monotonic() + REAP_SECONDS
            self.changed.clear()
            if len(self.held) < self.prefetch and (delivery := self._claim()):
                self.poll = SHORTEST_POLL
                return delivery
            self.changed.wait(self.poll)
            self.poll = min(self.poll * 1.3, LONGEST_POLL)
        return None

    def ack(self, message: Any) -> None:
        with self.file.write(durable=False) as connection:
            connection.execute("DELETE FROM message WHERE id = ?", (message.tag,))
        message.consumer.held.discard(message.tag)
        self.changed.set()

    nack = ack

    def close(self) -> None:
        self.presence.end()
        self.file.reap(self.queue)

    def _claim(self) -> Received | None:
        if not self.file.read(_NEXT, (self.queue, time.time())):
            return None
        with self.file.write(durable=False) as connection:
            claimed = connection.execute(
                f"UPDATE message SET consumer = ?, deliveries = deliveries + 1 WHERE id = ({_NEXT})"
                " RETURNING id, body, deliveries",
                (self.presence.id, self.queue, time.time()),
            ).fetchall()
        if not claimed:
            return None
        tag, body, deliveries = claimed[0]
        self.held.add(tag)
        return Received(self, tag, self.queue, body, redelivered=deliveries > 1)
