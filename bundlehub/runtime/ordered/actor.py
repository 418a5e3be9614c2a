"""Actors whose messages are plain bodies on the exchange, and their link to the host application's broker."""

import json
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import dramatiq
from dramatiq import middleware as standard
from dramatiq.middleware import MiddlewareError

from ...brokers.exchange import Delivery
from ...errors import BadInput, BundlehubError
from ..app import app
from ..middleware import Safekeeping
from ..retry import OPTIONS

# Ordered messages skip this middleware. It either sends another message, which would break the order, or does
# something that the engine does itself.
_LEFT_OUT = (*standard.default_middleware, Safekeeping)
_UNSUPPORTED = {*OPTIONS, "pipe_target", "on_success", "on_failure", "max_age"}

#: The work that the next call of an actor must do. It is set only while we pass a message through Dramatiq's
#: middleware, and never for a user's own call.
pending_call: ContextVar[Callable[[], None] | None] = ContextVar("pending_call", default=None)


class OrderedActor(dramatiq.Actor[..., Any]):
    """An actor whose messages are plain bodies on the exchange, whichever broker the host has."""

    def __init__(self, fn: Callable[..., Any], actor_name: str, queue_name: str) -> None:
        names: dict[str, Any] = {"actor_name": actor_name, "queue_name": queue_name}
        super().__init__(fn, broker=ordered_broker, priority=0, options={"throws": BundlehubError}, **names)

    def publish(self, delivery: Delivery) -> None:
        raise NotImplementedError

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if call := pending_call.get():
            pending_call.set(None)
            return call()
        return self.fn(*args, **kwargs)


class _OrderedBroker(dramatiq.Broker):
    """The host's broker as ordered actors see it: the same actors and middleware, but none of its queues."""

    def __init__(self) -> None:
        """Do not call Broker's constructor, which would set up a second list of middleware."""

    def __getattr__(self, name: str) -> Any:
        return getattr(app.broker, name)

    @property
    def middleware(self) -> list[dramatiq.Middleware]:  # type: ignore[override]
        return [each for each in app.broker.middleware if not isinstance(each, _LEFT_OUT)]

    def declare_queue(self, queue_name: str) -> None:
        """Do nothing, because the host's workers would consume any queue declared on its broker."""

    def enqueue(self, message: dramatiq.Message[Any], *, delay: int | None = None) -> dramatiq.Message[Any]:
        actor = self.actors.get(message.actor_name)
        if not isinstance(actor, OrderedActor):
            return app.broker.enqueue(message, delay=delay)
        if delay or message.options.keys() & _UNSUPPORTED:
            problem = "takes plain bodies in order, so no delay, pipeline, callback or retry option"
            raise BadInput(f"{actor.actor_name} {problem}")
        self.emit_before("enqueue", message, delay)
        # Middleware passes things to the worker in the options, such as the context of a trace.
        headers = {"options": json.dumps(message.options, default=str)} if message.options else None
        body = message.args[0].encode(errors="surrogateescape")
        actor.publish(Delivery(actor.queue_name, body, message.message_id, headers=headers))
        self.emit_after("enqueue", message, delay)
        return message


ordered_broker = _OrderedBroker()


class KeepOffHostQueues(dramatiq.Middleware):
    """Refuses to enqueue an ordered actor's message on the host's broker, where nobody would consume it."""

    def __init__(self) -> None:
        # The host's queues may be on another server, and so may have the same names as ours.
        self.hosts_queues: set[str] = set()

    def before_declare_actor(self, broker: dramatiq.Broker, actor: dramatiq.Actor[..., Any]) -> None:
        if not isinstance(actor, OrderedActor):
            self.hosts_queues.add(actor.queue_name)

    def before_declare_queue(self, broker: dramatiq.Broker, queue_name: str) -> None:
        """Enqueueing declares the queue first, which alone would make a running worker consume it."""
        for actor in () if queue_name in self.hosts_queues else broker.actors.values():
            if actor.queue_name == queue_name:
                _refuse_if_ordered(actor)

    def before_enqueue(self, broker: dramatiq.Broker, message: Any, delay: int) -> None:
        if broker is not ordered_broker:
            _refuse_if_ordered(broker.actors.get(message.actor_name))


def _refuse_if_ordered(actor: object) -> None:
    if isinstance(actor, OrderedActor):
        raise MiddlewareError(f"{actor.actor_name} is not on this broker; call its send()")
