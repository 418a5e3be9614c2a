"""Shows ordered messages to the host's middleware and instruments, as if its broker had carried them."""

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

#: What the work on a batch did not take, by index: the error, or None for a message that was skipped.
Rejections = dict[int, BaseException | None]

OBSERVED_BATCH = 50  # Each observed message takes five frames of Python's stack.

_HOOKS = [f"{when}_{what}" for when in ("before", "after") for what in ("process_message", "ack", "nack")]


def is_observed() -> bool:
    """Whether anybody would notice single messages. By default nobody does, and none need be built."""
    return hasattr(WorkerThread.process_message, "__wrapped__") or any(
        getattr(type(each), hook) is not getattr(dramatiq.Middleware, hook)
        for each in ordered_broker.middleware
        if not isinstance(each, standard.CurrentMessage)
        for hook in _HOOKS
    )


class _Proxy(dramatiq.MessageProxy):
    """Tells a message that a middleware skipped from one that it failed, or at which it raised an error."""

    raised = False

    def stuff_exception(self, exception: BaseException) -> None:
        self.raised = True
        super().stuff_exception(exception)

    @property
    def was_skipped(self) -> bool:
        return not (self.failed or self.raised)


class Observation:
    """One try of some deliveries, passed through the method with which Dramatiq processes any message.

    That method holds both the hooks before a message and those after it. For all of a batch to be stored
    between the two, each message's actor therefore processes the next, and the last does the work.
    """

    def __init__(self, actor: dramatiq.Actor[..., Any], deliveries: Sequence[Delivery]) -> None:
        self.actor = actor
        self.messages = [_Proxy(_message(actor, delivery)) for delivery in deliveries]
        self.rejections: Rejections = {}
        self.fault: BaseException | None = None
        stand_in: Any = self  # For the consumer and the work queue, which have nothing to do here.
        consumers = {actor.queue_name: stand_in}
        self.thread = WorkerThread(
            broker=ordered_broker, consumers=consumers, work_queue=stand_in, worker_timeout=0
        )

    def run(self, work: Callable[[Rejections], Rejections]) -> Rejections:
        """`work` gets what middleware has held back, and adds to it. Its fault is raised after the hooks."""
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
        for index, message in enumerate(self.messages):
            if (error := rejections.get(index)) is not None:
                message.fail()
                message.stuff_exception(error)
            with suppress(MiddlewareError):  # It is stored by now, so there is nothing left to prevent.
                ordered_broker.emit_before("ack" if error is None else "nack", message)
            ordered_broker.emit_after("ack" if error is None else "nack", message)

    def post_process_message(self, message: dramatiq.MessageProxy) -> None:
        """`settle` does this, once the whole batch is dealt with."""

    def task_done(self) -> None:
        pass

    def _process(self, index: int, work: Callable[[Rejections], Rejections]) -> None:
        if index == len(self.messages):
            try:
                self.rejections = work(self.rejections)
            except BaseException as error:  # A time limit, or sys.exit(), is no Exception.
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
    """Middleware counts on ids being UUIDs, as Dramatiq's are. An ERP's may be any text, or none."""
    if not delivery.message_id:
        return str(uuid.uuid4())
    with suppress(ValueError):
        uuid.UUID(delivery.message_id)
        return delivery.message_id
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{delivery.routing_key} {delivery.message_id}"))
