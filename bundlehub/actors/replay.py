"""Sends what was set aside round again."""

import dramatiq
from dramatiq.errors import DecodeError

from ..errors import BadInput
from ..models.failures import Failure
from . import locations
from .bundles import updates
from .bundles.discovery import start_sources
from .wiring import broker


def replay(failure: Failure) -> None:
    """Queue the work again and drop the failure. If it fails again, it is set aside again."""
    if failure.kind == "location":
        locations.replay(failure)
    elif failure.kind == "source":
        start_sources([failure.body.decode()])
    elif failure.kind == "message":
        _send_again(failure)
    else:
        updates.replay(failure)
    failure.drop()


def _send_again(failure: Failure) -> None:
    try:
        message = dramatiq.Message.decode(failure.body)
        for counter in ("retries", "faults", "waits", "eta"):
            message.options.pop(counter, None)
    except (DecodeError, AttributeError, TypeError):
        raise BadInput("it is not a Dramatiq message, so it can only be dropped") from None
    broker.enqueue(message.copy(queue_name=failure.queue))
