"""The middleware that loses no message of ours. Others' actors concern it only where they lead to ours."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import dramatiq
from dramatiq.middleware import MiddlewareError

from ..brokers import capabilities, unreadable_body
from ..errors import DatabaseUnavailable
from ..redaction import explain, redact
from .actor import Attempt, HubActor, current_attempt, log, set_aside
from .retry import Again, SetAside, is_wait, outage_pause


class Safekeeping(dramatiq.Middleware):
    """Lets a message go only once its retry or its next stage is queued, or its failure is stored.

    Dramatiq's Retries and Pipelines queue those, but a broker may lack them, and when they fail Dramatiq
    only logs it. So whatever they have not queued by the time of the acknowledgement is queued here.
    """

    def __init__(self, namespace: str, stopping: threading.Event) -> None:
        self.namespace, self.stopping = namespace, stopping

    def before_process_message(self, broker: dramatiq.Broker, message: Any) -> None:
        current_attempt.set(Attempt(message, self.stopping))

    def after_process_message(
        self, broker: dramatiq.Broker, message: Any, *, result: Any = None, exception: Any = None
    ) -> None:
        attempt, actor = self._attempt_at(message), broker.actors.get(message.actor_name)
        current_attempt.set(attempt)
        attempt.result, attempt.succeeded = result, exception is None
        if exception is not None and attempt.error is None:
            attempt.error = exception
            if isinstance(actor, HubActor):  # Another middleware raised it, so the actor never saw it.
                actor.decide(attempt, exception)

    def before_enqueue(self, broker: dramatiq.Broker, message: Any, delay: int) -> None:
        attempt = current_attempt.get()
        if (
            attempt
            and isinstance(attempt.decision, Again)
            and message.message_id == attempt.message.message_id
        ):
            message.options.update(attempt.decision.tries._asdict())
            message.options["traceback"] = redact(message.options.get("traceback", ""))

    def after_enqueue(self, broker: dramatiq.Broker, message: Any, delay: int) -> None:
        if attempt := current_attempt.get():
            attempt.queued[message.message_id] = delay

    def before_ack(self, broker: dramatiq.Broker, message: Any) -> None:
        attempt, actor = self._attempt_at(message), broker.actors.get(message.actor_name)
        if isinstance(actor, HubActor) and isinstance(attempt.decision, Again) and attempt.error is not None:
            self._queue(broker, attempt, message.copy(), int(attempt.decision.seconds * 1000))
            with suppress(DatabaseUnavailable):  # The retry is queued, so only the note of it is lost.
                actor.retrying(message, attempt.error, (attempt.queued[message.message_id] or 0) / 1000)
        elif actor and attempt.succeeded and _is_in_a_pipeline_of_ours(broker, message):
            successor: dramatiq.Message[Any] = dramatiq.Message(**message.options["pipe_target"])
            if not (successor.options.get("pipe_ignore") or actor.options.get("pipe_ignore")):
                successor = successor.copy(args=(*successor.args, attempt.result))
            self._queue(broker, attempt, successor, successor.options.get("delay"))

    def before_nack(self, broker: dramatiq.Broker, message: Any) -> None:
        attempt, actor = self._attempt_at(message), broker.actors.get(message.actor_name)
        body = unreadable_body(message)
        if body is not None:
            reason = "the body is not a Dramatiq message"
        elif actor is None:
            reason = f"this worker has no actor {message.actor_name!r}; add its module to `modules`"
        elif isinstance(attempt.decision, SetAside):
            reason = attempt.decision.reason
        else:
            reason = "a middleware rejected it" if attempt.error is None else explain(attempt.error)
        if isinstance(actor, HubActor):
            self._retry_until_up(message, lambda: actor.set_aside(message, reason, attempt.error))
        elif capabilities(broker).drops_rejected or message.queue_name.startswith(f"{self.namespace}."):
            self._retry_until_up(message, lambda: set_aside(message, reason, attempt.error, body))

    def after_ack(self, broker: dramatiq.Broker, message: Any) -> None:
        current_attempt.set(None)

    after_nack = after_ack

    def _attempt_at(self, message: Any) -> Attempt:
        """A message that was delayed, or that another middleware stopped, has had none."""
        attempt = current_attempt.get()
        return attempt if attempt and attempt.message is message else Attempt(message, self.stopping)

    def _queue(self, broker: dramatiq.Broker, attempt: Attempt, message: Any, delay: int | None) -> None:
        if message.message_id not in attempt.queued:
            self._retry_until_up(message, lambda: broker.enqueue(message, delay=delay))
            attempt.queued[message.message_id] = delay

    def _retry_until_up(self, message: Any, action: Callable[[], object]) -> None:
        """Repeat the action through an outage. Only a MiddlewareError keeps Dramatiq from acknowledging."""
        waits = 0
        while True:
            try:
                action()
                return
            except Exception as error:
                log.warning("%s: holding a message: %s", message.queue_name, explain(error))
                if not is_wait(error) or self.stopping.wait(outage_pause(waits)):
                    raise MiddlewareError("the message stays in its queue, for the next worker") from None
                waits += 1


def _is_in_a_pipeline_of_ours(broker: dramatiq.Broker, message: Any) -> bool:
    """Whether another message follows this one, and this one or any that follows is for an actor of ours."""
    names, options = [message.actor_name], message.options
    while target := options.get("pipe_target"):
        names.append(target["actor_name"])
        options = target["options"]
    return len(names) > 1 and any(isinstance(broker.actors.get(name), HubActor) for name in names)
