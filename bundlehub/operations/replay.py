"""Sends what was set aside round again."""

import dramatiq
from dramatiq.errors import DecodeError

from ..bundles import updates
from ..errors import BadInput
from ..events import outboxes
from ..locations import publishing
from ..locations.topology import topology_of
from ..models.failures import Failure
from ..runtime.app import app
from ..runtime.retry import Tries


def replay(failure: Failure) -> None:
    """Queue the work again and drop the failure. If it fails again, it is set aside again."""
    if failure.kind == "location":
        publishing.replay(topology_of(app.settings), failure)
    elif failure.kind == "source":
        # By name, since only the workers may have loaded it. With no argument, it starts a new request.
        name = f"bundlehub.source.{failure.body.decode()}"
        app.broker.enqueue(dramatiq.Message(failure.queue, name, (), {}, {}))
    elif failure.kind == "event":
        outboxes.replay(failure)
    elif failure.kind == "message":
        _send_again(failure)
    else:
        updates.replay(failure)
    failure.drop()


def _send_again(failure: Failure) -> None:
    try:
        message = dramatiq.Message.decode(failure.body)
        for counter in (*Tries._fields, "eta"):
            message.options.pop(counter, None)
    except (DecodeError, AttributeError, TypeError):
        raise BadInput("it is not a Dramatiq message, so it can only be dropped") from None
    app.broker.enqueue(message.copy(queue_name=failure.queue))
