"""Holds a message's acknowledgement until its successor is safely queued."""

import threading
from contextlib import suppress
from typing import Any

import dramatiq

from ...errors import DatabaseUnavailable
from ...redaction import redact
from ..base import HubActor, Wait
from .guard import Guard

FALLBACK_DELAY_MS = 1000


class Handover(Guard):
    """Dramatiq only logs a failure to queue a retry or the next stage, and then acknowledges the message."""

    def __init__(self) -> None:
        super().__init__()
        self.thread = threading.local()

    def before_process_message(self, broker: dramatiq.Broker, message: Any) -> None:
        self.thread.queued = {}

    def before_enqueue(self, broker: dramatiq.Broker, message: Any, delay: int) -> None:
        if "traceback" in message.options and self.guards(broker, message):
            message.options["traceback"] = redact(message.options["traceback"])

    def after_enqueue(self, broker: dramatiq.Broker, message: Any, delay: int) -> None:
        if (queued := getattr(self.thread, "queued", None)) is not None:
            queued[message.message_id] = delay

    def after_process_message(
        self, broker: dramatiq.Broker, message: Any, *, result: Any = None, exception: Any = None
    ) -> None:
        message.outcome = (result, exception)

    def before_ack(self, broker: dramatiq.Broker, message: Any) -> None:
        # Only a `before` hook can keep a message from being acknowledged.
        queued, self.thread.queued = getattr(self.thread, "queued", None), None
        result, error = vars(message).pop("outcome", (None, None))
        if queued is None or not self.guards(broker, message) or vars(message).get("skipped"):
            return
        actor = broker.get_actor(message.actor_name)
        if error is not None:
            delay = queued.get(message.message_id)
            if delay is None:
                delay = getattr(error, "delay", None) or FALLBACK_DELAY_MS
                self.insist(message, lambda: broker.enqueue(message.copy(), delay=delay))
            if isinstance(actor, HubActor):
                with suppress(DatabaseUnavailable):  # The retry is queued, so only the note of it is lost.
                    actor.retrying(message, error.cause if isinstance(error, Wait) else error, delay / 1000)
        elif (target := message.options.get("pipe_target")) and target["message_id"] not in queued:
            successor: dramatiq.Message[Any] = dramatiq.Message(**target)
            if not (successor.options.get("pipe_ignore") or actor.options.get("pipe_ignore")):
                successor = successor.copy(args=(*successor.args, result))
            self.insist(message, lambda: broker.enqueue(successor, delay=successor.options.get("delay")))

    def after_skip_message(self, broker: dramatiq.Broker, message: Any) -> None:
        message.skipped = True
