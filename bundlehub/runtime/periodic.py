"""Background threads that run beside a Dramatiq worker, and the periodic tasks that one of them runs."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..errors import BundlehubError
from ..models.leases import Lease
from ..redaction import explain
from .retry import is_wait

TICK_SECONDS = 0.25
#: Every worker renews this lease. If it has ended, all workers are frozen or cannot write to the database.
SIGN_OF_LIFE, SIGN_OF_LIFE_SECONDS = "sign of life", 60
#: A task returns this to be run again as soon as the others that are due have had their turn.
MORE_TO_DO = object()
PAUSE_SECONDS = 0.05  # Between those runs, so that other processes get to write to SQLite.

log = logging.getLogger("bundlehub")

_heartbeats: set[Callable[[], object]] = set()


class Companion(threading.Thread):
    """A background thread that a Dramatiq worker pauses, resumes and stops along with its own.

    Dramatiq has no middleware hook for a pause. So this class has the same methods as Dramatiq's worker
    threads, and is added to the worker's list of them.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name=name, daemon=True)
        self.paused = False
        self.paused_event, self.stopping = threading.Event(), threading.Event()

    def step(self) -> float:
        """Do what is due, and return the seconds until the next step."""
        raise NotImplementedError

    def release(self, timeout: float | None) -> None:
        """Finish the work in progress and give back the rest. After a pause, `step` is called again."""

    def run(self) -> None:
        seconds = 0.0
        while not self.stopping.wait(min(seconds, TICK_SECONDS)):
            if self.paused:
                self.release(None)
                self.paused_event.set()
            seconds = TICK_SECONDS if self.paused else self.step()

    def pause(self) -> None:
        self.paused_event.clear()
        self.paused = True

    def resume(self) -> None:
        self.paused = False

    def stop(self) -> None:
        self.stopping.set()

    def join(self, timeout: float | None = None) -> None:
        super().join(1)  # A step that waits for a server which is down must not hold up the shutdown.
        self.release(timeout)


class Task(NamedTuple):
    function: Callable[[], object]
    seconds: float | None = None  # None for `sweep_seconds`.
    everywhere: bool = False  # Whether every worker process runs it, or only one of them.
    # The first run comes soon, or a worker that restarts often would never run rare tasks.
    first_seconds: float = 30


class Periodic(Companion):
    """Runs the given tasks, as well as the runtime's own heartbeats and clean-up."""

    def __init__(self, tasks: Iterable[Task], sweep_seconds: float) -> None:
        super().__init__("periodic")
        own = (
            Task(_send_heartbeats, sweep_seconds / 2, everywhere=True),
            Task(_show_life, SIGN_OF_LIFE_SECONDS / 4, everywhere=True, first_seconds=0),
            Task(Lease.forget_ended, 3600),
        )
        self.every = {task: task.seconds or sweep_seconds for task in (*tasks, *own)}
        self.due = {task: time.monotonic() + min(n, task.first_seconds) for task, n in self.every.items()}
        self.unfinished: set[Task] = set()

    def step(self) -> float:
        task = min(self.due, key=self.due.__getitem__)
        if (seconds := self.due[task] - time.monotonic()) > 0:
            return seconds
        name, goes_on = task.function.__name__, task in self.unfinished
        self.unfinished.discard(task)
        try:
            if goes_on:
                Lease.renew(name, self.every[task] * 0.9)
            is_our_turn = goes_on or task.everywhere or Lease.take(name, self.every[task] * 0.9)
            if is_our_turn and task.function() is MORE_TO_DO:
                self.unfinished.add(task)
        except Exception as error:
            report(name, error)
        self.due[task] = time.monotonic() + (PAUSE_SECONDS if task in self.unfinished else self.every[task])
        return 0


def _show_life() -> None:
    Lease.renew(SIGN_OF_LIFE, SIGN_OF_LIFE_SECONDS)


def report(subject: str, error: BaseException) -> None:
    """Log an error that we expect in one line, and any other with its traceback."""
    if isinstance(error, BundlehubError) or is_wait(error):
        log.warning("%s: %s", subject, explain(error))
    else:
        log.error("%s", subject, exc_info=error)


@contextmanager
def heartbeat(touch: Callable[[], object]) -> Iterator[None]:
    """Call `touch` regularly while the block runs, so that the sweep knows that the work is alive."""
    _heartbeats.add(touch)
    try:
        yield
    finally:
        _heartbeats.discard(touch)


def _send_heartbeats() -> None:
    for touch in list(_heartbeats):
        touch()
