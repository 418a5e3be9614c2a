"""The interface of a topic exchange for plain bodies, and of ordered reading from its queues.

When the broker fails, every method raises Dramatiq's BrokerConnectionError.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dramatiq.errors import ConnectionFailed
from msgspec import Struct

from ..errors import SettingsError
from .topics import Route, unrouted_queue

#: AMQP's `app_id` is kept among a delivery's headers under this name, so that it survives being sent again.
APP_ID = "app-id"


class Delivery(Struct, gc=False):
    """One message on the exchange. A worker holds tens of thousands, so they skip the garbage collector."""

    routing_key: str
    body: bytes
    message_id: str | None = None
    stamp: int | None = None  # The stamp of its first arrival, if it is being retried.
    redelivered: bool = False
    headers: dict[str, str] | None = None  # Only our own headers, which travel as x-bundlehub-NAME.
    timestamp: int | None = None  # AMQP's timestamp as the publisher set it, normally in Unix seconds.
    returns: int = 0  # How often it was returned to a quorum queue, which drops it at some count.


@dataclass(frozen=True, slots=True)
class QueueState:
    queue: str
    depth: int
    consumers: int


class DeclareResult(NamedTuple):
    taken: list[str]  # The queues that belong to another exchange, and were left alone.
    missing: set[str]  # The foreign exchanges that do not exist, or that we may not read.
    refused: dict[str, str]  # The queues that are past a limit of the broker, each with its reason.


class Refused(ConnectionFailed):
    """The broker answers, but will not do this until an operator changes a limit or a permission."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"RabbitMQ refuses: {reason}; see to its limits and the account's permissions")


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
    """Reads one queue. Of a queue's receivers only the first gets messages, until it closes."""

    prefetch: int
    alive = True
    obstacle: str | None = None  # Why it gets no messages, if an operator must act on that.

    @abstractmethod
    def peek(self, limit: int) -> list[Delivery]:
        """The oldest deliveries that are here and not yet acknowledged."""

    @abstractmethod
    def ack(self, count: int) -> None:
        """Acknowledge the oldest deliveries."""

    @abstractmethod
    def probe(self) -> tuple[int, int]:
        """Check that it is still connected, and raise if it is not.

        Return how many messages wait on the broker, and how many other receivers may be waiting for the
        queue.
        """

    def fetch_beyond_prefetch(self, count: int) -> None:
        """Fetch messages beyond the prefetch limit until `count` are here, if the broker allows that."""
        return

    def check(self) -> None:
        """Close the receiver soon if the broker has dropped it without notice."""
        return

    @abstractmethod
    def close(self) -> None:
        """Return the unacknowledged deliveries to the queue, in their order."""


class Exchange(ABC):
    """A message that no queue claims goes to the queue `unrouted`, even if a wildcard binding copies it."""

    #: Whether other programs can use it too. Only then do queues have owners, and broadcasts listeners.
    is_shared = False

    def __init__(self, name: str) -> None:
        self.name, self.unrouted = name, unrouted_queue(name)

    @abstractmethod
    def queue_states(self, names: Iterable[str]) -> list[QueueState]: ...

    @abstractmethod
    def declare(self, routes: Iterable[Route]) -> DeclareResult:
        """Create the exchange, these queues and their bindings. The queues then belong to this exchange."""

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
        """Return the exchanges, ours or foreign, that were deleted since the last check."""
        return []

    def find_taken(self, queues: Collection[str]) -> list[str]:
        """Return those of the location queues that belong to another exchange. This claims nothing."""
        return []

    def take_over(self, queues: Collection[str]) -> None:
        """Make the location queues belong to this exchange, whoever had them."""
        return

    # A database owns a few queues, each of which stands for a name such as the exchange's, by labelling them.

    def is_labelled_by_another(self, queue: str, database: str) -> bool:
        return False

    def label(self, queue: str, database: str) -> bool:
        """Label the queue for as long as it exists. Return False if it has another database's label."""
        return True

    def remove_label(self, queue: str) -> None:
        return
