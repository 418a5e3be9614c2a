"""Works through one queue, a batch at a time, and retries in place so that the order holds."""

import threading
import time
import uuid
from contextlib import suppress
from functools import partial

from dramatiq.errors import BrokerConnectionError
from dramatiq.middleware import Interrupt

from ...brokers.exchange import Delivery, Exchange, Subscription
from ...errors import DatabaseUnavailable
from ...models.database import transaction
from ...models.queues.unrouted import Kept
from ...redaction import explain
from ..periodic import report
from ..retry import outage_pause
from .journal import Journal, LeaseLost
from .processors import Batch, Processor
from .thread_pool import Pool

#: The routing key of an empty message that makes a queue's consumer look for kept messages.
NUDGE = "(nudge)"
KEPT_BATCH = 200
# A quorum queue may drop a message that keeps coming back, so from this count on it waits in the database.
MOST_RETURNS = 3
# Small batches cost the database a third more for each message. So with more than a few here, and others
# still waiting on the broker, it lets those arrive. It never waits for a message that is yet to be sent.
LEAST_FLOOD, SECONDS_PER_ARRIVAL = 50, 20e-6


class Consumer:
    """At most one thread of the pool is inside it. Others only call `open`, `wake` and `retire`."""

    def __init__(self, queue: str, processor: Processor, exchange: Exchange, pool: Pool) -> None:
        self.queue, self.processor, self.exchange, self.pool = queue, processor, exchange, pool
        self.subscription: Subscription | None = None
        self.journal: Journal | None = None
        self.retiring = self.retired = False
        self.give_way = False  # Whether to let another worker's consumer have the queue.
        self.has_kept = False
        self.flooded_at = 0.0  # When it last found a full batch waiting.
        self.gathered = 0  # How many it had when it last waited for more. It waits only while that grows.
        self.faults = 0
        self.busy_since: float | None = None
        self.failing: tuple[float, str] | None = None  # Since when its oldest message fails, and why.
        self.scheduling = threading.Lock()
        self.scheduled = self.woken = False

    @property
    def is_open(self) -> bool:
        return self.subscription is not None and self.subscription.alive

    def obstacle(self, patience: float, time_limit: float) -> str | None:
        """Why the queue has stood still for longer than it should, and what to do."""
        subscription, failing, busy_since = self.subscription, self.failing, self.busy_since
        if not (subscription and subscription.alive):
            return None
        if failing and (seconds := time.monotonic() - failing[0]) > patience:
            return (
                f"its oldest message has been failing for {seconds:.0f} s ({failing[1]}); mend the cause,"
                " or have the handler raise bundlehub.errors.Lasting to set it aside"
            )
        if busy_since and (seconds := time.monotonic() - busy_since) > time_limit + patience:
            return f"one try has taken {seconds:.0f} s; restart the worker, and give its sockets a timeout"
        return subscription.obstacle

    def open(self, prefetch: int) -> None:
        """Join the end of the queue's line of consumers."""
        old, self.subscription = self.subscription, self.exchange.open(self.queue, prefetch, self.wake)
        if old and old.alive:
            old.close()
        self.wake()

    def retire(self) -> None:
        """Leave the queue once the work that is under way is done."""
        self.retiring = True
        self.wake()

    def wake(self) -> None:
        if self.woken:
            return
        with self.scheduling:
            self.woken = True
            if not self.scheduled:
                self.scheduled = True
                self.pool.submit(self._run)

    def finish(self) -> None:
        """Call it before leaving. A handler's id must never pass to a later message with the same bytes."""
        with suppress(BrokerConnectionError, DatabaseUnavailable):
            if self.journal and self.journal.singly and self.is_open:
                self.journal.settle(everything=True)

    def _run(self) -> None:
        self.woken, self.busy_since = False, time.monotonic()
        try:
            seconds = self._step()
            self.faults = 0
        except (Exception, Interrupt) as error:
            seconds = self._recover(error)
        self.busy_since = None
        with self.scheduling:
            self.scheduled = seconds is not None or self.woken
            if self.scheduled:
                self.pool.submit(self._run, seconds or 0)

    def _recover(self, error: BaseException) -> float:
        if self.journal:
            self.journal.epoch = None
        if isinstance(error, LeaseLost):
            return 0
        report(f"{self.queue}: holding its messages", error)
        self._note_failing(explain(error))
        self.faults += 1
        return outage_pause(self.faults - 1)

    def _note_failing(self, reason: str) -> None:
        self.failing = (self.failing[0] if self.failing else time.monotonic(), reason)

    def _process(self, batch: Batch) -> float | None:
        if (again := self.processor.process(batch)) is None:
            self.failing = None
            return None
        self._note_failing(again.reason)
        return again.seconds

    def _step(self) -> float | None:
        """Returns the seconds until the next step, or None to wait for a message."""
        subscription = self.subscription
        if self.retiring and subscription and subscription.alive:
            self.finish()
            subscription.close()
        if subscription is None or not subscription.alive:
            self.retired = self.retiring
            return None
        leaving = self.give_way = self.give_way and subscription.probe()[1] > 0
        if self.journal is None or self.journal.subscription is not subscription:
            self.journal = Journal(self.queue, subscription, singly=not self.processor.batched)
            self.failing = None
        journal = self.journal

        # A queue that is busy alone takes half, so that the other half arrives meanwhile. One that gives way
        # works off all that it holds, which the next consumer would have to receive again.
        takes_all = leaving or self.pool.busy > 1
        most = self.processor.batch_size(subscription.prefetch // (1 if takes_all else 2))
        if not (deliveries := subscription.peek(most)):
            journal.settle_if_due()
            self.failing, self.give_way = None, False
            return None
        if journal.epoch is None:
            journal.claim()
            self.has_kept = True
            return 0
        if deliveries[0].returns >= MOST_RETURNS:
            self._shelter(deliveries, journal)
            return 0
        if self.has_kept and (kept := Kept.next_for(self.queue, min(most, KEPT_BATCH))):
            return self._process_kept(kept, journal) or 0
        self.has_kept = False
        if max(self.gathered, LEAST_FLOOD) < len(deliveries) < most and subscription.probe()[0]:
            self.gathered = len(deliveries)
            return (most - len(deliveries)) * SECONDS_PER_ARRIVAL
        self.gathered = 0

        if nudges := [i for i, delivery in enumerate(deliveries) if delivery.routing_key == NUDGE]:
            deliveries = deliveries[: nudges[0] or 1]
        take_stamps = partial(journal.stamp, deliveries)
        batch = Batch(self.queue, deliveries, take_stamps, journal.inherited, journal.committed)
        if deliveries[0].routing_key == NUDGE:
            # This fails if messages were handed over since the claim, and then it claims again.
            with transaction():
                batch.take_stamps(self.queue)
        elif (seconds := self._process(batch)) is not None:
            return seconds
        journal.ack(len(deliveries))
        if leaving:
            self.give_way = False
            self.open(subscription.prefetch)
            return None
        if len(deliveries) == most > 1:
            self.flooded_at = time.monotonic()
        journal.settle_if_due()  # Never before the work, which would wait for it.
        return 0 if subscription.peek(1) else None

    def _shelter(self, deliveries: list[Delivery], journal: Journal) -> None:
        """Move them to the kept messages, which go before whatever else is in the queue."""
        with transaction():
            stamped = zip(deliveries, journal.stamp(deliveries, self.queue), strict=True)
            done = journal.committed if self.processor.batched else 0
            due = ((d, stamp) for d, stamp in stamped if d.routing_key != NUDGE and (d.stamp or stamp > done))
            Kept.keep(due, self.queue)
        self.exchange.put([Delivery(NUDGE, b"", uuid.uuid4().hex)], self.queue)
        journal.ack(len(deliveries))
        self.has_kept = True

    def _process_kept(self, kept: list[Kept], journal: Journal) -> float | None:
        def take_stamps(lock: str) -> list[int]:
            journal.stamp([], lock)
            if self.processor.batched:  # Its transaction also stores them, so a crash cannot repeat that.
                Kept.delivered(kept)
            return [row.stamp for row in kept]

        deliveries = [
            Delivery(
                row.routing_key,
                bytes(row.body),
                row.message_id,
                row.stamp,
                headers=row.headers,
                timestamp=row.timestamp,
            )
            for row in kept
        ]
        seconds = self._process(Batch(self.queue, deliveries, take_stamps, kept[-1].stamp))
        if seconds is None and not self.processor.batched:
            Kept.delivered(kept)
        return seconds
