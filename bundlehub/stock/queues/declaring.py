"""Declares an installation's queues and bindings, unless another one owns them. It deletes nothing."""

from collections.abc import Collection
from contextlib import suppress

import dramatiq
from dramatiq.errors import BrokerConnectionError

from ...brokers import capabilities
from ...brokers.exchange import DeclareResult, Taken
from ...clock import now
from ...errors import DatabaseUnavailable
from ...models.installation import Alert, Installation
from ...models.queues.arrivals import Binding
from ...runtime.actor import log
from ..layout import Queue
from .topology import Topology, recorded_bindings

#: Starts the key of the alert that an exchange was deleted.
DELETED = "(deleted) "
DELETED_SECONDS = 24 * 3600


class Declarer:
    """Declares queues and checks who owns them.

    A location queue is owned by its exchange, which a publisher can check without a database. The exchange
    and the namespace are owned by a database. Only queues can have an owner, so the unrouted queue stands for
    the exchange, and the requests queue for the namespace.
    """

    def __init__(self, topology: Topology, broker: dramatiq.Broker) -> None:
        self.topology, self.exchange, self.broker = topology, topology.exchange, capabilities(broker)
        self.requests = f"{topology.settings.namespace}.requests"
        self.missing: set[str] = set()  # The foreign exchanges that could not be bound.
        self.unreported: dict[str, str] = {}

    def refuse_if_taken(self) -> None:
        """Raise Taken if another installation owns any of our names. This claims nothing.

        If a server is down, `declare` finds out later, and the namespace's queues are held back until then.
        """
        self.broker.held_back = f"{self.topology.settings.namespace}."
        with suppress(BrokerConnectionError, DatabaseUnavailable):
            self.check_database()
            self.broker.held_back = None
        with suppress(BrokerConnectionError):
            if taken := self.exchange.find_taken(self.topology.queues):
                raise Taken([f"the queue {queue}" for queue in taken])

    def check_database(self) -> None:
        """Raise Taken if the exchange or the namespace belongs to another database."""
        if names := self._queues_owned_by_database():
            identity = Installation.identity()
            if taken := [queue for queue in names if self.exchange.is_labelled_by_another(queue, identity)]:
                raise Taken([names[queue] for queue in taken])

    def take_over(self) -> None:
        identity = Installation.identity()
        self.find_deleted()
        for queue in self._queues_owned_by_database():
            self.exchange.remove_label(queue)
            self.exchange.label(queue, identity)
        if self.topology.queues:
            self.exchange.take_over(self.topology.queues)

    def find_deleted(self) -> bool:
        """Whether an exchange was deleted since the last check. If so, every queue must be declared again."""
        foreign = {source for queue in self.topology.queues.values() for source, _ in queue.foreign}
        self.missing &= foreign
        if not self.topology.queues:
            return False
        deleted = self.exchange.find_deleted(sorted(foreign - self.missing))
        for name in deleted:
            text = (
                f"the exchange {name} was deleted, and found so at {now():%Y-%m-%d %H:%M:%S} UTC; what was"
                " published to it until it was bound again reached no queue, so have the senders repeat that"
            )
            log.error("%s", text)
            self.unreported[DELETED + name] = text
        return bool(deleted)

    def declare(self, queues: Collection[Queue]) -> DeclareResult:
        """Declare the queues.

        If the database is down, declare them so that no message is lost, and then raise.
        """
        if self.find_deleted():
            queues = self.topology.queues.values()
        try:
            self._claim()
        except DatabaseUnavailable:
            self.exchange.declare(queues)
            raise
        declared = self.exchange.declare(queues)
        self.missing -= {source for queue in queues for source, _ in queue.foreign}
        self.missing |= declared.missing
        left_out = {*declared.taken, *declared.refused}
        ours = (queue for queue in queues if queue.queue not in left_out)
        Binding.remember(recorded_bindings(ours))
        if self.unreported:
            Alert.post(self.unreported, DELETED_SECONDS)
            self.unreported = {}
        return declared

    def _claim(self) -> None:
        if names := self._queues_owned_by_database():
            identity = Installation.identity()
            self.exchange.declare([])
            self.broker.declare_now(self.requests)
            for queue, what in names.items():
                if not self.exchange.label(queue, identity):
                    raise Taken([what])
            self.broker.held_back = None

    def _queues_owned_by_database(self) -> dict[str, str]:
        """Return the queues that our database must own, each with a description of what it stands for."""
        settings, names = self.topology.settings, {}
        if self.exchange.is_shared and self.topology.queues:
            names[self.exchange.unrouted] = f"the exchange {self.exchange.name}"
        if self.broker.is_shared:
            names[self.requests] = f"the namespace {settings.namespace} (the queue {self.requests})"
        return names


def cannot_bind(exchange: str) -> str:
    return f"the exchange {exchange} does not exist or may not be read, so nothing comes from it; see to that"
