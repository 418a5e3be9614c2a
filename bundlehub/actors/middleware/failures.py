"""Stores every rejected message, with its reason, where it never expires."""

from typing import Any

import dramatiq
from dramatiq.middleware import TimeLimitExceeded

from ...redaction import explain
from ..base import HubActor, set_aside
from .guard import Guard


class Failures(Guard):
    def after_process_message(
        self, broker: dramatiq.Broker, message: Any, *, result: Any = None, exception: Any = None
    ) -> None:
        message.error_class = type(exception)
        if isinstance(exception, TimeLimitExceeded):
            message.reason = "it ran past its time limit (limits.stage_seconds)"
        elif exception is not None:
            message.reason = explain(exception)

    def before_nack(self, broker: dramatiq.Broker, message: Any) -> None:
        if not self.guards(broker, message):
            return
        actor = broker.actors.get(message.actor_name)
        if getattr(message, "unreadable", None) is not None:
            reason = "the body is not a Dramatiq message"
        elif actor is None:
            reason = f"this worker has no actor {message.actor_name!r}; add its module to `modules`"
        else:
            reason = vars(message).get("reason", "a middleware rejected it")
        store = actor.set_aside if isinstance(actor, HubActor) else set_aside
        self.insist(message, lambda: store(message, reason))
