"""Runs a user's handler on one message."""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from typing import Any

import dramatiq
from dramatiq.common import compute_backoff
from dramatiq.middleware import TimeLimitExceeded

from ...brokers.exchange import Letter
from ...clock import now, to_moment
from ...errors import BadInput, Lasting, Passing, Postponed, SettingsError
from ...models.failures import Redelivery
from ...redaction import explain
from ...stock.layout import Queue
from ..base import LONGEST_OUTAGE_WAIT_MS, log
from ..middleware.boot import import_user_module
from ..middleware.crashes import KILLS_ITS_WORKER, MOST_CRASHES
from .hooks import Hooks
from .storing import set_aside
from .topology import reader

PASSING_TRIES = 30  # About ten minutes, well short of the half hour that RabbitMQ lets us hold a message.
LONGEST_BACKOFF_MS = 30_000

_one_suspect = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where a handler's message came from. Everything has a default, for tests: `Origin(channel="web")`."""

    id: str = "example"
    queue: str = ""
    routing_key: str = ""
    type: str = ""
    city: str | None = None
    location: str | None = None
    channel: str | None = None
    arrived: datetime = field(default_factory=now)

    @classmethod
    def of(cls, queue: Queue, routing_key: str, message_id: str, arrived: datetime) -> "Origin":
        place = {name: getattr(queue, name) for name in ("queue", "type", "city", "location", "channel")}
        return cls(id=message_id, routing_key=routing_key, arrived=arrived, **place)


def load_handler(queue: Queue) -> Callable[[Any, Origin], Any]:
    here, name = f"builders.{queue.type}.handler", queue.builder.handler
    module, _, path = name.partition(":")
    try:
        handler: Any = reduce(getattr, path.split("."), import_user_module(module))
    except (Exception, SystemExit) as error:
        fix = "correct the name, or put the module beside the settings file"
        raise SettingsError(f"{here}: cannot import {name} ({explain(error)}); {fix}") from None
    return handler


def check_handler(queue: Queue) -> None:
    handler = load_handler(queue)
    try:
        inspect.signature(handler).bind(None, None)
        if inspect.iscoroutinefunction(handler) or inspect.isgeneratorfunction(handler):
            raise TypeError
    except (TypeError, ValueError):
        problem = f"{queue.builder.handler} must be a plain function that takes (body, origin)"
        raise SettingsError(f"builders.{queue.type}.handler: {problem}") from None


class Attempts:
    """The tries at the message at the head of one queue."""

    def __init__(self, queue: Queue, letter: Letter, stamp: int) -> None:
        self.queue, self.letter, self.stamp = queue, letter, stamp
        self.id = letter.message_id or f"{queue.queue}:{stamp}"
        self.tries = self.waits = 0
        self.reason: str | None = None

    def next(self, *, suspect: bool) -> float | None:
        """Try once. Returns the seconds until the next try, or None if it is done or set aside."""
        hooks = Hooks(self.queue, [self.letter], [self.id])
        if self.reason is None:
            with self._counted() if suspect else nullcontext():
                error = None if self.reason else self._run(hooks)
            if error is not None and (seconds := self._back_off(error)) is not None:
                log.warning("%s: %s; next try in %.1f s", self.queue.queue, explain(error), seconds)
                return seconds
        if self.reason is not None:
            set_aside(self.queue.queue, self.letter, self.stamp, self.reason)
        hooks.settle([0] if self.reason else [])
        return None

    def _run(self, hooks: Hooks) -> BaseException | None:
        failure = None
        try:
            if not (held := hooks.start()):
                origin = Origin.of(self.queue, self.letter.routing_key, self.id, to_moment(self.stamp))
                load_handler(self.queue)(reader().json(self.letter.body), origin)
            elif held[0]:
                raise BadInput(held[0])
        except BaseException as error:  # A time limit, or sys.exit(), is no Exception.
            failure = error
        hooks.finish(lambda _: failure)
        return failure

    def _back_off(self, error: BaseException) -> float | None:
        if isinstance(error, Postponed):
            self.waits, delay = compute_backoff(self.waits, factor=250, max_backoff=LONGEST_OUTAGE_WAIT_MS)
            return max((error.until - now()).total_seconds(), 0.1) if error.until else delay / 1000
        builder = self.queue.builder
        self.tries, delay = compute_backoff(self.tries, factor=250, max_backoff=LONGEST_BACKOFF_MS)
        if isinstance(error, TimeLimitExceeded):
            self.reason = f"it ran past its time limit (builders.{self.queue.type}.time_limit)"
        elif isinstance(error, Lasting):
            self.reason = explain(error)
        elif self.tries > (PASSING_TRIES if isinstance(error, Passing) else builder.max_retries):
            self.reason = f"{explain(error)} (tried {self.tries} times)"
            log.error("%s: its handler failed", self.queue.queue, exc_info=error)
        elif isinstance(error, dramatiq.Retry) and error.delay is not None:
            delay = error.delay
        return None if self.reason else delay / 1000

    @contextmanager
    def _counted(self) -> Iterator[None]:
        """As in the Crashes middleware, suspects take turns, so that only a killer's count keeps rising."""
        key = f"{self.queue.queue} {self.stamp}"
        starts = Redelivery.starts_of(key)
        with _one_suspect if starts else nullcontext():
            if starts + 1 >= MOST_CRASHES:
                self.reason = KILLS_ITS_WORKER
            else:
                Redelivery.started(key)
            yield
        Redelivery.ended(key)
