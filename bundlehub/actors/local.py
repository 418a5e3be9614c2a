"""A worker inside this process, for commands that do their own work."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import dramatiq

from ..brokers import HubBroker
from .wiring import broker

THREADS = 8
#: Whether a command may do its own work when no worker is running.
SELF_SERVICE = isinstance(broker, HubBroker) and broker.self_service


@contextmanager
def local_worker(queues: Iterable[str] | None = None, *, grace_seconds: float = 1) -> Iterator[None]:
    """Work on these queues, or on all. What is unfinished after the grace stays queued. Once a process."""
    broker.emit_after("process_boot")
    worker = dramatiq.Worker(
        broker, queues=None if queues is None else set(queues), worker_threads=THREADS, worker_timeout=100
    )
    worker.start()
    try:
        yield
    finally:
        worker.stop(timeout=int(grace_seconds * 1000))
