"""Renames, merges and drops locations while messages go on arriving, and releases a held snapshot."""

import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from msgspec import structs

from ...brokers.exchange import Delivery, Taken
from ...clock import stamp_now
from ...errors import BadInput, Unavailable
from ...models.database import transaction
from ...models.queues.arrivals import Binding
from ...models.queues.unrouted import Kept, Redirect
from ...models.stock import rename as rows
from ...models.stock.leftovers import Leftover
from ...models.stock.snapshots import held_snapshot
from ...runtime.app import app
from ...runtime.ordered.consumer import Consumer
from ...runtime.ordered.processors import set_aside
from ...runtime.ordered.thread_pool import ThreadPool
from ..layout import Queue, build_layout
from ..messages.bodies import CHECKED
from .events import watcher
from .intake import Intake
from .location_actor import declare_actors
from .publishing import as_retry
from .storing import store, store_now
from .topology import Topology, recorded_bindings
from .unrouted import hand_over_kept

PATIENCE_SECONDS = 30
PREFETCH = 1000


def rename(topology: Topology, old: str, new: str) -> int:
    """Rename a location. Workers pass later messages for the old name on to the new one.

    Return how many messages were set aside, because they contradict those of the other name.
    """
    targets = _queues_in_use(topology, new)
    for queue in (queues := _retired(topology, old, f"rename it to {new}")):
        # A foreign exchange drops unrouted messages, so there the new queue takes over the old queue's keys.
        successor = replace(targets[queue.type], foreign=targets[queue.type].foreign + queue.foreign)
        Binding.remember(recorded_bindings([successor]))
        topology.exchange.declare([successor])
        _empty(topology, queue)
    with transaction():
        leftovers = rows.rename(old, new, watcher)
        refused = _apply(Intake(topology, targets["inventory"]), leftovers) if leftovers else 0
        for queue in queues:
            Redirect.add(queue.queue, targets[queue.type].queue)
            rows.move_failures(queue.queue, targets[queue.type].queue, old, new)
    hand_over_kept(topology)
    return refused


def merge(topology: Topology, source: str, target: str) -> None:
    """Merge one location into another.

    Later messages for the source stay kept, because a count of the source would be taken for a count of both.
    So do the parts of a snapshot that is still incomplete.
    """
    _queues_in_use(topology, target)
    for queue in (queues := _retired(topology, source, "remove it")):
        topology.keep_foreign_keys(queue)
        _empty(topology, queue)
    if rows.count_failures([queue.queue for queue in queues]):
        raise BadInput(
            f"messages for {source} stand in `bundlehub failures`; drop them, or put it back and retry them"
        )
    with transaction():
        leftovers = rows.merge(source, target, watcher)
        for queue in queues:
            if queue.type == "inventory":
                # Kept messages need stamps that differ, and a coarse clock may have repeated one.
                Kept.keep((_delivery(queue, each), each.received + i) for i, each in enumerate(leftovers))
            Redirect.remove(queue.queue)


def drop(topology: Topology, place: str, confirm: Callable[[], object]) -> None:
    """Delete a location's rows. `confirm` is called once it is known to be possible, and may raise."""
    queues = _retired(topology, place, "remove it")
    confirm()
    for queue in queues:
        topology.keep_foreign_keys(queue)
        _empty(topology, queue)
    with transaction():
        rows.drop(place, watcher)
        for queue in queues:
            Redirect.remove(queue.queue)


def accept_snapshot(topology: Topology, place: str) -> None:
    """Apply the latest snapshot that was held because it would zero most of the location."""
    queue = _queues_in_use(topology, place).get("inventory")
    if not (queue and (failure := held_snapshot(queue.queue))):
        raise BadInput(f"no snapshot of {place} is waiting; `bundlehub failures` lists what is")
    intake, delivery = Intake(topology, queue), as_retry(failure)
    snapshot = intake.read(delivery, delivery.stamp or stamp_now()).snapshot
    if not snapshot or rows.missing_parts(place, snapshot):
        raise BadInput(
            f"the snapshot of {place} is no longer stored whole, so nothing was applied; send it again,"
            f" and then run: bundlehub failures drop {failure.id}"
        )
    store_now(intake, delivery, force=True)
    failure.drop()


def _apply(intake: Intake, leftovers: list[Leftover]) -> int:
    """Store the messages as a worker would, and return how many of them were set aside."""
    name = intake.queue.queue
    earlier = rows.count_failures([name])
    for each in leftovers:
        delivery = _delivery(intake.queue, each)
        for reason in store(intake, {0: delivery}, [each.received]).values():
            set_aside(name, delivery, each.received, reason)
    return rows.count_failures([name]) - earlier


def _delivery(queue: Queue, leftover: Leftover) -> Delivery:
    body, headers = CHECKED + leftover.body[1:], {"sent": str(leftover.stamp)}
    return Delivery(queue.queue, body, uuid.uuid4().hex, leftover.received, headers=headers)


def _queues_in_use(topology: Topology, place: str) -> dict[str, Queue]:
    """Return the place's queues by type, or raise if it is not in the settings."""
    if not (queues := _stored(topology.queues, place)):
        origin = topology.settings.origin("locations")
        raise BadInput(f"{place} is no location in {origin}; add it first, and name it as CITY.LOCATION")
    return {queue.type: queue for queue in queues}


def _stored(queues: dict[str, Queue], place: str) -> list[Queue]:
    return [
        queue
        for queue in queues.values()
        if queue.city and queue.place == place and not queue.builder.handler
    ]


def _retired(topology: Topology, place: str, edit: str) -> list[Queue]:
    """The queues of a location that has left the settings."""
    if _stored(topology.queues, place):
        origin = topology.settings.origin("locations")
        raise BadInput(f"{place} is still in {origin}; {edit} there first, and then run this again")
    city, dot, location = place.partition(".")
    if not dot:
        raise BadInput(f"write CITY.LOCATION, not {place!r}")
    layout = build_layout(
        structs.replace(topology.settings, locations={city: [location]}, location_aliases=None)
    )
    queues = [queue for queue in _stored(layout, place) if queue.queue not in topology.queues]
    declared = [queue for queue in queues if queue.queue in Binding.queues()]
    waiting = [
        state.queue for state in topology.queue_states([queue.queue for queue in queues]) if state.depth
    ]
    if not (declared or waiting or rows.has_rows(place)):
        raise BadInput(f"nothing is stored or queued for {place}")
    if taken := topology.exchange.find_taken([queue.queue for queue in queues]):
        raise Taken([f"the queue {name}" for name in taken])
    return queues


def _empty(topology: Topology, queue: Queue) -> None:
    """Apply every message that waits in the queue, and then delete the queue."""
    name, exchange = queue.queue, topology.exchange
    deadline = time.monotonic() + PATIENCE_SECONDS
    while topology.queue_states([name])[0].consumers:
        if time.monotonic() > deadline:
            raise Unavailable(f"a worker still consumes {name}; give every worker the new settings first")
        time.sleep(0.05)
    exchange.declare([queue])
    topology.cut_off(queue)  # From here on, new messages with its keys are kept in the database.
    pool = ThreadPool(name, 1)
    declare_actors({name: queue})
    actor: Any = app.broker.get_actor(queue.actor)
    consumer = Consumer(name, actor.processor(), exchange, pool)
    try:
        consumer.open(PREFETCH)
        while not _is_empty(topology, consumer):
            failing = consumer.failing
            if consumer.faults > 5 or (failing and time.monotonic() - failing[0] > PATIENCE_SECONDS):
                raise Unavailable(f"the messages in {name} cannot be stored just now; run this again")
            time.sleep(0.02)
    finally:
        pool.stop()
        pool.join(None)
        if consumer.receiver and consumer.is_open:
            consumer.receiver.close()
    exchange.delete(name)
    Binding.forget_queue(name)


def _is_empty(topology: Topology, consumer: Consumer) -> bool:
    receiver = consumer.receiver
    assert receiver
    state = topology.queue_states([consumer.queue])[0]
    if state.consumers > 1:
        raise Unavailable(
            f"a worker consumes {consumer.queue} again; give every worker the new settings first"
        )
    receiver.probe()  # Messages that were in flight when the queue was counted have now arrived.
    return not (state.depth or consumer.scheduled or receiver.peek(1))
