"""What stands around one try of a message: the count of its crashes, and its time limit."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import dramatiq
from dramatiq.middleware import TimeLimit

from ..errors import DatabaseUnavailable, Lasting, Postponed
from ..models.leases import Lease
from ..models.queues.failures import Redelivery
from ..settings import get_settings
from .periodic import heartbeat

MOST_CRASHES = 5

_one_suspect = threading.Lock()


class KillsItsWorker(Lasting):
    """Every worker that started this message has died."""


@contextmanager
def counting_crashes(key: str | None, stopping: threading.Event) -> Iterator[None]:
    """Count the starts of a message that came back unfinished. A first delivery has no key, and is free.

    When one message kills its worker, the others in that worker come back with it. From their second
    return they therefore run one at a time, so that only the killer's count goes on rising.
    """
    if key is None:
        yield
        return
    alive, has_lock = f"trying {key}", False
    try:
        # A lost connection brings a message back too. Then an earlier try lives, and its end drops the count.
        while (starts := Redelivery.starts_of(key)) + 1 >= MOST_CRASHES:
            if not Lease.is_held(alive):
                raise KillsItsWorker(f"its worker died {MOST_CRASHES} times while working on it")
            _wait(stopping, 0.5)
        while starts and not (has_lock := _one_suspect.acquire(timeout=0.1)):
            _wait(stopping, 0)
        Redelivery.started(key)
        with heartbeat(lambda: Lease.renew(alive, 1.5 * get_settings().sweep_seconds)):
            yield
    finally:
        try:
            with suppress(DatabaseUnavailable):  # The try is over, and must not be repeated for this.
                Redelivery.ended(key)
        finally:
            if has_lock:
                _one_suspect.release()


def _wait(stopping: threading.Event, seconds: float) -> None:
    if stopping.wait(seconds):
        raise Postponed("the worker is stopping")


@contextmanager
def time_limit(actor: dramatiq.Actor[..., Any], milliseconds: float) -> Iterator[None]:
    """Raise TimeLimitExceeded in this thread once the block has taken so long.

    The broker's own TimeLimit will not do: a host may have none, and it would count a suspect's wait.
    """
    clock = _clock(os.getpid())
    message: Any = dramatiq.Message(actor.queue_name, actor.actor_name, (), {}, {"time_limit": milliseconds})
    clock.before_process_message(actor.broker, message)
    try:
        yield
    finally:
        clock.after_process_message(actor.broker, message)


@cache
def _clock(process_id: int) -> TimeLimit:
    """One for each process, since its thread does not survive a fork."""
    clock = TimeLimit()
    clock.after_process_boot(None)
    return clock
