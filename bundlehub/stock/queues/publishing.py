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
from ...errors import BadInput, DatabaseUnavailable, LimitExceeded, SettingsError
from ...models.installation import Installation
from ...models.queues.arrivals import Binding
from ...models.queues.failures import Failure
from ...settings import get_settings
from ..layout import BUILT_IN, Queue
from ..messages.bodies import CHECKED, places_named, to_body
from ..messages.location_names import Places
from .headers import PLACES, REFUSED_BY_ALL, headers_of
from .intake import Intake
from .topology import Topology, recorded_bindings, topology_of

LONGEST_NAME = 255  # AMQP's limit, in bytes.
MOST_PLACES = 500  # For one message. Their names must fit into its headers.


class NotItsType(BadInput):
    """A sender has no mapping for the type of its message."""


def publish(
    routing_key: str,
    body: Mapping[str, Any] | Sequence[Any] | str | bytes,
    *,
    message_id: str | None = None,
    sender: str | None = None,
) -> str:
    """Send one message, and return its id once the broker has it on disk.

    With a type alone as the key, such as `inventory`, each update goes to the location that it names.
    `sender` is one of the settings' `senders`, with whose mapping the body is read.

    To repeat a call that raised without applying the message twice, give both calls one `message_id`.
    """
    if message_id is not None:
        _check_name("message_id", message_id)
    message_id, topology = message_id or uuid.uuid4().hex, topology_of(get_settings())
    delivery = Delivery(routing_key, to_body(body), message_id, headers=headers_of(sender))
    if sender is not None or routing_key in BUILT_IN:
        queues = queues_for(topology, routing_key, sender)
        if queues and not queues[0].is_home_of(routing_key):
            send(topology, _copy_for_each_place(topology, delivery, queues))
            return message_id
    send(topology, [delivery])
    return message_id


def queues_for(topology: Topology, routing_key: str, sender: str | None) -> list[Queue]:
    """Return the queues that a key leads to. A type alone leads to all in which that type is stored.

    Raises NotItsType unless the sender has a mapping for them.
    """
    queues = [queue for queue in takers(topology, routing_key) if queue.is_home_of(routing_key)]
    kin = []
    if not queues:  # If the key's place is yet to be added, its first word still gives the type.
        kind, everything = routing_key.partition(".")[0], _queues(topology, topology.file_state()).routes
        kin = [queue for queue in everything if queue.type == kind]
        if routing_key == kind and kind in BUILT_IN:
            queues = [queue for queue in kin if not queue.builder.handler]
    if sender is not None and not ((queues or kin) and all(sender in each.senders for each in queues or kin)):
        raise NotItsType(f"the settings give the sender {sender!r} no mapping for the type of {routing_key}")
    return queues


def _copy_for_each_place(topology: Topology, delivery: Delivery, queues: list[Queue]) -> list[Delivery]:
    """Each place that the body names gets all of it, and its worker picks out that place's updates."""
    if delivery.body.startswith(CHECKED):
        raise BadInput("a body that `publish --file` made needs the routing key of its own place")
    keys = {queue.place: queue.queue for queue in queues}
    intake = _intake(topology, queues[0].type, topology.file_state())
    places = sorted(places_named(*intake.parse(delivery, stamp_now(), None)))
    if len(places) > MOST_PLACES:
        raise LimitExceeded(
            f"the body names more than {MOST_PLACES} places; split it, or publish it as a file"
        )
    headers = {**(delivery.headers or {}), PLACES: " ".join(places)}
    return [replace(delivery, routing_key=keys[place], headers=headers) for place in places]


@lru_cache(maxsize=8)
def _intake(topology: Topology, kind: str, file_state: object) -> Intake:
    queues = [queue for queue in _queues(topology, file_state).routes if queue.type == kind]
    return Intake(topology, queues[0], Places((queue.place for queue in queues), dict(queues[0].aliases)))


def send(topology: Topology, deliveries: Sequence[Delivery]) -> None:
    if not deliveries:
        return
    for delivery in deliveries:
        topology.reader.check_size(delivery.body)
    keys = dict.fromkeys(delivery.routing_key for delivery in deliveries)
    queues = list({queue.queue: queue for key in keys for queue in takers(topology, key)}.values())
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


def is_shared(failure: Failure) -> bool:
    """Whether the failure stands for all the queues that share its routing key."""
    return REFUSED_BY_ALL in (failure.details.get("headers") or {})


def retry_shared(topology: Topology, failure: Failure) -> None:
    delivery = as_retry(failure)
    assert delivery.headers
    kind = delivery.headers.pop(REFUSED_BY_ALL)
    key, everything = delivery.routing_key, _queues(topology, topology.file_state())
    if not (queues := [queue for queue in everything.takers(key) if queue.type == kind]):
        raise BadInput(f"no queue is bound to {key} any more")
    for queue in queues:
        topology.exchange.put([delivery], queue.queue)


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
