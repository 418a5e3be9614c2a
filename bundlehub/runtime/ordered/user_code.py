"""Calls a user's handler, adapter or subscriber, with a time limit, a crash count and retries in place."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any

import dramatiq

from ...brokers.exchange import Delivery
from ...redaction import explain
from ..actor import log
from ..app import app
from ..guards import counting_crashes, time_limit
from ..retry import Again, Policy, Tries, decide
from .host_middleware import Observation
from .loop import RetryLater
from .thread_pool import running_user_code

#: `Runner.run` starts no new call after this long, so that its caller can store the progress.
SLICE_SECONDS = 0.2


@dataclass(kw_only=True)
class Calls(ABC):
    """Some items, messages or events, for each of which the user's function is to be called in order."""

    count: int
    #: How many of them have succeeded or were set aside. The runner advances this.
    done: int = 0
    #: Whether an earlier worker may have died on one of them. Only then are crashes counted, as that is slow.
    suspect: bool = False
    #: Whether each call goes through the host application's Dramatiq middleware.
    observed: bool = False

    @abstractmethod
    def call(self, index: int) -> None: ...

    @abstractmethod
    def key(self, index: int) -> str:
        """Identify the item. The key must be the same on every try and in every worker."""

    @abstractmethod
    def as_delivery(self, index: int) -> Delivery:
        """Return the item as the middleware is to see it."""

    @abstractmethod
    def set_aside(self, index: int, reason: str, error: BaseException) -> None:
        """Give up on the item, in a way that does not lose it."""


class Runner:
    """Makes the calls of one queue or subscriber, and remembers how often its oldest item has failed."""

    def __init__(self, name: str, actor: dramatiq.Actor[..., Any], policy: Policy) -> None:
        self.name, self.actor, self.policy = name, actor, policy
        self._failing_key, self._tries = "", Tries()

    def run(self, calls: Calls) -> None:
        """Make calls for about SLICE_SECONDS. Raise RetryLater if one fails and deserves another try."""
        deadline = time.monotonic() + SLICE_SECONDS
        while calls.done < calls.count:
            if calls.observed:
                self._call_through_middleware(calls)
            else:
                try:
                    self._call(calls, more_until=0 if calls.suspect else deadline)
                except BaseException as error:  # A time limit and sys.exit() are not Exceptions.
                    self._retry_or_set_aside(calls, error)
            if time.monotonic() >= deadline:
                return

    def _call(self, calls: Calls, more_until: float = 0) -> None:
        """Make the next call, and further ones until that moment. After an error, `done` is its index.

        The calls share one timer, because setting a timer takes longer than a quick function does.
        """
        crash_key = calls.key(calls.done) if calls.suspect else None
        milliseconds = self.policy.time_limit + (SLICE_SECONDS * 1000 if more_until else 0)
        with (
            counting_crashes(crash_key, app.stopping),
            running_user_code(),
            time_limit(self.actor, milliseconds),
        ):
            calls.call(calls.done)
            while calls.done + 1 < calls.count and time.monotonic() < more_until:
                calls.done += 1
                calls.call(calls.done)
        calls.done += 1

    def _call_through_middleware(self, calls: Calls) -> None:
        index = calls.done
        observation = Observation(self.actor, [calls.as_delivery(index)])
        error = observation.try_one(partial(self._call, calls))
        calls.done = index + 1 if error is None else index  # A middleware may have skipped the call.
        if error is not None:
            self._retry_or_set_aside(calls, error)
        observation.settle({0: error})

    def _retry_or_set_aside(self, calls: Calls, error: BaseException) -> None:
        key = calls.key(calls.done)
        decision = decide(error, self._tries if key == self._failing_key else Tries(), self.policy)
        if isinstance(decision, Again):
            log.warning("%s: %s; next try in %.1f s", self.name, explain(error), decision.seconds)
            self._failing_key, self._tries = key, decision.tries
            raise RetryLater(explain(error), decision.seconds)
        calls.set_aside(calls.done, decision.reason, error)
        self._failing_key = ""
        calls.done += 1
