"""A topic exchange for plain bodies, and ordered consumption of the queues behind it.

A fault of the broker raises Dramatiq's BrokerConnectionError.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from .topics import Route


@dataclass(slots=True)
class Letter:
    """`stamp` is the first arrival of a letter that is being sent to its queue again."""

    routing_key: str
    body: bytes
    message_id: str | None = None
    stamp: int | None = None
    redelivered: bool = False


class Feed(ABC):
    """A place in the line of a queue's consumers. The first gets every letter, until its feed ends."""

    prefetch: int
    alive = True

    @abstractmethod
    def peek(self, limit: int) -> list[Letter]:
        """The oldest letters that are here and not yet acknowledged."""

    @abstractmethod
    def ack(self, count: int) -> None:
        """Acknowledge the oldest letters."""

    @abstractmethod
    def probe(self) -> tuple[int, int]:
        """Prove that the feed still stands. Returns how many letters are yet to come, and how many rivals."""

    @abstractmethod
    def close(self) -> None:
        """Give back what is not acknowledged, in its order."""


class Exchange(ABC):
    """A letter that no queue claims goes to the queue `unrouted`, whoever else listens in on it."""

    def __init__(self, name: str, unrouted: str) -> None:
        self.name, self.unrouted = name, unrouted

    @abstractmethod
    def declare(self, routes: Iterable[Route]) -> dict[str, str]:
        """Make the exchange and these queues exist. Returns the reason for each queue that cannot serve."""

    @abstractmethod
    def unbind(self, queue: str, binding: str) -> None: ...

    @abstractmethod
    def delete(self, queue: str) -> None:
        """Delete a queue, with its bindings and its letters."""

    @abstractmethod
    def publish(self, letters: Sequence[Letter], routes: Sequence[Route]) -> None:
        """Return once the letters are on disk. `routes` are the queues that should exist to take them."""

    @abstractmethod
    def put(self, letter: Letter, route: Route) -> None:
        """Store a letter in this queue alone."""

    @abstractmethod
    def open(self, queue: str, prefetch: int, wake: Callable[[], None]) -> Feed:
        """`wake` is called, from another thread, when the feed has letters."""

    @abstractmethod
    def close(self) -> None:
        """End every feed."""
