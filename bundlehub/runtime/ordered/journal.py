"""Gives each message one arrival stamp, however often the broker delivers it.

A stamp is a time in microseconds that is unique within its queue. A message may have no id, and a sender may
repeat the same bytes on purpose, so we recognise a redelivery by its position in the queue. The digests of
each batch are recorded in the database when the batch is stamped. Messages are acknowledged in order, so
after a crash the broker first delivers some tail of that record. Those messages get their old stamps back,
and the stamps show which of them were already applied.
"""

import time
from collections.abc import Sequence
from hashlib import blake2b
from itertools import takewhile

from ...brokers.exchange import Delivery, Receiver
from ...errors import Postponed
from ...models.queues.arrivals import DIGEST_BYTES, Arrival, QueueLog

# RabbitMQ writes acknowledgements to disk lazily, so if it crashes, acknowledged messages can come back. We
# keep them in the record for at least this long.
SETTLE_SECONDS = 5
# A classic queue in RabbitMQ 4 writes acknowledgements only when it is idle, when a message arrives, or when
# thousands have piled up.
UNWRITTEN_ACKS = 5000


class ClaimLost(Postponed):
    """Another consumer has claimed the queue since we did."""


def digest(delivery: Delivery) -> bytes:
    head = f"{delivery.routing_key}\0{delivery.message_id}\0".encode()
    return blake2b(head + delivery.body, digest_size=DIGEST_BYTES).digest()


class Journal:
    """One receiver's copy of the record of arrivals.

    After any error, `claim` must be called again, because the failed transaction may have been committed.
    """

    def __init__(self, queue: str, receiver: Receiver, *, singly: bool) -> None:
        self.queue, self.receiver, self.singly = queue, receiver, singly
        self.epoch: int | None = None
        self.acked: int | None = None  # The stamp just before the oldest unacknowledged one.
        self.inherited = 0  # The last stamp that earlier consumers gave out.
        self.committed = 0  # The last stamp whose message had been applied at the latest claim.
        self.applied_until: int | None = None  # A copy of `QueueLog.applied_until`.
        self.digests: list[bytes] = []  # The digests and stamps of the oldest deliveries.
        self.stamps: list[int] = []
        self.settle_at: float | None = None
        self.acks = 0
        self.marks: list[tuple[int, int]] = []  # A sample of `acks` and `acked` for each SETTLE_SECONDS.
        self.had_backlog = False

    def claim(self) -> None:
        """Become the queue's only writer, and read the record."""
        epoch = QueueLog.claim(self.queue)
        # If the receiver is still connected after the claim, it is the active one. Otherwise this raises.
        self.had_backlog |= self.receiver.probe()[0] > 0
        digests, stamps, doubtful = Arrival.recent(self.queue)
        last = stamps[-1] if stamps else 0
        self.applied_until = QueueLog.read_applied_until(self.queue)
        self.committed = last if self.applied_until is None else min(last, self.applied_until)
        if self.acked is None:
            self.inherited = last
            start = self._resume(digests, doubtful)
            self.acked = stamps[start] - 1 if start < len(stamps) else self.inherited
        start = sum(stamp <= self.acked for stamp in stamps)
        self.epoch, self.digests, self.stamps = epoch, digests[start:], stamps[start:]

    @property
    def was_interrupted(self) -> bool:
        """Whether an earlier consumer had started on the oldest delivery, and so may have died of it."""
        return bool(self.stamps) and self.stamps[0] <= self.inherited

    def stamp(self, deliveries: Sequence[Delivery], lock: str, applying: bool = True) -> list[int]:
        """Return the stamps of the oldest deliveries, and take the lock. Call it first in a transaction.

        `applying` says whether that transaction also applies the deliveries.
        """
        digests = [digest(delivery) for delivery in deliveries]
        known = 0
        for recorded, found in zip(self.digests, digests, strict=False):
            if recorded != found:
                del self.digests[known:], self.stamps[known:]
                break
            known += 1
        new = QueueLog.advance(
            self.queue, self.epoch or 0, b"".join(digests[known:]), self.receiver.prefetch, lock
        )
        if new is None:
            raise ClaimLost(f"another consumer has claimed {self.queue}")
        self.digests += digests[known:]
        self.stamps += new
        if applying and deliveries and self.applied_until is not None:
            last = max(self.stamps[len(deliveries) - 1], self.applied_until)
            self._note_applied_until(last if last < self.stamps[-1] else None)
        elif not (applying or self.singly) and new and self.applied_until is None:
            self._note_applied_until(new[0] - 1)
        return [delivery.stamp or stamp for delivery, stamp in zip(deliveries, self.stamps, strict=False)]

    def ack(self, count: int) -> None:
        self.receiver.ack(count)
        self.acked = self.stamps[count - 1]
        del self.digests[:count], self.stamps[:count]
        self.acks += count
        if self.settle_at is None:
            self._mark(self.acked)

    def is_due(self) -> bool:
        return self.settle_at is not None and self.settle_at <= time.monotonic()

    def settle_if_due(self) -> None:
        if self.is_due():
            self.settle()

    def settle(self, *, everything: bool = False) -> None:
        """Forget the arrivals that the broker can no longer redeliver.

        While an arrival is on record, a new message with the same bytes could be mistaken for it.
        """
        if not (self.settle_at and self.acked):
            return
        backlog = self.receiver.probe()[0] > 0
        limit = self.acks - (UNWRITTEN_ACKS if backlog or self.had_backlog else 0)
        written = [stamp for acks, stamp in self.marks if acks <= limit]
        if until := self.acked if everything else max(written, default=0):
            Arrival.forget(self.queue, until)
        self.marks = [mark for mark in self.marks if mark[1] > until]
        self.had_backlog, self.settle_at = backlog, None
        if until != self.acked:
            self._mark(self.acked)

    def _note_applied_until(self, stamp: int | None) -> None:
        QueueLog.write_applied_until(self.queue, stamp)
        self.applied_until = stamp

    def _mark(self, acked: int) -> None:
        self.settle_at = time.monotonic() + SETTLE_SECONDS
        if (self.acks, acked) not in self.marks[-1:]:
            self.marks.append((self.acks, acked))

    def _resume(self, recorded: list[bytes], doubtful: int) -> int:
        """Return the position in the record at which the receiver's deliveries start."""
        end, first = len(recorded), self.receiver.peek(1)
        if not (first and first[0].redelivered and digest(first[0]) in recorded):
            return end
        if self.singly and digest(first[0]) == recorded[-1]:
            return end - 1
        run = self._redelivered()
        start, is_cut_off = _position(run, recorded, 0), len(run) >= self.receiver.prefetch
        if any(each.message_id or (is_cut_off and b'"id"' in each.body) for each in run):
            return start
        # Messages without ids could also be a snapshot that was sent twice. We take them for a redelivery
        # only if they match up to the record's end, or if more follow beyond the prefetch and they may never
        # have been acknowledged.
        if is_cut_off and start + len(run) < end:
            self.receiver.fetch_beyond_prefetch(end - start)
            run = _run_of(self.receiver.peek(end - start))
        return _position(run, recorded, end - max(len(run), doubtful if is_cut_off else 0))

    def _redelivered(self) -> list[Delivery]:
        """Wait for as many of the redelivered messages as the receiver can hold, and return them."""
        while True:
            to_come, _ = self.receiver.probe()
            self.receiver.probe()  # Messages in flight during the first probe have arrived after the second.
            deliveries = self.receiver.peek(self.receiver.prefetch)
            run = _run_of(deliveries)
            if not to_come or len(run) < len(deliveries) or len(deliveries) >= self.receiver.prefetch:
                return run


def _run_of(deliveries: list[Delivery]) -> list[Delivery]:
    return list(takewhile(lambda delivery: delivery.redelivered, deliveries))


def _position(run: list[Delivery], recorded: list[bytes], earliest: int) -> int:
    """Return the first position from which the record matches the run, or else the record's end."""
    digests, end = [digest(delivery) for delivery in run], len(recorded)
    for start in range(max(earliest, 0), end):
        if [recorded[start]] == digests[:1] and recorded[start : start + len(run)] == digests[: end - start]:
            return start
    return end
