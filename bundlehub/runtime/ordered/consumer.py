"""The ordered loop for one queue: it takes the oldest messages, processes them and acknowledges them."""

import time
import uuid
from contextlib import suppress
from functools import partial

from dramatiq.errors import BrokerConnectionError

from ...brokers.exchange import Delivery, Exchange, Receiver
from ...errors import DatabaseUnavailable
from ...models.database import transaction
from ...models.queues.unrouted import Kept
from .journal import ClaimLost, Journal
from .loop import OrderedLoop
from .processors import Batch, Processor
from .thread_pool import ThreadPool

#: The routing key of an empty message that makes a queue's consumer look for kept messages.
NUDGE = "(nudge)"
KEPT_BATCH = 200
# A quorum queue may drop a message that is returned to it too often. After this many returns we therefore
# move the message to the database.
MOST_RETURNS = 3
# Small batches cost the database a third more per message. So when more than LEAST_FLOOD messages are here
# and others still wait on the broker, we pause until those arrive. We never wait for unsent messages.
LEAST_FLOOD, SECONDS_PER_ARRIVAL = 50, 20e-6


class Consumer(OrderedLoop):
    """Only the pool's threads process messages. Other threads may call `open`, `wake` and `retire`."""

    def __init__(self, queue: str, processor: Processor, exchange: Exchange, pool: ThreadPool) -> None:
        super().__init__(queue, "messages", pool)
        self.queue, self.processor, self.exchange = queue, processor, exchange
        self.receiver: Receiver | None = None
        self.journal: Journal | None = None
        self.retiring = self.retired = False
        self.give_way = False  # Whether to hand the queue to another worker's consumer.
        self.has_kept = False
        self.flooded_at = 0.0  # When it last found a full batch waiting.
        self.gathered = 0  # The number of messages at the last pause. We pause only while it grows.

    @property
    def is_open(self) -> bool:
        return self.receiver is not None and self.receiver.alive

    def obstacle(self, patience: float, time_limit: float) -> str | None:
        """Say why the queue has been blocked for too long and what to do, or return None."""
        receiver, failing, busy_since = self.receiver, self.failing, self.busy_since
        if not (receiver and receiver.alive):
            return None
        if failing and (seconds := time.monotonic() - failing[0]) > patience:
            return (
                f"its oldest message has been failing for {seconds:.0f} s ({failing[1]}); mend the cause,"
                " or have the handler raise bundlehub.errors.Lasting to set it aside"
            )
        if busy_since and (seconds := time.monotonic() - busy_since) > time_limit + patience:
            return f"one try has taken {seconds:.0f} s; restart the worker, and give its sockets a timeout"
        return receiver.obstacle

    def open(self, prefetch: int) -> None:
        """Start to receive. If the queue has other consumers, this one waits behind them."""
        old, self.receiver = self.receiver, self.exchange.open(self.queue, prefetch, self.wake)
        if old and old.alive:
            old.close()
        self.wake()

    def retire(self) -> None:
        """Leave the queue once the work that is under way is done."""
        self.retiring = True
        self.wake()

    def finish(self) -> None:
        """Forget the acknowledged arrivals before leaving the queue.

        Otherwise a later message with the same bytes could be taken for a redelivery, and reach a handler
        with the id of the earlier one.
        """
        with suppress(BrokerConnectionError, DatabaseUnavailable):
            if self.journal and self.journal.singly and self.is_open:
                self.journal.settle(everything=True)

    def recover(self, error: BaseException) -> float:
        if self.journal:
            self.journal.epoch = None  # The failed transaction may have been committed, so we claim again.
        return 0 if isinstance(error, ClaimLost) else super().recover(error)

    def step(self) -> float | None:
        receiver = self.receiver
        if self.retiring and receiver and receiver.alive:
            self.finish()
            receiver.close()
        if receiver is None or not receiver.alive:
            self.retired = self.retiring
            return None
        leaving = self.give_way = self.give_way and receiver.probe()[1] > 0
        if self.journal is None or self.journal.receiver is not receiver:
            self.journal = Journal(self.queue, receiver, singly=not self.processor.batched)
            self.failing = None
        journal = self.journal

        # If only this queue is busy, we take half of the prefetch, so that the other half arrives meanwhile.
        # Before we hand the queue over we take everything, or the next consumer would have to receive it
        # again.
        takes_all = leaving or self.pool.busy > 1
        room = receiver.prefetch // (1 if takes_all else 2)
        most = self.processor.batch_size(room, journal.was_interrupted)
        if not (deliveries := receiver.peek(most)):
            journal.settle_if_due()
            self.failing, self.give_way = None, False
            return None
        if journal.epoch is None:
            journal.claim()
            self.has_kept = True
            return 0
        if deliveries[0].returns >= MOST_RETURNS:
            self._park_in_database(deliveries, journal)
            return 0
        if self.has_kept and self._process_kept(journal, room):
            return 0
        self.has_kept = False
        if max(self.gathered, LEAST_FLOOD) < len(deliveries) < most and receiver.probe()[0]:
            self.gathered = len(deliveries)
            return (most - len(deliveries)) * SECONDS_PER_ARRIVAL
        self.gathered = 0

        if nudges := [i for i, delivery in enumerate(deliveries) if delivery.routing_key == NUDGE]:
            deliveries = deliveries[: nudges[0] or 1]
        take_stamps = partial(journal.stamp, deliveries)
        batch = Batch(self.queue, deliveries, take_stamps, journal.was_interrupted, journal.committed)
        if deliveries[0].routing_key == NUDGE:
            # This fails if kept messages were assigned to the queue since our claim. We then claim it again,
            # and find them.
            with transaction():
                batch.take_stamps(self.queue, True)
        else:
            self.processor.process(batch)
            self.failing = None
        journal.ack(len(deliveries))
        if leaving:
            self.give_way = False
            self.open(receiver.prefetch)
            return None
        if len(deliveries) == most > 1:
            self.flooded_at = time.monotonic()
        journal.settle_if_due()  # This comes after the work, so that it adds no latency.
        return 0 if receiver.peek(1) else None

    def _park_in_database(self, deliveries: list[Delivery], journal: Journal) -> None:
        """Move the deliveries to the kept messages, which are processed before the rest of the queue."""
        with transaction():
            stamped = zip(deliveries, journal.stamp(deliveries, self.queue), strict=True)
            done = journal.committed if self.processor.batched else 0
            due = ((d, stamp) for d, stamp in stamped if d.routing_key != NUDGE and (d.stamp or stamp > done))
            Kept.keep(due, self.queue)
        self.exchange.put([Delivery(NUDGE, b"", uuid.uuid4().hex)], self.queue)
        journal.ack(len(deliveries))
        self.has_kept = True

    def _process_kept(self, journal: Journal, room: int) -> bool:
        """Process some of the queue's messages that wait in the database. Return whether there were any."""
        # Nothing records whether a worker has started on a kept message, so each one is a suspect.
        if not (kept := Kept.next_for(self.queue, self.processor.batch_size(min(room, KEPT_BATCH), True))):
            return False

        def take_stamps(lock: str, applying: bool) -> list[int]:
            journal.stamp([], lock)
            if applying:  # They are deleted in the transaction that applies them, so no crash repeats that.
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
        self.processor.process(Batch(self.queue, deliveries, take_stamps, suspect=True))
        self.failing = None
        if not self.processor.batched:
            Kept.delivered(kept)
        return True
