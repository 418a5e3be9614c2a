"""Keeps a worker's consumers in line with the settings file and with the broker."""

import time
import uuid
from typing import Any

import dramatiq
from dramatiq.errors import BrokerConnectionError

from ...brokers.exchange import Delivery, Refused, Taken
from ...errors import SettingsError, Unavailable
from ...models.queues.unrouted import MARKER, Kept
from ...redaction import explain
from ...runtime.actor import log
from ...runtime.alerts import Alerts
from ...runtime.ordered.consumer import Consumer
from ...runtime.ordered.processors import BatchProcessor
from ...runtime.ordered.thread_pool import ThreadPool
from ...runtime.periodic import TICK_SECONDS, Companion, report
from ...runtime.retry import outage_pause
from ..layout import Queue
from .declaring import Declarer, cannot_bind
from .reloading import Reloader
from .storing import inherit_shared
from .topology import Topology
from .unrouted import hand_over_kept, keep

# To restore bindings that somebody has removed, we declare this many queues again at each interval.
REPAIR_SECONDS, REPAIRED_QUEUES = 30, 100
BLOCKED_SECONDS = 5
MARKER_SECONDS = 10
STORING_THREADS, USER_CODE_THREADS = 3, 8
# The queues without a handler share this many prefetched messages. Each gets a number within these bounds.
HELD_MESSAGES, LEAST_PREFETCH, MOST_PREFETCH = 50_000, 100, 5000
HANDLER_PREFETCH = 8


class Supervisor(Companion):
    def __init__(self, worker: dramatiq.Worker, topology: Topology) -> None:
        super().__init__("locations")
        self.worker, self.broker, self.only = worker, worker.broker, worker.consumer_whitelist
        self.topology, self.exchange = topology, topology.exchange
        self.consumers: dict[str, Consumer] = {}
        self.served: dict[str, Queue] = {}  # The settings that each consumer was made from.
        self.unrouted_consumer: Consumer | None = None  # Moves unrouted messages to the database.
        self.pools: dict[str, ThreadPool] = {}
        self.installed: dict[str, Queue] = {}
        # Why a queue is not served: it has another owner, or is past a limit.
        self.barred: dict[str, str] = {}
        self.refusal: str | None = None  # Why no queue can be consumed.
        self.has_given_up = False
        self.reloader, self.declarer = Reloader(topology), Declarer(topology, worker.broker)
        self.alerts = Alerts()
        self.unrepaired: list[str] = []
        self.watch_at = 0.0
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
        if not self.has_given_up:
            self._supervise()
        for pool in list(self.pools.values()):
            pool.replace_hung_threads()
        self.alerts.show(self._problems())
        return TICK_SECONDS

    def _supervise(self) -> None:
        try:
            self.reloader.look()
            self._follow_layout()
            self._watch_exchange()
            if time.monotonic() >= self.retry_at:
                self._connect()
                self.faults, self.refusal = 0, None
            self._look_after_consumers()
        except Taken as error:
            self._give_up(error)
        except Exception as error:
            self.retry_at = time.monotonic() + outage_pause(self.faults)
            self.faults += 1
            if isinstance(error, SettingsError | Refused):
                self.refusal = f"the location queues are not served: {explain(error)}"
            if not self.stopping.is_set():
                report("location queues", error)

    def _give_up(self, error: Taken) -> None:
        """Stop consuming, as another installation turns out to own our names. The host's actors go on."""
        self.has_given_up, self.refusal = (
            True,
            f"a worker has stopped consuming until it is restarted: {error}",
        )
        log.error("%s", self.refusal)
        self._leave_queues(None)
        prefix = f"{self.topology.settings.namespace}."
        pipeline = [thread for queue, thread in self.worker.consumers.items() if queue.startswith(prefix)]
        for thread in pipeline:
            thread.stop()
        for thread in pipeline:
            thread.join()
            thread.close()

    def stop(self) -> None:
        super().stop()
        for pool in list(self.pools.values()):
            pool.stop()

    def release(self, timeout: float | None) -> None:
        self._leave_queues(timeout)
        self.alerts.show({})

    def _leave_queues(self, timeout: float | None) -> None:
        pools, consumers, unrouted_consumer = (
            list(self.pools.values()),
            list(self.consumers.values()),
            self.unrouted_consumer,
        )
        self.pools, self.consumers, self.unrouted_consumer = {}, {}, None
        for pool in pools:
            pool.stop()
        for pool in pools:
            pool.join(timeout)
        for consumer in consumers:
            consumer.finish()
        if unrouted_consumer:
            self.exchange.close()

    def _follow_layout(self) -> None:
        """Start a consumer for each new queue, and retire those whose queue has changed or gone."""
        queues = self.topology.queues
        for name, consumer in list(self.consumers.items()):
            if consumer.retired:
                del self.consumers[name]
            elif self.served[name] is not queues.get(name) and self.served[name] != queues.get(name):
                consumer.retire()
        for name, queue in queues.items():
            if name not in self.consumers and (not self.only or name in self.only):
                actor: Any = self.broker.get_actor(queue.actor)
                # A builder with user code has its own threads, so that slow code holds up no other builder.
                has_user_code = queue.builder.handler or queue.has_adapter
                pool = self._pool(queue.type, USER_CODE_THREADS) if has_user_code else self._pool()
                self.consumers[name] = Consumer(name, actor.processor(), self.exchange, pool)
                self.served[name] = queue

    def _pool(self, name: str = "(storing)", threads: int = STORING_THREADS) -> ThreadPool:
        return self.pools.setdefault(name, ThreadPool(name, threads))

    def _watch_exchange(self) -> None:
        """Messages are lost while a deleted exchange is unbound, so this checks at every tick.

        It needs no database.
        """
        if time.monotonic() < self.watch_at:
            return
        try:
            if self.declarer.find_deleted():
                self.installed, self.retry_at = {}, 0
        except (BrokerConnectionError, SettingsError):
            self.watch_at = time.monotonic() + 1  # `_connect` reports the error.

    def _connect(self) -> None:
        """Declare the queues that are new or may have been lost, and open their consumers.

        A worker that consumes no location still declares the queues, so that their messages are not lost.
        """
        if repair := time.monotonic() >= self.repair_at:
            self.barred = {}
            for consumer in filter(None, [self.unrouted_consumer, *self.consumers.values()]):
                if consumer.receiver:
                    consumer.receiver.check()
        queues = self.topology.queues
        closed = {
            name: consumer
            for name, consumer in self.consumers.items()
            if not (consumer.is_open or consumer.retiring or name in self.barred)
        }
        changed = self.installed is not queues
        if not (
            closed or changed or repair or (self.unrouted_consumer and not self.unrouted_consumer.is_open)
        ):
            return
        due = {*closed, *(name for name, queue in queues.items() if self.installed.get(name) != queue)}
        if repair:
            self.unrepaired = self.unrepaired or list(queues)
            due.update(self.unrepaired[:REPAIRED_QUEUES])
            due.update(name for name, queue in queues.items() if queue.foreign)
            del self.unrepaired[:REPAIRED_QUEUES]
        declared = self.declarer.declare([queue for name, queue in queues.items() if name in due])
        barred = {name: str(Taken([f"the queue {name}"])) for name in declared.taken}
        barred |= {name: str(Refused(reason)) for name, reason in declared.refused.items()}
        self.barred |= barred
        for name, reason in barred.items():
            log.error("%s", reason)
            if name in self.consumers and self.consumers[name].is_open:
                self.consumers[name].retire()
        if self.consumers:
            self._keep_unrouted(wait=bool(closed or changed))
            hand_over_kept(self.topology, closed)
            inherit_shared((self.served[name] for name in closed), 1)
            self._open([consumer for name, consumer in closed.items() if name not in self.barred])
        self.installed = queues
        if repair:
            self.repair_at = time.monotonic() + (5 if self.declarer.missing else REPAIR_SECONDS)

    def _keep_unrouted(self, *, wait: bool) -> None:
        """Consume the unrouted queue. With `wait`, return only once its present messages are stored."""
        name = self.exchange.unrouted
        unrouted_consumer = self.unrouted_consumer = self.unrouted_consumer or Consumer(
            name, BatchProcessor(keep, name), self.exchange, self._pool()
        )
        if not unrouted_consumer.is_open:
            unrouted_consumer.open(MOST_PREFETCH)
        if not wait:
            return
        marker = f"{MARKER}{uuid.uuid4().hex}"
        self.exchange.put([Delivery(marker, b"", marker)], name)
        deadline, pause = time.monotonic() + MARKER_SECONDS, 0.01
        while not Kept.drop(marker):
            if self.stopping.wait(pause) or not unrouted_consumer.is_open or time.monotonic() > deadline:
                raise Unavailable(f"waiting for a worker to empty {name}")
            pause = min(pause * 1.5, 0.5)

    def _open(self, consumers: list[Consumer]) -> None:
        storing = sum(each.processor.batched for each in self.consumers.values())
        prefetch = min(max(HELD_MESSAGES // max(storing, 1), LEAST_PREFETCH), MOST_PREFETCH)
        for consumer in consumers:
            if not self.stopping.is_set():
                consumer.open(prefetch if consumer.processor.batched else HANDLER_PREFETCH)

    def _problems(self) -> dict[str, str]:
        problems = {"(settings)": self.reloader.problem, "(refusal)": self.refusal}
        problems |= {f"(missing) {name}": cannot_bind(name) for name in self.declarer.missing}
        problems |= self.barred
        for name, consumer in self.consumers.items():
            if obstacle := consumer.obstacle(BLOCKED_SECONDS, self.served[name].builder.time_limit):
                problems[name] = f"{name} is blocked: {obstacle}"
        return {subject: text for subject, text in problems.items() if text}

    def _look_after_consumers(self) -> None:
        moment = time.monotonic()
        consumers = [*self.consumers.values(), *filter(None, [self.unrouted_consumer])]
        for consumer in consumers:
            if consumer.journal and consumer.journal.is_due() and consumer.is_open:
                consumer.wake()
        # One flooded queue is enough to keep a process busy, so we offer every second one to another worker.
        flooded = [consumer for consumer in consumers if moment - consumer.flooded_at < 1]
        if not flooded:
            self.share_at, self.share_seconds = 0, TICK_SECONDS
        elif len(flooded) > 1 and moment >= self.share_at:
            self.share_seconds = min(self.share_seconds * 4, 30)
            self.share_at = moment + self.share_seconds
            for consumer in flooded[1::2]:
                consumer.give_way, consumer.flooded_at = True, 0
