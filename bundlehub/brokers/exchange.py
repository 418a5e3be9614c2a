"""A topic exchange for plain bodies, and ordered consumption of the queues behind it.

A fault of the broker raises Dramatiq's BrokerConnectionError.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from .topics import Route, unrouted_queue


@dataclass(slots=True)
class Delivery:
    routing_key: str
    body: bytes
    message_id: str | None = None
    stamp: int | None = None  # Its first arrival, if it is being sent to its queue again.
    redelivered: bool = False
    headers: dict[str, str] | None = None  # Only our own, which go as x-bundlehub-NAME.
    timestamp: int | None = None  # AMQP's property, as the publisher set it. It should be in Unix seconds.


@dataclass(frozen=True, slots=True)
class QueueState:
    queue: str
    depth: int
    consumers: int


class Subscription(ABC):
    """A place in the line of a queue's consumers. The first gets every message, until it leaves."""

    prefetch: int
    alive = True

    @abstractmethod
    def peek(self, limit: int) -> list[Delivery]:
        """The oldest deliveries that are here and not yet acknowledged."""

    @abstractmethod
    def ack(self, count: int) -> None:
        """Acknowledge the oldest deliveries."""

    @abstractmethod
    def probe(self) -> tuple[int, int]:
        """Prove that it is still open. Returns how many messages are yet to come, and how many rivals."""

    @abstractmethod
    def close(self) -> None:
        """Give back what is not acknowledged, in its order."""


class Exchange(ABC):
    """A delivery that no queue claims goes to the queue `unrouted`, whoever else listens in on it."""

    def __init__(self, name: str) -> None:
        self.name, self.unrouted = name, unrouted_queue(name)

    @abstractmethod
    def queue_states(self, names: Iterable[str]) -> list[QueueState]: ...

    @abstractmethod
    def declare(self, routes: Iterable[Route]) -> dict[str, str]:
        """Make the exchange and these queues exist. Returns the reason for each queue that cannot serve."""

    @abstractmethod
    def unbind(self, queue: str, binding: str) -> None: ...

    @abstractmethod
    def delete(self, queue: str) -> None:
        """Delete a queue, with its bindings and its deliveries."""

    @abstractmethod
    def publish(self, deliveries: Sequence[Delivery], routes: Sequence[Route]) -> None:
        """Return once the deliveries are on disk. `routes` are the queues that should exist to take them."""

    @abstractmethod
    def put(self, delivery: Delivery, route: Route) -> None:
        """Store a delivery in this queue alone."""

    @abstractmethod
    def open(self, queue: str, prefetch: int, wake: Callable[[], None]) -> Subscription:
        """`wake` is called, from another thread, when the subscription has deliveries."""

    @abstractmethod
    def close(self) -> None:
        """End every subscription."""
