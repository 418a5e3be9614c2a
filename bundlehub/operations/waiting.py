"""Waits for queued work. On the embedded broker, with nobody else to do it, it starts a worker."""

import os
import threading
import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, ExitStack
from typing import Self

from ..actors import app
from ..brokers import capabilities
from ..bundles.discovery.sources import sources
from ..bundles.pipeline import add_update_remove, run_queues
from ..bundles.pipeline.request_actor import finished_bundle
from ..bundles.pipeline.stages import stages
from ..bundles.records import Bundle
from ..errors import NotABundle, RepositoryNotFound, TimedOut
from ..models.bundles import lookups
from ..models.bundles.bundle import REJECTED
from ..models.bundles.references import Reference, parse_reference
from ..models.queues.events import EventBatch
from ..runtime.events.subscribers import subscribers

DRAIN_SECONDS = 2

#: While a test's sandbox is open: what does all queued work in the calling thread.
inline_workers: list[Callable[[], None]] = []


def index(reference: str | os.PathLike[str], *, force: bool = False, timeout: float | None = 300) -> Bundle:
    """Add or refresh a bundle, wait for its last stage, and return it. `force` runs every stage.

    Raises RepositoryNotFound, NotABundle or IndexingFailed with the reason. After `timeout` seconds it raises
    TimedOut, and the work stays queued.
    """
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    repository = parse_reference(os.fspath(reference), app.settings)
    check_setup()
    add_update_remove.add([repository], force=force)
    with LocalWorkerFallback(needed_queues(bulk=False)) as workers:
        workers.check()
        while (bundle := _finished_or_reported(repository)) is None:
            if time.monotonic() > deadline:
                raise TimedOut(
                    f"{repository.name} is not finished after {timeout:g} s{_hold_up(repository, workers)}"
                )
            time.sleep(0.05)
            workers.check()
    if bundle.status == REJECTED:
        raise NotABundle(f"{bundle.name} is not a bundle: {bundle.reason}")
    return bundle


def _finished_or_reported(repository: Reference) -> Bundle | None:
    try:
        return finished_bundle(repository)
    except RepositoryNotFound:
        add_update_remove.drop_reported_typos(lookups.runs_by_key([repository.key]))
        raise


def _hold_up(repository: Reference, workers: "LocalWorkerFallback") -> str:
    if workers.unserved:
        return f": no worker serves {workers.unserved}; start one with: dramatiq bundlehub.actors"
    runs = lookups.runs_by_key([repository.key])
    return "".join(f": {run.trouble or f'it is at the stage {run.stage}'}" for run in runs)


def check_setup() -> None:
    """Fail before anything is queued, if this process might have to do the work and could not."""
    if capabilities(app.broker).runs_local_workers:
        app.prepare()


def needed_queues(*, bulk: bool, discovery: bool = False) -> set[str]:
    own = (
        (run_queues.URGENT, run_queues.REQUESTS, run_queues.BACKLOG, run_queues.DISCOVERY)
        if bulk
        else (run_queues.URGENT,)
    )
    queues = {lane.queue(app.settings) for lane in own}
    queues |= {each.actor(urgent).queue_name for each in stages() for urgent in (True, not bulk)}
    return queues | {each.queue_name for each in sources() if discovery}


class LocalWorkerFallback(AbstractContextManager["LocalWorkerFallback"]):
    """Starts a worker in this process if none serves these queues. Threads that wait together share it."""

    _lock = threading.Lock()
    _worker = ExitStack()
    _users: set["LocalWorkerFallback"] = set()

    def __init__(self, queues: Collection[str]) -> None:
        self.queues, self.next_check = queues, 0.0
        self.unserved: str | None = None  # A queue that has no worker, where we cannot be one.

    def __enter__(self) -> Self:
        return self

    def check(self) -> None:
        """Again and again, because the worker that we saw may be another command's, and end."""
        if inline_workers:
            return inline_workers[-1]()
        if time.monotonic() < self.next_check or self in self._users:
            return None
        self.next_check = time.monotonic() + 1
        with self._lock:
            idle = [
                state.queue
                for state in capabilities(app.broker).queue_states(self.queues)
                if not state.consumers
            ]
            if not capabilities(app.broker).runs_local_workers:
                self.unserved = min(idle, default=None)
            elif idle or self._users:
                if not self._users:
                    queues = {*self.queues, *(each.queue_name for each in subscribers())}
                    self._worker.enter_context(app.local_worker(queues))
                self._users.add(self)
        return None

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        with self._lock:
            if self not in self._users:
                return
            self._users.remove(self)
            if not self._users:
                with self._worker:
                    if kind is None:
                        self._drain()

    def _drain(self) -> None:
        """Give our worker a moment for the messages and events that the last ones left behind."""
        started = time.monotonic()
        while (seconds := time.monotonic() - started) < DRAIN_SECONDS:
            messages = seconds < 0.5 and any(
                state.depth for state in capabilities(app.broker).queue_states(self.queues)
            )
            if not (messages or any(EventBatch.wait_for(each.actor_name) for each in subscribers())):
                return
            time.sleep(0.02)
