"""Keeps the messages whose routing key has no queue, and hands them over once it has."""

import re
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from ...brokers.exchange import Delivery
from ...clock import stamp_now
from ...errors import BadInput, Lasting
from ...models.queues.unrouted import Kept, Redirect
from ...runtime.ordered.consumer import NUDGE
from ...settings import get_settings
from ..layout import BUILT_IN, Queue
from .intake import Intake
from .topology import Topology, topology_of


def keep(
    deliveries: Mapping[int, Delivery], stamps: Sequence[int], committed: int, adapted: object
) -> dict[int, str]:
    Kept.keep((each, stamps[i]) for i, each in deliveries.items() if stamps[i] > committed)
    return {}


def hand_over_kept(topology: Topology, opening: Iterable[str] = ()) -> None:
    """Assign each kept message to its key's queues. Wake their consumers and those that are `opening`."""
    nudged, keys = set(opening), [kept["routing_key"] for kept in Kept.summary()]
    redirects = Redirect.all() if keys else {}
    for key in keys:
        if not _homes(topology, key) and key in redirects:
            Kept.rekey(key, redirects[key])
            key = redirects[key]
        if homes := _homes(topology, key):
            Kept.assign(key, homes)
            nudged.update(homes)
    for name in nudged.intersection(Kept.awaited_queues()):
        topology.exchange.put([Delivery(NUDGE, b"", uuid.uuid4().hex)], name)


def move_kept(routing_key: str, new_key: str) -> int:
    """Deliver what was kept for a misspelt key as if it had come with the right one. Returns how many."""
    topology = topology_of(get_settings())
    if not (homes := _homes(topology, new_key)):
        raise BadInput(f"{new_key} has no queue either; `bundlehub queues` lists the keys")
    targets = [topology.queues[name] for name in homes]
    _check_type(topology, routing_key, targets)
    topology.exchange.declare(targets)
    moved = Kept.rekey(routing_key, new_key)
    hand_over_kept(topology)
    return moved


def keys_to_move_to(topology: Topology, routing_key: str) -> list[str]:
    """The queues of the type that the key names, or all of them if it names none."""
    named = _types_named(topology, routing_key)
    return sorted(name for name, queue in topology.queues.items() if not named or queue.type in named)


def _check_type(topology: Topology, routing_key: str, targets: Sequence[Queue]) -> None:
    """Refuse to move messages to queues of another type.

    Inventory and pricing set aside what they cannot read. But a catalog or a handler takes any field, so a
    count would be gone without an error.
    """
    named, types = _types_named(topology, routing_key), {queue.type for queue in targets}
    if not named and any(queue.type == "catalog" or queue.builder.handler for queue in targets):
        named = _types_that_read(topology, routing_key)
    if named and named.isdisjoint(types):
        raise BadInput(
            f"{routing_key} holds {min(named)} messages, and {targets[0].queue} is a queue for"
            f" {targets[0].type}; move them to a queue for {min(named)}"
        )


def _types_named(topology: Topology, routing_key: str) -> set[str]:
    words = re.split(r"[./: ]", routing_key.lower())
    types = {*BUILT_IN, *(queue.type for queue in topology.queues.values())}
    return {each for each in types if each.lower() in words}


def _types_that_read(topology: Topology, routing_key: str) -> set[str]:
    """Inventory or pricing, if it would accept one of the kept messages."""
    strict = {
        queue.type: Intake(topology, queue)
        for queue in topology.queues.values()
        if queue.type in ("inventory", "pricing") and not queue.builder.handler
    }
    for kept in Kept.show(routing_key):
        delivery = Delivery(routing_key, kept["body"].encode(), str(kept["id"]))
        for kind, intake in strict.items():
            with suppress(Lasting):
                if intake.read(delivery, stamp_now()).updates:
                    return {kind}
    return set()


def _homes(topology: Topology, routing_key: str) -> list[str]:
    return [name for name, queue in topology.queues.items() if queue.is_home_of(routing_key)]
