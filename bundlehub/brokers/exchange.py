"""A topic exchange for plain bodies, and ordered consumption of the queues behind it.

A fault of the broker raises Dramatiq's BrokerConnectionError.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct

from ..errors import SettingsError
from .topics import Route, unrouted_queue


class Delivery(Struct, gc=False):
    """A worker holds tens of thousands, which the garbage collector need not visit."""

    routing_key: str
    body: bytes
    message_id: str | None = None
    stamp: int | None = None  # Its first arrival, if it is being sent to its queue again.
    redelivered: bool = False
    headers: dict[str, str] | None = None  # Only our own, which go as x-bundlehub-NAME.
    timestamp: int | None = None  # AMQP's property, as the publisher set it. It should be in Unix seconds.
    returns: int = 0  # How often a quorum queue, which gives up at some count, has had it back.


@dataclass(frozen=True, slots=True)
class QueueState:
    queue: str
    depth: int
    consumers: int


class DeclareResult(NamedTuple):
    taken: list[str]  # The queues that belong to another exchange, and were left alone.
    missing: set[str]  # The foreign exchanges that do not exist, or that we may not read.


class Taken(SettingsError):
    """Another installation on the virtual host uses these names."""

    def __init__(self, things: Sequence[str]) -> None:
        more = f" and {len(things) - 5} more" if things[5:] else ""
        super().__init__(
            "another installation on this virtual host, with another database or exchange, owns"
            f" {', '.join(things[:5])}{more}. To keep apart, give this one a virtual host of its own, or its"
            " own `namespace`, `exchange` and `queue` names. To replace the other, as after moving or"
            " upgrading the database, stop it and run: bundlehub queues --take-over"
        )


class Receiver(ABC):
    """A place in the line of a queue's consumers. The first gets every message, until it leaves."""

    prefetch: int
    alive = True
    obstacle: str | None = None  # Why it gets nothing, if a person must see to that.

    @abstractmethod
    def peek(self, limit: int) -> list[Delivery]:
        """The oldest deliveries that are here and not yet acknowledged."""

    @abstractmethod
    def ack(self, count: int) -> None:
        """Acknowledge the oldest deliveries."""

    @abstractmethod
    def probe(self) -> tuple[int, int]:
        """Prove that it still stands. Returns how many deliveries are yet to come, and possible rivals."""

    def fetch_beyond_prefetch(self, count: int) -> None:
        """Take deliveries beyond the prefetch, if that can be done, until so many are here."""
        return

    def check(self) -> None:
        """End it soon, if the broker has forgotten it without a word."""
        return

    @abstractmethod
    def close(self) -> None:
        """Give back what is not acknowledged, in its order."""


class Exchange(ABC):
    """A delivery that no queue claims goes to the queue `unrouted`, whoever else listens in on it."""

    #: Whether other programs can use it too. Only then do queues have owners, and broadcasts listeners.
    is_shared = False

    def __init__(self, name: str) -> None:
        self.name, self.unrouted = name, unrouted_queue(name)

    @abstractmethod
    def queue_states(self, names: Iterable[str]) -> list[QueueState]: ...

    @abstractmethod
    def declare(self, routes: Iterable[Route]) -> DeclareResult:
        """Make the exchange, these queues and their bindings exist. A queue then belongs to the exchange."""

    @abstractmethod
    def unbind(self, queue: str, binding: str, foreign: str | None = None) -> None: ...

    @abstractmethod
    def delete(self, queue: str) -> None:
        """Delete a queue, with its bindings and its deliveries."""

    @abstractmethod
    def publish(self, deliveries: Sequence[Delivery], routes: Sequence[Route]) -> None:
        """Return once the deliveries are on disk. `routes` are the queues that should exist to take them."""

    @abstractmethod
    def put(self, deliveries: Sequence[Delivery], queue: str) -> None:
        """Store deliveries in this queue alone."""

    @abstractmethod
    def open(self, queue: str, prefetch: int, wake: Callable[[], None]) -> Receiver:
        """`wake` is called, from another thread, when the receiver has deliveries."""

    @abstractmethod
    def close(self) -> None:
        """End every receiver."""

    # The remaining methods do nothing unless the exchange `is_shared`.

    def broadcast(self, deliveries: Sequence[Delivery]) -> None:
        """Publish to the topic exchange NAME.events, whether or not anybody listens."""
        return

    def find_deleted(self, foreign: Sequence[str]) -> list[str]:
        """Which of this exchange and the foreign ones were deleted, and so unbound, since anybody asked."""
        return []

    def find_taken(self, queues: Collection[str], owner: str) -> list[str]:
        """Those of the queues that have another owner. It changes nothing."""
        return []

    def claim(self, queue: str, owner: str) -> bool:
        """Own a queue for as long as it exists. False if it is another's."""
        return True

    def release(self, queue: str) -> None:
        """Leave the queue without an owner, whoever that was."""
        return
