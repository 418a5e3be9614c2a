"""Keeps a worker's consumers in line with the settings file and with the broker."""

import importlib
import threading
import time
import uuid
from collections.abc import Collection

import dramatiq
from dramatiq.common import compute_backoff
from dramatiq.errors import BrokerConnectionError

from ...brokers import HubBroker
from ...brokers.exchange import Letter
from ...brokers.topics import Route
from ...errors import BundlehubError, SettingsError, Unavailable
from ...models.kept import MARKER, Kept
from ...redaction import explain
from ...stock.layout import Builder, Queue
from ..base import log
from ..wiring import broker
from .generated import register_actors
from .handlers import check_handler
from .pool import Pool
from .runner import NUDGE, Keeper, Runner
from .topology import awaiting_restart, exchange, file_state, install, layout

TICK_SECONDS = 0.25
REPAIR_SECONDS = 30
MARKER_SECONDS = 10
BOOT_SECONDS = GRACE_SECONDS = 30
STORING_THREADS, HANDLER_THREADS = 3, 8
# The queues of the built-in types share this many letters in memory, within these bounds for each.
LETTERS, LEAST_PREFETCH, MOST_PREFETCH = 50_000, 100, 2000
HANDLER_PREFETCH = 8


def check_layout(queues: dict[str, Queue] | None = None) -> None:
    """Raise SettingsError unless a worker could serve these queues, or those in force."""
    queues = layout.queues if queues is None else queues
    if queues:
        exchange()
    importlib.invalidate_caches()
    for queue in {queue.type: queue for queue in queues.values() if queue.builder.handler}.values():
        check_handler(queue)
    register_actors(queues)


class Locations(dramatiq.Middleware):
    def after_worker_boot(self, broker: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        self.supervisor = Supervisor(worker.consumer_whitelist)
        self.supervisor.start()
        # Once a worker says that it is ready, publishers may count on its queues.
        self.supervisor.declared.wait(BOOT_SECONDS)

    def before_worker_shutdown(self, broker: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        self.supervisor.stop()

    def after_worker_shutdown(self, broker: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        self.supervisor.finish()


class Supervisor(threading.Thread):
    def __init__(self, only: Collection[str] | None) -> None:
        super().__init__(name="locations", daemon=True)
        self.only = only
        self.stopping, self.declared = threading.Event(), threading.Event()
        self.runners: dict[str, Runner] = {}
        self.keeper: Keeper | None = None
        self.pools = {"": Pool("locations", STORING_THREADS)}
        self.installed: dict[str, Queue] = {}
        self.refused: dict[str, str] = {}
        self.seen = file_state()
        self.read: object = None  # The file may have changed since this process read it.
        self.repair_at = self.share_at = self.retry_at = 0.0
        self.share_seconds, self.faults = TICK_SECONDS, 0

    def run(self) -> None:
        self._follow_layout()
        for name in sorted(set(self.only or ()) - {*layout.queues, *broker.get_declared_queues()}):
            log.warning("--queues: there is no queue %s yet; `bundlehub queues` lists them", name)
        while not self.stopping.is_set():
            try:
                self._watch_file()
                if isinstance(broker, HubBroker) and time.monotonic() >= self.retry_at:
                    self._connect()
                    self.faults = 0
                self._look_after_runners()
            except Exception as error:
                self.faults, delay = compute_backoff(self.faults, factor=250, max_backoff=8000)
                self.retry_at = time.monotonic() + delay / 1000
                expected = isinstance(error, BundlehubError | BrokerConnectionError)
                if not self.stopping.is_set():
                    log.warning("location queues: %s", explain(error), exc_info=not expected)
            self.declared.set()
            self.stopping.wait(TICK_SECONDS)

    def stop(self) -> None:
        self.stopping.set()
        for pool in list(self.pools.values()):
            pool.stop()

    def finish(self) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        self.join(1)
        for pool in list(self.pools.values()):
            pool.join(deadline)
        if self.keeper:
            for runner in list(self.runners.values()):
                runner.finish()
            exchange().close()

    def _pool_for(self, queue: Queue) -> Pool:
        """Each builder's handlers have threads of their own, so that a slow one holds up no other."""
        return self.pools[queue.type if queue.builder.handler else ""]

    def _watch_file(self) -> None:
        # An editor may be half way through saving, so a change must stand for one tick.
        previous, self.seen = self.seen, file_state()
        if self.seen != previous or self.seen == self.read:
            return
        self.read = self.seen
        try:
            check_layout(queues := layout.read_again())
            if names := awaiting_restart():
                log.warning("the change to %s needs a restart", ", ".join(names))
        except SettingsError as error:
            log.error("%s; the last good settings stay in force", explain(error))
            return
        if queues != layout.queues:
            layout.adopt(queues)
            self._follow_layout()
            log.info("the settings changed: now %d location queues", len(queues))

    def _follow_layout(self) -> None:
        wanted = {name: queue for name, queue in layout.queues.items() if not self.only or name in self.only}
        for name, queue in wanted.items():
            if queue.builder.handler:
                self.pools.setdefault(queue.type, Pool(queue.type, HANDLER_THREADS))
            if name not in self.runners:
                self.runners[name] = Runner(queue, self._pool_for)
        for name, runner in self.runners.items():
            if runner.wanted != wanted.get(name):
                runner.wanted = wanted.get(name)
                runner.wake()

    def _connect(self) -> None:
        """Declare what is new or may have been lost. With no location to consume, messages are still kept."""
        if repair := time.monotonic() >= self.repair_at:
            self.refused = {}
        queues = layout.queues
        closed = [
            runner
            for name, runner in self.runners.items()
            if not runner.is_open and runner.wanted == runner.queue and name not in self.refused
        ]
        due = (
            {}
            if self.installed is queues
            else {n: q for n, q in queues.items() if self.installed.get(n) != q}
        )
        due |= {runner.queue.queue: runner.queue for runner in closed}
        if not (due or repair or (self.keeper and not self.keeper.is_open)):
            return
        # Deleting the exchange takes its bindings along. The claims survive that, but not the listeners.
        due |= {name: queue for name, queue in queues.items() if not all(map(queue.claims, queue.bindings))}
        for name, reason in install(due.values()).items():
            log.error("%s: not consumed, because %s", name, reason)
            self.refused[name] = reason
        self.declared.set()
        if self.runners:
            self._consume(queues, closed)
        self.installed = queues
        if repair:
            self.repair_at = time.monotonic() + REPAIR_SECONDS

    def _consume(self, queues: dict[str, Queue], closed: list[Runner]) -> None:
        """Hand over what was kept, and only then open the closed runners."""
        unrouted = exchange().unrouted
        if self.keeper is None:
            self.keeper = Keeper(Queue(unrouted, (), "", "unrouted", Builder()), self._pool_for)
        if not self.keeper.is_open:
            self.keeper.open(MOST_PREFETCH)
        if closed or self.installed is not queues:
            self._wait_for_keeper(self.keeper)
        self._hand_over_kept(queues, closed)

        storing = sum(not runner.queue.builder.handler for runner in self.runners.values())
        prefetch = min(max(LETTERS // max(storing, 1), LEAST_PREFETCH), MOST_PREFETCH)
        for runner in closed:
            if runner.queue.queue not in self.refused and not self.stopping.is_set():
                runner.open(HANDLER_PREFETCH if runner.queue.builder.handler else prefetch)

    def _wait_for_keeper(self, keeper: Keeper) -> None:
        """Return once all that was unrouted until now is in the database, whichever worker put it there."""
        marker = f"{MARKER}{uuid.uuid4().hex}"
        exchange().put(Letter(marker, b"", marker), Route(keeper.queue.queue, ()))
        deadline, pause = time.monotonic() + MARKER_SECONDS, 0.01
        while not Kept.drop(marker):
            if self.stopping.wait(pause) or not keeper.is_open or time.monotonic() > deadline:
                raise Unavailable(f"waiting for a worker to empty {keeper.queue.queue}")
            pause = min(pause * 1.5, 0.5)

    def _hand_over_kept(self, queues: dict[str, Queue], opening: list[Runner]) -> None:
        nudged = {runner.queue.queue for runner in opening}
        for key in (kept["routing_key"] for kept in Kept.summary()):
            if homes := [name for name, queue in queues.items() if queue.is_home_of(key)]:
                Kept.assign(key, homes)
                nudged.update(homes)
        for name in nudged.intersection(Kept.awaited_queues()):
            exchange().put(Letter(NUDGE, b"", uuid.uuid4().hex), Route(name, ()))

    def _look_after_runners(self) -> None:
        moment = time.monotonic()
        runners = [*self.runners.values(), *filter(None, [self.keeper])]
        for runner in runners:
            if runner.journal and runner.journal.is_due() and runner.is_open:
                runner.wake()
        # One flooded queue keeps a process busy, so it offers every other one to the next worker in line.
        flooded = [runner for runner in runners if moment - runner.flooded_at < 1]
        if not flooded:
            self.share_at, self.share_seconds = 0, TICK_SECONDS
        elif len(flooded) > 1 and moment >= self.share_at:
            self.share_seconds = min(self.share_seconds * 4, 30)
            self.share_at = moment + self.share_seconds
            for runner in flooded[1::2]:
                runner.give_way, runner.flooded_at = True, 0
