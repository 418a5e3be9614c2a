"""Tells Dramatiq's middleware about location messages, as a worker thread would."""

import uuid
from collections.abc import Callable, Container, Sequence
from functools import cache
from typing import Any

import dramatiq
from dramatiq import middleware as stock
from dramatiq.middleware import SkipMessage

from ...brokers.exchange import Letter
from ...stock.layout import Queue
from ..base import log
from ..middleware.guard import Guard
from ..wiring import broker

# These act on envelopes' options, or retry by sending again, which would break the order.
_NOT_FOR_US = (stock.AgeLimit, stock.Callbacks, stock.Pipelines, stock.Retries, Guard)
# These watch over a thread while it runs a user's code.
_FOR_HANDLERS = (stock.TimeLimit, stock.ShutdownNotifications, stock.CurrentMessage)
_HOOKS = [f"{when}_{what}" for when in ("before", "after") for what in ("process_message", "ack", "nack")]


class Hooks:
    """The hooks for one batch. With no middleware listening, as by default, it builds no message."""

    def __init__(self, queue: Queue, letters: Sequence[Letter], ids: Sequence[str] = ()) -> None:
        self.listeners = _listeners(tuple(broker.middleware), bool(queue.builder.handler))
        self.messages: list[dramatiq.MessageProxy] = []
        self.skipped: set[int] = set()
        if any(self.listeners.values()):
            batch = uuid.uuid4().hex
            for i, letter in enumerate(letters):
                # Middleware keys its books by id, and a batch may hold one message twice.
                message_id = ids[i] if ids else f"{batch}-{i}"
                message: Any = dramatiq.Message(queue.queue, queue.actor, (letter.body,), {}, {}, message_id)
                self.messages.append(dramatiq.MessageProxy(message))

    def start(self) -> dict[int, str | None]:
        """Returns the indexes that a middleware skipped, each with a reason if it failed them too."""
        held: dict[int, str | None] = {}
        for i, message in enumerate(self.messages):
            try:
                self._emit("before_process_message", message)
            except SkipMessage:
                self.skipped.add(i)
            if message.failed or i in self.skipped:
                held[i] = "a middleware rejected it" if message.failed else None
        return held

    def finish(self, error_of: Callable[[int], BaseException | None]) -> None:
        for i, message in reversed(list(enumerate(self.messages))):
            if i in self.skipped:
                self._emit("after_skip_message", message)
            else:
                self._emit("after_process_message", message, result=None, exception=error_of(i))

    def settle(self, refused: Container[int]) -> None:
        for i, message in enumerate(self.messages):
            if i in refused:
                message.fail()
            for hook in ("before_nack", "after_nack") if i in refused else ("before_ack", "after_ack"):
                self._emit(hook, message)

    def _emit(self, hook: str, message: dramatiq.MessageProxy, **outcome: Any) -> None:
        for listener in self.listeners[hook]:
            try:
                listener(broker, message, **outcome)
            except Exception as error:
                if isinstance(error, SkipMessage) and hook == "before_process_message":
                    raise
                log.exception("%s: a middleware failed in %s", message.queue_name, hook)


@cache
def _listeners(middleware: tuple[dramatiq.Middleware, ...], handler: bool) -> dict[str, list[Any]]:
    left_out = _NOT_FOR_US if handler else (*_NOT_FOR_US, *_FOR_HANDLERS)
    listening = [each for each in middleware if not isinstance(each, left_out)]
    return {
        hook: [
            getattr(each, hook)
            for each in (listening if hook.startswith("before") else reversed(listening))
            if getattr(type(each), hook) is not getattr(dramatiq.Middleware, hook)
        ]
        for hook in (*_HOOKS, "after_skip_message")
    }
