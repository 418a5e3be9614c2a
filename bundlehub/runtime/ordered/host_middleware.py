"""Passes ordered messages through the host application's Dramatiq middleware and instrumentation."""

import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import dramatiq
from dramatiq import middleware as standard
from dramatiq.middleware import MiddlewareError
from dramatiq.worker import WorkerThread

from ...brokers.exchange import Delivery
from ...errors import BadInput
from .actor import ordered_broker, pending_call

#: The messages of a batch that were not applied, by index: the error, or None if a middleware skipped it.
Rejections = dict[int, BaseException | None]

OBSERVED_BATCH = 50  # Each observed message takes five frames of Python's stack.

_HOOKS = [f"{when}_{what}" for when in ("before", "after") for what in ("process_message", "ack", "nack")]


def is_observed() -> bool:
    """Whether any middleware or instrumentation watches messages. By default none does."""
    return hasattr(WorkerThread.process_message, "__wrapped__") or any(
        getattr(type(each), hook) is not getattr(dramatiq.Middleware, hook)
        for each in ordered_broker.middleware
        if not isinstance(each, standard.CurrentMessage)
        for hook in _HOOKS
    )


class _Proxy(dramatiq.MessageProxy):
    """Tells a message that a middleware skipped from one that it failed or raised an error for."""

    raised = False

    def stuff_exception(self, exception: BaseException) -> None:
        self.raised = True
        super().stuff_exception(exception)

    @property
    def was_skipped(self) -> bool:
        return not (self.failed or self.raised)


class Observation:
    """One try of some deliveries, passed through Dramatiq's own `WorkerThread.process_message`.

    That method runs the `before` hooks, the actor and the `after` hooks of one message. A whole batch must be
    stored after all `before` hooks and before any `after` hook. So the calls are nested: each message's actor
    processes the next message, and the innermost one does the work.
    """

    def __init__(self, actor: dramatiq.Actor[..., Any], deliveries: Sequence[Delivery]) -> None:
        self.actor = actor
        self.messages = [_Proxy(_message(actor, delivery)) for delivery in deliveries]
        self.rejections: Rejections = {}
        self.fault: BaseException | None = None
        stand_in: Any = self  # It replaces Dramatiq's consumer and work queue, which are not needed.
        consumers = {actor.queue_name: stand_in}
        self.thread = WorkerThread(
            broker=ordered_broker, consumers=consumers, work_queue=stand_in, worker_timeout=0
        )

    def run(self, work: Callable[[Rejections], Rejections]) -> Rejections:
        """Call `work` with the messages that middleware rejected, to which it adds its own rejections.

        If `work` raises an error, the hooks see it first, and it is then raised from here.
        """
        self._process(0, work)
        if self.fault is not None:
            raise self.fault
        return self.rejections

    def try_one(self, call: Callable[[], object]) -> BaseException | None:
        """Make the call for the only delivery, unless a middleware stops it. Return the error, if any."""

        def work(held: Rejections) -> Rejections:
            if not held:
                call()
            return held

        try:
            return self.run(work).get(0)
        except BaseException as fault:
            return fault

    def settle(self, rejections: Mapping[int, BaseException | None]) -> None:
        """Run the hooks for an acknowledgement or a rejection of each message."""
        for index, message in enumerate(self.messages):
            if (error := rejections.get(index)) is not None:
                message.fail()
                message.stuff_exception(error)
            with suppress(MiddlewareError):  # The message is stored, so a hook can no longer stop it.
                ordered_broker.emit_before("ack" if error is None else "nack", message)
            ordered_broker.emit_after("ack" if error is None else "nack", message)

    def post_process_message(self, message: dramatiq.MessageProxy) -> None:
        """Do nothing, because `settle` acknowledges the messages once the whole batch is done."""

    def task_done(self) -> None:
        pass

    def _process(self, index: int, work: Callable[[Rejections], Rejections]) -> None:
        if index == len(self.messages):
            try:
                self.rejections = work(self.rejections)
            except BaseException as error:  # A time limit and sys.exit() are not Exceptions.
                self.fault = error
            return

        def call() -> None:
            self._process(index + 1, work)
            if (error := self.fault or self.rejections.get(index)) is not None:
                raise error

        message = self.messages[index]
        pending_call.set(call)
        self.thread.process_message(message)
        if pending_call.get() is call:  # A middleware stopped it before its actor was called.
            pending_call.set(None)
            self.rejections[index] = None if message.was_skipped else BadInput("a middleware rejected it")
            self._process(index + 1, work)


def _message(actor: dramatiq.Actor[..., Any], delivery: Delivery) -> dramatiq.Message[Any]:
    options: dict[str, Any] = {}
    with suppress(ValueError, TypeError, RecursionError):
        options.update(json.loads((delivery.headers or {}).get("options", "{}")))
    text = delivery.body.decode(errors="backslashreplace")
    return dramatiq.Message(actor.queue_name, actor.actor_name, (text,), {}, options, _uuid(delivery))


def _uuid(delivery: Delivery) -> str:
    """Middleware expects an id to be a UUID, as Dramatiq's are. A sender's id may be any text, or missing."""
    if not delivery.message_id:
        return str(uuid.uuid4())
    with suppress(ValueError):
        uuid.UUID(delivery.message_id)
        return delivery.message_id
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{delivery.routing_key} {delivery.message_id}"))
