"""Keeps a worker's consumers in line with the settings file and with the broker."""

import time
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import dramatiq

from ..brokers.exchange import Delivery
from ..brokers.topics import Route
from ..errors import SettingsError, Unavailable
from ..models.kept import MARKER, Kept
from ..redaction import explain
from ..runtime.actor import log
from ..runtime.ordered.consumer import NUDGE, Consumer
from ..runtime.ordered.pool import Pool
from ..runtime.ordered.processors import Batches
from ..runtime.periodic import TICK_SECONDS, Companion, report
from ..runtime.retry import outage_pause
from ..stock.layout import Queue
from .generated import check_layout
from .topology import Topology

REPAIR_SECONDS = 30
MARKER_SECONDS = 10
STORING_THREADS, HANDLER_THREADS = 3, 8
# The queues that we store from share this many messages in memory, within these bounds for each.
HELD_MESSAGES, LEAST_PREFETCH, MOST_PREFETCH = 50_000, 100, 2000
HANDLER_PREFETCH = 8


class Supervisor(Companion):
    def __init__(self, worker: dramatiq.Worker, topology: Topology) -> None:
        super().__init__("locations")
        self.broker, self.only = worker.broker, worker.consumer_whitelist
        self.topology, self.exchange = topology, topology.exchange
        self.consumers: dict[str, Consumer] = {}
        self.served: dict[str, Queue] = {}  # What each consumer was made for.
        self.keeper: Consumer | None = None  # Moves unrouted messages to the database.
        self.pools: dict[str, Pool] = {}
        self.installed: dict[str, Queue] = {}
        self.refused: dict[str, str] = {}
        self.seen = topology.file_state()
        self.read: object = None  # The file may have changed since this process read it.
        self.repair_at = self.share_at = self.retry_at = 0.0
        self.share_seconds, self.faults = TICK_SECONDS, 0

    def start(self) -> None:
        for name in sorted(
            set(self.only or ()) - {*self.topology.queues, *self.broker.get_declared_queues()}
        ):
            log.warning("--queues: there is no queue %s yet; `bundlehub queues` lists them", name)
        self.step()  # Once a worker says that it is ready, publishers may count on its queues.
        super().start()

    def step(self) -> float:
        try:
            self._watch_file()
            self._follow_layout()
            if time.monotonic() >= self.retry_at:
                self._connect()
                self.faults = 0
            self._look_after_consumers()
        except Exception as error:
            self.retry_at = time.monotonic() + outage_pause(self.faults)
            self.faults += 1
            if not self.stopping.is_set():
                report("location queues", error)
        return TICK_SECONDS

    def stop(self) -> None:
        super().stop()
        for pool in list(self.pools.values()):
            pool.stop()

    def release(self, timeout: float | None) -> None:
        """Leave the queues, so that other workers serve them."""
        pools, consumers, keeper = list(self.pools.values()), list(self.consumers.values()), self.keeper
        self.pools, self.consumers, self.keeper = {}, {}, None
        for pool in pools:
            pool.stop()
        for pool in pools:
            pool.join(timeout)
        for consumer in consumers:
            consumer.finish()
        if keeper:
            self.exchange.close()

    def _watch_file(self) -> None:
        # An editor may be half way through saving, so a change must stand for one tick.
        previous, self.seen = self.seen, self.topology.file_state()
        if self.seen != previous or self.seen == self.read:
            return
        self.read = self.seen
        try:
            queues, others = self.topology.read_again()
            check_layout(queues)
        except SettingsError as error:
            log.error("%s; the last good settings stay in force", explain(error))
            return
        if others:
            log.warning("the change to %s needs a restart", ", ".join(others))
        if queues != self.topology.queues:
            self.topology.queues = queues
            log.info("the settings changed: now %d location queues", len(queues))

    def _follow_layout(self) -> None:
        """A consumer whose queue has changed is replaced, once it has finished what it was doing."""
        queues = self.topology.queues
        for name, consumer in list(self.consumers.items()):
            if consumer.retired:
                del self.consumers[name]
            elif self.served[name] is not queues.get(name) and self.served[name] != queues.get(name):
                consumer.retire()
        for name, queue in queues.items():
            if name not in self.consumers and (not self.only or name in self.only):
                actor: Any = self.broker.get_actor(queue.actor)
                # Each builder's handlers have threads of their own, so that a slow one holds up no other.
                pool = self._pool(queue.type, HANDLER_THREADS) if queue.builder.handler else self._pool()
                self.consumers[name] = Consumer(name, actor.processor(), self.exchange, pool)
                self.served[name] = queue

    def _pool(self, name: str = "(storing)", threads: int = STORING_THREADS) -> Pool:
        return self.pools.setdefault(name, Pool(name, threads))

    def _connect(self) -> None:
        """Declare what is new or may have been lost. With no location to consume, messages are still kept."""
        if repair := time.monotonic() >= self.repair_at:
            self.refused = {}
        queues = self.topology.queues
        closed = {
            name: consumer
            for name, consumer in self.consumers.items()
            if not (consumer.is_open or consumer.retiring or name in self.refused)
        }
        changed = self.installed is not queues
        if not (closed or changed or repair or (self.keeper and not self.keeper.is_open)):
            return
        # If the exchange was deleted, so were its bindings. Those that claim messages are also on a second
        # exchange, and work again once the two are joined. Those that only listen must be made anew.
        due = [
            queue
            for name, queue in queues.items()
            if name in closed
            or self.installed.get(name) != queue
            or not all(map(queue.claims, queue.bindings))
        ]
        for name, reason in self.topology.install(due).items():
            log.error("%s: not consumed, because %s", name, reason)
            self.refused[name] = reason
        if self.consumers:
            self._keep_unrouted(wait=bool(closed or changed))
            self._hand_over_kept(set(closed))
            self._open([consumer for name, consumer in closed.items() if name not in self.refused])
        self.installed = queues
        if repair:
            self.repair_at = time.monotonic() + REPAIR_SECONDS

    def _keep_unrouted(self, *, wait: bool) -> None:
        """With `wait`, return once some worker has stored all that was unrouted until now."""
        name = self.exchange.unrouted
        keeper = self.keeper = self.keeper or Consumer(
            name, Batches(_keep, name), self.exchange, self._pool()
        )
        if not keeper.is_open:
            keeper.open(MOST_PREFETCH)
        if not wait:
            return
        marker = f"{MARKER}{uuid.uuid4().hex}"
        self.exchange.put(Delivery(marker, b"", marker), Route(name, ()))
        deadline, pause = time.monotonic() + MARKER_SECONDS, 0.01
        while not Kept.drop(marker):
            if self.stopping.wait(pause) or not keeper.is_open or time.monotonic() > deadline:
                raise Unavailable(f"waiting for a worker to empty {name}")
            pause = min(pause * 1.5, 0.5)

    def _hand_over_kept(self, opening: set[str]) -> None:
        nudged = set(opening)
        for key in (kept["routing_key"] for kept in Kept.summary()):
            if homes := [name for name, queue in self.topology.queues.items() if queue.is_home_of(key)]:
                Kept.assign(key, homes)
                nudged.update(homes)
        for name in nudged.intersection(Kept.awaited_queues()):
            self.exchange.put(Delivery(NUDGE, b"", uuid.uuid4().hex), Route(name, ()))

    def _open(self, consumers: list[Consumer]) -> None:
        storing = sum(each.processor.batched for each in self.consumers.values())
        prefetch = min(max(HELD_MESSAGES // max(storing, 1), LEAST_PREFETCH), MOST_PREFETCH)
        for consumer in consumers:
            if not self.stopping.is_set():
                consumer.open(prefetch if consumer.processor.batched else HANDLER_PREFETCH)

    def _look_after_consumers(self) -> None:
        moment = time.monotonic()
        consumers = [*self.consumers.values(), *filter(None, [self.keeper])]
        for consumer in consumers:
            if consumer.journal and consumer.journal.is_due() and consumer.is_open:
                consumer.wake()
        # One flooded queue keeps a process busy, so it offers every other one to the next worker in line.
        flooded = [consumer for consumer in consumers if moment - consumer.flooded_at < 1]
        if not flooded:
            self.share_at, self.share_seconds = 0, TICK_SECONDS
        elif len(flooded) > 1 and moment >= self.share_at:
            self.share_seconds = min(self.share_seconds * 4, 30)
            self.share_at = moment + self.share_seconds
            for consumer in flooded[1::2]:
                consumer.give_way, consumer.flooded_at = True, 0


def _keep(deliveries: Mapping[int, Delivery], stamps: Sequence[int]) -> dict[int, str]:
    Kept.keep([(each.routing_key, each.message_id, stamps[i], each.body) for i, each in deliveries.items()])
    return {}
