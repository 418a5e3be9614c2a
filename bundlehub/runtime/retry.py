"""The one decision of what follows an error: another try, and when, or setting the work aside."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import dramatiq
from dramatiq.common import compute_backoff
from dramatiq.errors import BrokerConnectionError, RateLimitExceeded
from dramatiq.middleware import TimeLimitExceeded

from ..clock import now
from ..errors import Lasting, Passing, Postponed
from ..redaction import explain

# RabbitMQ closes a channel that holds a message for 30 minutes, so a longer wait goes in steps.
LONGEST_WAIT_SECONDS = 15 * 60

#: The options of Dramatiq's Retries and TimeLimit. Our actors obey them on a broker that has neither.
OPTIONS = ("max_retries", "min_backoff", "max_backoff", "retry_when", "throws", "time_limit")


@dataclass(frozen=True)
class Policy:
    """How patient to be with one actor. Times are in milliseconds, as in Dramatiq."""

    time_limit: float
    time_limit_setting: str
    max_retries: int | None = 3
    min_backoff: int = 400
    max_backoff: int = 60_000
    retry_when: Callable[[int, BaseException], bool] | None = None
    throws: type[BaseException] | tuple[type[BaseException], ...] = ()
    passing_tries: int = 45  # With the next, about half an hour.
    passing_backoff: int = 60_000

    def given(self, options: Mapping[str, Any]) -> "Policy":
        """The policy as an actor's or a message's options change it."""
        changes = {name: options[name] for name in OPTIONS if name in options}
        return replace(self, **changes) if changes else self


class Tries(NamedTuple):
    """How often a message has failed so far. Only `retries` counts against `max_retries`."""

    retries: int = 0
    faults: int = 0  # Passing errors.
    waits: int = 0  # Outages.


class Again(NamedTuple):
    seconds: float
    tries: Tries


class SetAside(NamedTuple):
    reason: str


def decide(error: BaseException, tries: Tries, policy: Policy) -> Again | SetAside:
    if isinstance(error, Postponed) and error.until:
        seconds = max((error.until - now()).total_seconds(), 0) + _backoff(0, 500, 1000)
        return Again(min(seconds, LONGEST_WAIT_SECONDS), tries)
    if is_wait(error):
        return Again(outage_pause(tries.waits), tries._replace(waits=tries.waits + 1))
    if isinstance(error, Passing):
        if tries.faults + 1 >= policy.passing_tries:
            return _after(error, tries.faults + 1)
        seconds = _backoff(tries.faults, 500, policy.passing_backoff)
        return Again(seconds, tries._replace(faults=tries.faults + 1))
    if isinstance(error, TimeLimitExceeded):
        return SetAside(f"it ran past its time limit ({policy.time_limit_setting})")
    if isinstance(error, (Lasting, policy.throws or ())):
        return SetAside(explain(error))

    if not _may_retry(error, tries.retries, policy):
        return _after(error, tries.retries + 1)
    if isinstance(error, dramatiq.Retry) and error.delay is not None:
        seconds = error.delay / 1000
    else:
        seconds = _backoff(tries.retries, policy.min_backoff, max(policy.max_backoff, policy.min_backoff))
    return Again(seconds, tries._replace(retries=tries.retries + 1))


def is_wait(error: BaseException) -> bool:
    """Whether the work could not even be tried, as in an outage or under a rate limit. It costs no try."""
    return isinstance(error, Postponed | BrokerConnectionError | RateLimitExceeded)


def outage_pause(waits: int) -> float:
    """The seconds until the next look at a server that has failed so many times in a row."""
    return _backoff(waits, 100, 10_000)


def _may_retry(error: BaseException, retries: int, policy: Policy) -> bool:
    if policy.retry_when:
        return policy.retry_when(retries, error)
    return policy.max_retries is None or retries < policy.max_retries


def _after(error: BaseException, tries: int) -> SetAside:
    return SetAside(explain(error) + (f" (tried {tries} times)" if tries > 1 else ""))


def _backoff(tries: int, first_ms: int, longest_ms: int) -> float:
    return compute_backoff(tries, factor=first_ms, max_backoff=longest_ms)[1] / 1000
