"""Sends messages to the exchange. It needs no Dramatiq broker, and touches none."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from ...brokers.exchange import Delivery, Taken
from ...brokers.topics import RouteIndex, has_wildcard
from ...clock import stamp_now
from ...errors import BadInput, DatabaseUnavailable, SettingsError
from ...models.installation import Installation
from ...models.queues.arrivals import Binding
from ...models.queues.failures import Failure
from ...settings import get_settings
from ..layout import Queue
from ..messages.bodies import to_body
from .topology import Topology, recorded_bindings, topology_of

LONGEST_NAME = 255  # AMQP's limit, in bytes.


def publish(
    routing_key: str, body: Mapping[str, Any] | Sequence[Any] | str | bytes, *, message_id: str | None = None
) -> str:
    """Send one message, and return its id once the broker has it on disk.

    To repeat a call that raised without applying the message twice, give both calls one `message_id`.
    """
    if message_id is not None:
        _check_name("message_id", message_id)
    message_id = message_id or uuid.uuid4().hex
    send(topology_of(get_settings()), [Delivery(routing_key, to_body(body), message_id)])
    return message_id


def send(topology: Topology, deliveries: Sequence[Delivery]) -> None:
    """Publish deliveries that all have the same routing key."""
    for delivery in deliveries:
        topology.reader.check_size(delivery.body)
    queues = takers(topology, deliveries[0].routing_key)
    _refuse_if_taken(topology)
    # Publishing binds these queues. We record the bindings, or nobody could remove them once they leave the
    # settings.
    if bound := [queue for queue in queues if queue.bindings[1:] or queue.foreign]:
        _remember(topology, frozenset(recorded_bindings(bound)))
    # An update without `at` gets this time, however long it waits in the queue.
    sent = {"sent": str(stamp_now())}
    topology.exchange.publish(
        [replace(each, headers={**sent, **(each.headers or {})}) for each in deliveries], queues
    )


def as_retry(failure: Failure) -> Delivery:
    """Rebuild a failure's delivery, with its id and first stamp, so that a repeat does no harm."""
    delivery = Delivery(body=bytes(failure.body), **failure.details)
    return replace(delivery, headers={**(delivery.headers or {}), "retried": "1"})


def takers(topology: Topology, routing_key: str) -> list[Queue]:
    """The queues that get a message with this key."""
    _check_name("routing key", routing_key)
    if has_wildcard(routing_key):
        raise BadInput(f"the routing key {routing_key!r} has a wildcard, which only a binding may have")
    return _takers(topology, routing_key, topology.file_state())


@lru_cache(maxsize=4096)
def _takers(topology: Topology, routing_key: str, file_state: object) -> list[Queue]:
    return _queues(topology, file_state).takers(routing_key)


@lru_cache(maxsize=1)
def _queues(topology: Topology, file_state: object) -> RouteIndex[Queue]:
    """Read the current settings file.

    With a stale layout, publishing would restore bindings that were pruned.
    """
    try:
        return RouteIndex(topology.read_again()[0].values())
    except SettingsError:
        return RouteIndex(topology.queues.values())


@lru_cache(maxsize=1)
def _refuse_if_taken(topology: Topology) -> None:
    """Raise Taken if our database does not own the exchange. A publisher without a database skips this."""
    settings, exchange = topology.settings, topology.exchange
    if not (exchange.is_shared and settings.database_url):
        return
    try:
        identity = Installation.identity()
    except (DatabaseUnavailable, SettingsError):
        return
    if exchange.is_labelled_by_another(exchange.unrouted, identity):
        raise Taken([f"the exchange {exchange.name}"])


@lru_cache(maxsize=4096)
def _remember(topology: Topology, bindings: frozenset[tuple[str, str]]) -> None:
    with suppress(DatabaseUnavailable):
        Binding.remember(bindings)


def _check_name(what: str, name: str) -> None:
    if not (isinstance(name, str) and name.isprintable() and 0 < len(name.encode()) <= LONGEST_NAME):
        raise BadInput(f"the {what} must be 1 to {LONGEST_NAME} bytes of printable text")
