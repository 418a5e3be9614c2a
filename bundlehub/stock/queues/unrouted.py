"""Keeps the messages whose routing key has no queue, and hands them over once it has."""

import uuid
from collections.abc import Iterable, Mapping, Sequence

from ...brokers.exchange import Delivery
from ...errors import BadInput
from ...models.queues.unrouted import Kept, Redirect
from ...runtime.ordered.consumer import NUDGE
from ...settings import get_settings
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
    topology.exchange.declare([topology.queues[name] for name in homes])
    moved = Kept.rekey(routing_key, new_key)
    hand_over_kept(topology)
    return moved


def _homes(topology: Topology, routing_key: str) -> list[str]:
    return [name for name, queue in topology.queues.items() if queue.is_home_of(routing_key)]
