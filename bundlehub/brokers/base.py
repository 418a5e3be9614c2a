"""What our brokers offer beyond Dramatiq's interface."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import dramatiq
from dramatiq.errors import DecodeError
from dramatiq.middleware import CurrentMessage

from .exchange import QueueState


class Capabilities:
    """What the rest of bundlehub may ask of a broker, so that it never needs to know which one is in use.

    These defaults are for a host application's own broker, of which we know only Dramatiq's interface.
    """

    #: Whether a command starts a worker in its own process when no other serves the queues.
    runs_local_workers = False
    #: Whether a rejected message is gone for good, so that it must be stored among the failures.
    drops_rejected = False
    #: Whether other installations may use the same queue names, so that ours must be claimed first.
    is_shared = False
    #: While this is set, a shared broker delivers nothing from the queues whose names start with it.
    held_back: str | None = None

    def queue_states(self, names: Iterable[str]) -> list[QueueState]:
        """Return the depth and the consumers of each queue, or nothing if the broker cannot be asked."""
        return []

    def declare_now(self, name: str) -> None:
        """Create a queue now, and not at its first use."""

    def files(self) -> dict[str, Path]:
        """Return the local files that hold the waiting messages, by their names in a backup."""
        return {}

    def check(self) -> str | None:
        """Raise BrokerConnectionError unless the broker answers. Any text is a remark for `doctor`."""
        self.queue_states([])
        return None


class HubBroker(dramatiq.Broker, Capabilities):
    """The base of our own brokers."""

    drops_rejected = True  # We keep no dead letters, because those expire.

    def __init__(self, *, middleware: list[dramatiq.Middleware] | None = None) -> None:
        super().__init__(middleware=middleware)
        if middleware is None:
            self.add_middleware(CurrentMessage())

    def enqueue(self, message: dramatiq.Message[Any], *, delay: int | None = None) -> dramatiq.Message[Any]:
        actor = self.actors.get(message.actor_name)
        if actor and actor.broker is not self:  # A location's actor, whose messages go to the exchange.
            return actor.broker.enqueue(message, delay=delay)
        return self.enqueue_envelope(message, delay)

    def enqueue_envelope(self, message: dramatiq.Message[Any], delay: int | None) -> dramatiq.Message[Any]:
        raise NotImplementedError


class Received(dramatiq.MessageProxy):
    """A received message. It remembers its consumer, since its delivery tag means nothing to another one."""

    def __init__(self, consumer: Any, tag: int, queue: str, body: bytes, redelivered: bool) -> None:
        self.consumer, self.tag, self.redelivered = consumer, tag, redelivered
        self.unreadable: bytes | None = None
        try:
            message = dramatiq.Message.decode(body)
            texts = (message.actor_name, message.message_id)
            if not (isinstance(message.options, dict) and all(isinstance(text, str) for text in texts)):
                raise DecodeError("not an envelope", body, None)
        except DecodeError:
            # No actor has this name, so the worker rejects the message, which stores it among the failures.
            self.unreadable = body
            message = dramatiq.Message(queue, "(unreadable)", (), {}, {})
        # Dramatiq finds a message's consumer by its queue name, so that must be the queue it came from.
        super().__init__(message if message.queue_name == queue else message.copy(queue_name=queue))
