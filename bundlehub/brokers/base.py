"""What our brokers offer beyond Dramatiq's interface."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import dramatiq
from dramatiq.errors import DecodeError

from .exchange import Exchange


class RoutedActor(dramatiq.Actor[..., Any]):
    """An actor whose queue stands behind the exchange, and so gets none of Dramatiq's queues or consumers."""

    def publish(self, message: dramatiq.Message[Any], delay: int | None) -> None:
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class QueueState:
    queue: str
    depth: int
    consumers: int


class HubBroker(dramatiq.Broker):
    """A rejected message is dropped, because our middleware has stored it among the failures by then."""

    #: Whether a command may do its own work when no worker is running.
    self_service = False

    def queue_states(self, names: Iterable[str]) -> list[QueueState]:
        """How many messages wait in each queue, and how many consumers it has."""
        raise NotImplementedError

    def exchange(self, name: str, unrouted: str) -> Exchange:
        raise NotImplementedError

    def declare_actor(self, actor: dramatiq.Actor[..., Any]) -> None:
        if not isinstance(actor, RoutedActor):
            return super().declare_actor(actor)
        self.emit_before("declare_actor", actor)
        self.actors[actor.actor_name] = actor
        return self.emit_after("declare_actor", actor)

    def enqueue(self, message: dramatiq.Message[Any], *, delay: int | None = None) -> dramatiq.Message[Any]:
        actor = self.actors.get(message.actor_name)
        if not isinstance(actor, RoutedActor):
            return self.enqueue_envelope(message, delay)
        self.emit_before("enqueue", message, delay)
        actor.publish(message, delay)
        self.emit_after("enqueue", message, delay)
        return message

    def enqueue_envelope(self, message: dramatiq.Message[Any], delay: int | None) -> dramatiq.Message[Any]:
        raise NotImplementedError


class Delivery(dramatiq.MessageProxy):
    """A message, tied to the consumer that delivered it so that a late acknowledgement hits no other."""

    def __init__(self, consumer: Any, tag: int, queue: str, body: bytes, redelivered: bool) -> None:
        self.consumer, self.tag, self.redelivered = consumer, tag, redelivered
        self.unreadable: bytes | None = None
        try:
            message = dramatiq.Message.decode(body)
            texts = (message.actor_name, message.message_id)
            if not (isinstance(message.options, dict) and all(isinstance(text, str) for text in texts)):
                raise DecodeError("not an envelope", body, None)
        except DecodeError:
            # No such actor exists, so the worker rejects it, and that sets it aside.
            self.unreadable = body
            message = dramatiq.Message(queue, "(unreadable)", (), {}, {})
        # The worker finds a message's consumer by this name, so it must be the true one.
        super().__init__(message if message.queue_name == queue else message.copy(queue_name=queue))
