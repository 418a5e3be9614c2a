"""What our brokers offer beyond Dramatiq's interface."""

from collections.abc import Iterable
from typing import Any

import dramatiq
from dramatiq.errors import DecodeError
from dramatiq.middleware import CurrentMessage

from .exchange import QueueState


class HubBroker(dramatiq.Broker):
    embedded = False
    #: While this is set, a broker on a server delivers nothing from the queues whose names start with it.
    held_back: str | None = None

    def __init__(self, *, middleware: list[dramatiq.Middleware] | None = None) -> None:
        super().__init__(middleware=middleware)
        if middleware is None:
            self.add_middleware(CurrentMessage())

    def queue_states(self, names: Iterable[str]) -> list[QueueState]:
        raise NotImplementedError

    def declare_now(self, name: str) -> None:
        """Make a queue exist on the server, if there is one."""

    def enqueue(self, message: dramatiq.Message[Any], *, delay: int | None = None) -> dramatiq.Message[Any]:
        actor = self.actors.get(message.actor_name)
        if actor and actor.broker is not self:  # A location's actor, whose messages go to the exchange.
            return actor.broker.enqueue(message, delay=delay)
        return self.enqueue_envelope(message, delay)

    def enqueue_envelope(self, message: dramatiq.Message[Any], delay: int | None) -> dramatiq.Message[Any]:
        raise NotImplementedError


class Received(dramatiq.MessageProxy):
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
