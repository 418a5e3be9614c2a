"""The class of our actors, whose functions hold only the happy path."""

import logging
import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import dramatiq
from dramatiq.common import q_name
from dramatiq.middleware import SkipMessage, TimeLimitExceeded

from ..errors import Lasting, Passing, SettingsError
from ..models.queues.failures import Failure
from ..redaction import explain
from ..settings import Settings
from .coroutines import synchronous
from .guards import counting_crashes, time_limit
from .retry import OPTIONS, Again, Policy, SetAside, Tries, decide, is_wait

log = logging.getLogger("bundlehub")

T = TypeVar("T")

#: The options with which Dramatiq's Pipelines, Results and Callbacks take a message's result.
TAKE_THE_RESULT = ("pipe_target", "store_results", "on_success")


class Lane(NamedTuple):
    """A queue under the installation's namespace, and how soon a worker turns to it. 0 is first."""

    name: str
    priority: int
    prefetch: int | None = None  # How many of its messages a process may hold, and so threads they may take.

    def queue(self, settings: Settings) -> str:
        return f"{settings.namespace}.{self.name}"


@dataclass
class Attempt:
    """One try of a message. The middleware opens it, the actor fills it in, and the middleware acts on it."""

    message: Any
    stopping: threading.Event
    performing: bool = False  # From then on, a call of the same actor is the function's own doing.
    result: Any = None
    error: BaseException | None = None
    decision: Again | SetAside | None = None
    succeeded: bool = False
    queued: dict[str, int | None] = field(default_factory=dict)  # The delay of each message that it sent.


current_attempt: ContextVar[Attempt | None] = ContextVar("attempt", default=None)


class HubActor(dramatiq.Actor[..., Any]):
    """Retries and limits itself, so that it needs none of Dramatiq's middleware and works beside any.

    A subclass can change how a message is performed, and note its retries and its failure.
    """

    def __init__(
        self, fn: Callable[..., Any], broker: dramatiq.Broker, settings: Settings, lane: Lane, **given: Any
    ) -> None:
        self.function, self.lane, self.given = fn, lane, given
        self.bind(broker, settings)

    def bind(self, broker: dramatiq.Broker, settings: Settings) -> None:
        """Declare the actor on this broker, for the installation with these settings."""
        self.settings = settings
        options = {"queue_name": self.lane.queue(settings), "priority": self.lane.priority} | self.given
        names: dict[str, Any] = {name: options.pop(name) for name in ("actor_name", "queue_name", "priority")}
        if unknown := options.keys() - broker.actor_options - {*OPTIONS, "pipe_ignore"}:
            raise SettingsError(f"{names['actor_name']}: no middleware has the option {min(unknown)}")
        policy = self.policy = Policy(settings.limits.stage_seconds * 1000, "limits.stage_seconds").given(
            options
        )
        # These make the broker's Retries and TimeLimit, if it has them, follow our decisions.
        options |= {
            "retry_when": lambda retries, error: _is_to_be_retried(),
            "min_backoff": policy.min_backoff,
            "max_backoff": max(policy.max_backoff, policy.min_backoff),
            "throws": (Lasting, TimeLimitExceeded, policy.throws or ()),
            "time_limit": float("inf"),
        }
        super().__init__(synchronous(self.function), broker=broker, options=options, **names)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        attempt = current_attempt.get()
        if attempt is None or attempt.performing or attempt.message.actor_name != self.actor_name:
            return self.call(*args, **kwargs)
        attempt.performing, message = True, attempt.message
        policy = self.policy.given(message.options)
        # Redis does not say which messages have come back, so there each one is counted.
        suspect = message.message_id if getattr(message, "redelivered", True) else None
        try:
            with counting_crashes(suspect, attempt.stopping), time_limit(self, policy.time_limit):
                return self.perform(message)
        except SkipMessage:
            raise
        except BaseException as error:
            decision = self.decide(attempt, error)
            if isinstance(decision, Again) and (is_wait(error) or isinstance(error, Passing)):
                # Neither Dramatiq nor an error tracker takes a Retry for a bug.
                raise dramatiq.Retry(explain(error), int(decision.seconds * 1000)) from None
            raise

    def decide(self, attempt: Attempt, error: BaseException) -> Again | SetAside:
        options = attempt.message.options
        tries = Tries(*(options.get(name, 0) for name in Tries._fields))
        attempt.error, attempt.decision = error, decide(error, tries, self.policy.given(options))
        if isinstance(attempt.decision, SetAside):
            attempt.message.fail()
        return attempt.decision

    def send_with_options(self, **options: Any) -> dramatiq.Message[Any]:
        check_broker(self.broker)
        return super().send_with_options(**options)

    def call(self, *args: Any, **kwargs: Any) -> Any:
        """What a direct call does. It has no message, and so no retry and no time limit."""
        return self.fn(*args, **kwargs)

    def perform(self, message: dramatiq.Message[Any]) -> Any:
        return self.fn(*message.args, **message.kwargs)

    def wants_result(self, message: dramatiq.Message[Any]) -> bool:
        """Whether a pipeline, a callback or the Results middleware will take the message's result."""
        if "store_results" in self.broker.actor_options:  # The broker has the Results middleware.
            message.options.setdefault("store_results", self.options.get("store_results", True))
        return any(map((self.options | message.options).get, TAKE_THE_RESULT))

    def result_if_wanted(self, message: dramatiq.Message[Any], result: T) -> T | None:
        """Dramatiq logs a warning for each result that nobody takes."""
        return result if self.wants_result(message) else None

    def retrying(self, message: dramatiq.Message[Any], error: BaseException, seconds: float) -> None:
        """Called once the message's next try is safely queued."""
        log.warning("%s: %s; next try in %.0f s", message.queue_name, explain(error), seconds)

    def set_aside(self, message: dramatiq.Message[Any], reason: str, error: BaseException | None) -> None:
        """Called before a failed message is dropped, and again until it succeeds."""
        set_aside(message, reason, error)


def check_broker(ours: dramatiq.Broker) -> None:
    if dramatiq.get_broker() is not ours:
        raise SettingsError("set your Dramatiq broker before importing bundlehub.actors, not after")


def set_aside(
    message: dramatiq.Message[Any], reason: str, error: BaseException | None, body: bytes | None = None
) -> None:
    message.options.pop("traceback", None)  # It may quote a secret.
    queue, body = q_name(message.queue_name), message.encode() if body is None else body
    Failure.record(key=message.message_id, kind="message", queue=queue, reason=reason, body=body, error=error)
    log.error("%s: set aside: %s", queue, reason)


def _is_to_be_retried() -> bool:
    attempt = current_attempt.get()
    return attempt is not None and isinstance(attempt.decision, Again)
