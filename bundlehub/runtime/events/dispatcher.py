"""The thread that holds a worker's leases on subscribers, and wakes each one when it has events."""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress

from ...errors import DatabaseUnavailable
from ...models.queues.events import EventBatch
from ..ordered.loop import OrderedLoop
from ..ordered.thread_pool import ThreadPool
from ..periodic import Companion, report
from .outboxes import Outbox

POLL_SECONDS = 0.1
LEASE_SECONDS = 10
RENEW_SECONDS = 2
WATCH_SECONDS = 0.5
OUTAGE_SECONDS = 2


class Dispatcher(Companion):
    """Its pool has a thread for each outbox, so a slow subscriber holds up no other."""

    def __init__(self, outboxes: Iterable[Outbox]) -> None:
        super().__init__("events")
        served = list(outboxes)
        self.pool = ThreadPool("subscriber", len(served))
        self.loops = [_OutboxLoop(outbox, self) for outbox in served]
        self.renew_at = 0.0

    def run(self) -> None:
        """The thread releases its own leases, as a stopping worker may take minutes to call `join`."""
        if self.loops:
            threading.Thread(target=self._watch_leases, name="leases", daemon=True).start()
        super().run()
        self.release(None)
        self.pool.stop()

    def _watch_leases(self) -> None:
        """This has its own thread, because the dispatcher's may be waiting for the database."""
        while self.is_alive():
            time.sleep(WATCH_SECONDS)
            for loop in self.loops:
                loop.tenure.interrupt_if_ended()

    def join(self, timeout: float | None = None) -> None:
        threading.Thread.join(self, timeout)

    def step(self) -> float:
        try:
            if time.monotonic() >= self.renew_at:
                self.renew_at = time.monotonic() + RENEW_SECONDS
                for loop in self.loops:
                    loop.tenure.take(LEASE_SECONDS)
            for loop in self.loops:
                if loop.tenure.is_held and not loop.scheduled and EventBatch.wait_for(loop.name):
                    loop.wake()
        except Exception as error:
            report("events", error)
            self.renew_at = 0
            self.stopping.wait(OUTAGE_SECONDS)
        return POLL_SECONDS if self.loops else LEASE_SECONDS

    def release(self, timeout: float | None) -> None:
        """Each lease is renewed until its subscriber returns, or another worker could overtake that event."""
        loops = [loop for loop in self.loops if loop.tenure.until]
        with suppress(DatabaseUnavailable):  # Then the leases run out by themselves.
            while loops:
                for loop in list(loops):
                    if loop.working.acquire(timeout=POLL_SECONDS):
                        loop.tenure.until, self.renew_at = 0, 0
                        loop.working.release()
                        loops.remove(loop)
                        loop.tenure.release()
                    elif loop.tenure.until - time.monotonic() < LEASE_SECONDS / 2:
                        loop.tenure.take(LEASE_SECONDS)


class _OutboxLoop(OrderedLoop):
    """Delivers one outbox's events for as long as this worker holds the subscriber's lease."""

    def __init__(self, outbox: Outbox, dispatcher: Dispatcher) -> None:
        super().__init__(outbox.subscriber, "events", dispatcher.pool)
        self.outbox, self.tenure, self.dispatcher = outbox, outbox.tenure, dispatcher
        self.working = threading.Lock()

    def step(self) -> float | None:
        with self.working:
            try:
                if not self.tenure.is_held or self.dispatcher.paused or self.dispatcher.stopping.is_set():
                    return None
                seconds = self.outbox.deliver_some()
            finally:
                self.tenure.correct_late_events()
        self.failing = None
        return seconds
