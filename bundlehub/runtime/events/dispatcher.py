"""The thread that holds a worker's leases on subscribers, and wakes each one when it has events."""

import threading
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress

from ...errors import DatabaseUnavailable
from ...models.leases import Lease
from ...models.queues.events import EventBatch, Subscription
from ..ordered.loop import OrderedLoop
from ..ordered.thread_pool import ThreadPool
from ..periodic import Companion, report
from .outboxes import Outbox

POLL_SECONDS = 0.1
LEASE_SECONDS = 10
RENEW_SECONDS = 2
OUTAGE_SECONDS = 2


class Dispatcher(Companion):
    """Its pool has a thread for each outbox, so a slow subscriber holds up no other."""

    def __init__(self, outboxes: Iterable[Outbox]) -> None:
        super().__init__("events")
        served = list(outboxes)
        self.pool = ThreadPool("subscriber", len(served))
        self.holder = uuid.uuid4().hex
        self.loops = [_OutboxLoop(outbox, self) for outbox in served]
        self.renew_at = 0.0

    def run(self) -> None:
        """The thread releases its own leases, as a stopping worker may take minutes to call `join`."""
        super().run()
        self.release(None)
        self.pool.stop()

    def join(self, timeout: float | None = None) -> None:
        threading.Thread.join(self, timeout)

    def step(self) -> float:
        try:
            if time.monotonic() >= self.renew_at:
                self.renew_at = time.monotonic() + RENEW_SECONDS
                for loop in self.loops:
                    loop.take_lease()
            for loop in self.loops:
                if loop.has_lease and not loop.scheduled and EventBatch.wait_for(loop.name):
                    loop.wake()
        except Exception as error:
            report("events", error)
            self.renew_at = 0
            self.stopping.wait(OUTAGE_SECONDS)
        return POLL_SECONDS if self.loops else LEASE_SECONDS

    def release(self, timeout: float | None) -> None:
        """Each lease is renewed until its subscriber returns, or another worker could overtake that event."""
        loops = [loop for loop in self.loops if loop.lease_until]
        with suppress(DatabaseUnavailable):  # Then the leases run out by themselves.
            while loops:
                for loop in list(loops):
                    if loop.working.acquire(timeout=POLL_SECONDS):
                        loop.lease_until, self.renew_at = 0, 0
                        loop.working.release()
                        loops.remove(loop)
                        Lease.release(loop.lease_name, self.holder)
                    elif loop.lease_until - time.monotonic() < LEASE_SECONDS / 2:
                        loop.take_lease()


class _OutboxLoop(OrderedLoop):
    """Delivers one outbox's events for as long as this worker holds the subscriber's lease."""

    def __init__(self, outbox: Outbox, dispatcher: Dispatcher) -> None:
        super().__init__(outbox.subscriber, "events", dispatcher.pool)
        self.outbox, self.dispatcher = outbox, dispatcher
        self.lease_name = Subscription.lease_name(outbox.subscriber)
        self.lease_until = 0.0  # On the monotonic clock.
        self.working = threading.Lock()

    @property
    def has_lease(self) -> bool:
        return time.monotonic() < self.lease_until

    def take_lease(self) -> None:
        """Take or extend the lease, unless another worker holds it."""
        until = time.monotonic() + LEASE_SECONDS * 0.9  # We stop a little before another worker may start.
        last, holder = Lease.get_or_none(Lease.name == self.lease_name), self.dispatcher.holder
        is_free = last is None or last.has_ended
        was_anothers = last is not None and last.holder != holder
        if is_free:
            Subscription.enrol(self.name)
        taken = (is_free or not was_anothers) and Lease.take(self.lease_name, LEASE_SECONDS, holder)
        if taken and was_anothers and EventBatch.wait_for(self.name):
            self.outbox.suspect = True  # A worker that stops in good order releases its leases.
        self.lease_until = until if taken else 0

    def step(self) -> float | None:
        with self.working:
            if not self.has_lease or self.dispatcher.paused or self.dispatcher.stopping.is_set():
                return None
            seconds = self.outbox.deliver_some()
        self.failing = None
        return seconds
