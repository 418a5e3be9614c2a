"""The actor class that turns our errors into the retry that fits them."""

import logging
from typing import Any

import dramatiq
from dramatiq.common import compute_backoff
from dramatiq.errors import BrokerConnectionError
from dramatiq.middleware import CurrentMessage

from ..clock import now
from ..errors import Lasting, Passing, Postponed, SettingsError
from ..models.failures import Failure
from ..redaction import explain

log = logging.getLogger("bundlehub")

PASSING_TRIES = 45  # About half an hour.
LONGEST_BACKOFF_MS = 60_000
LONGEST_OUTAGE_WAIT_MS = 15_000
# RabbitMQ closes a channel that holds a delayed message for 30 minutes, so a long wait goes in steps.
LONGEST_DELAY_MS = 15 * 60_000


class Wait(dramatiq.Retry):
    """Sends the message round again without using up one of its `max_retries`."""

    def __init__(self, cause: Exception, delay: int) -> None:
        super().__init__(explain(cause), delay)
        self.cause = cause


class HubActor(dramatiq.Actor[..., Any]):
    """Waits out Postponed errors, backs off on Passing ones, and leaves the rest to Dramatiq's options."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        message = CurrentMessage.get_current_message()
        if message is None or message.actor_name != self.actor_name:
            return self.fn(*args, **kwargs)
        try:
            return self.perform(message)
        except (Passing, Postponed, BrokerConnectionError) as error:
            wait = Wait(error, _delay(error, message.options))
            message.options["retries"] = message.options.get("retries", 0) - 1
            raise wait from None

    def send_with_options(self, **options: Any) -> dramatiq.Message[Any]:
        check_broker(self.broker)
        return super().send_with_options(**options)

    def perform(self, message: dramatiq.Message[Any]) -> Any:
        return self.fn(*message.args, **message.kwargs)

    def retrying(self, message: dramatiq.Message[Any], error: BaseException, seconds: float) -> None:
        """Called once the message's next try is safely queued."""
        log.warning("%s: %s; next try in %.0f s", message.queue_name, explain(error), seconds)

    def set_aside(self, message: dramatiq.Message[Any], reason: str) -> None:
        """Called before a failed message is dropped, and again until it succeeds."""
        set_aside(message, reason)


def check_broker(ours: dramatiq.Broker) -> None:
    if dramatiq.get_broker() is not ours:
        raise SettingsError("set your Dramatiq broker before importing bundlehub.actors, not after")


def set_aside(message: dramatiq.Message[Any], reason: str) -> None:
    message.options.pop("traceback", None)
    body = getattr(message, "unreadable", None)
    queue = message.queue_name.removesuffix(".DQ")
    Failure.record(
        key=message.message_id,
        kind="message",
        queue=queue,
        reason=reason,
        body=message.encode() if body is None else body,
    )
    log.error("%s: set aside: %s", queue, reason)


def _delay(error: Exception, options: dict[str, Any]) -> int:
    if isinstance(error, Passing):
        tries = options["faults"] = options.get("faults", 0) + 1
        if tries >= PASSING_TRIES:
            raise Lasting(f"{error} (tried {tries} times)") from None
        return compute_backoff(tries - 1, factor=500, max_backoff=LONGEST_BACKOFF_MS)[1]
    if not isinstance(error, Postponed) or error.until is None:
        options["waits"], delay = compute_backoff(
            options.get("waits", 0), factor=250, max_backoff=LONGEST_OUTAGE_WAIT_MS
        )
        return delay
    jitter = compute_backoff(0, factor=500)[1]
    return min(max(int((error.until - now()).total_seconds() * 1000), 0) + jitter, LONGEST_DELAY_MS)
