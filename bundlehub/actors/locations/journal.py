"""Gives each message one arrival stamp, however often the broker delivers it.

A message may have no id, and its bytes may be sent again on purpose, so it is known by its position. Every
batch records its messages' digests in the transaction that applies it. Messages are acknowledged in order,
so what comes back after a crash starts with a tail of that record; those messages get their old stamps, and
applying a message twice with one stamp changes nothing.
"""

import time
from collections.abc import Sequence
from hashlib import blake2b
from itertools import takewhile

from ...brokers.exchange import Feed, Letter
from ...models.arrivals import DIGEST_BYTES, Arrival, QueueLog
from ...models.stock.lone import apply_alone
from ...stock.bodies import Update

# RabbitMQ writes acknowledgements to its disk lazily, so a crash of its own can bring back the latest ones.
SETTLE_SECONDS = 5


class Overtaken(Exception):
    """Somebody has claimed the queue since we did."""


def digest(letter: Letter) -> bytes:
    head = f"{letter.routing_key}\0{letter.message_id}\0".encode()
    return blake2b(head + letter.body, digest_size=DIGEST_BYTES).digest()


class Journal:
    """One feed's view of the record. After any fault it must claim again, as the commit may have landed."""

    def __init__(self, queue: str, feed: Feed, *, singly: bool) -> None:
        self.queue, self.feed, self.singly = queue, feed, singly
        self.epoch: int | None = None
        self.acked: int | None = None  # The stamp before that of the feed's oldest letter.
        self.inherited = 0  # The last stamp that earlier consumers gave out.
        self.digests: list[bytes] = []  # These two describe the feed's oldest letters.
        self.stamps: list[int] = []
        self.settling: tuple[float, int] | None = None

    def claim(self) -> None:
        epoch = QueueLog.claim(self.queue)
        # A feed that still stands after the claim is the active one; one that was cut off stops here.
        self.feed.probe()
        digests, stamps, doubtful = Arrival.recent(self.queue)
        if self.acked is None:
            self.inherited = stamps[-1] if stamps else 0
            start = self._resume(digests, doubtful)
            self.acked = stamps[start] - 1 if start < len(stamps) else self.inherited
        start = sum(stamp <= self.acked for stamp in stamps)
        self.epoch, self.digests, self.stamps = epoch, digests[start:], stamps[start:]

    def stamp(self, letters: Sequence[Letter], lock: int) -> list[int]:
        """The stamps of the feed's oldest letters. Call it first in a transaction; it takes the lock too."""
        digests = [digest(letter) for letter in letters]
        known = 0
        for recorded, found in zip(self.digests, digests, strict=False):
            if recorded != found:
                del self.digests[known:], self.stamps[known:]
                break
            known += 1
        new = QueueLog.advance(
            self.queue, self.epoch or 0, b"".join(digests[known:]), self.feed.prefetch, lock
        )
        if new is None:
            raise Overtaken
        self.digests += digests[known:]
        self.stamps += new
        return [letter.stamp or stamp for letter, stamp in zip(letters, self.stamps, strict=False)]

    def apply_alone(self, letter: Letter, place: str, update: Update, receipt: str | None, lock: int) -> bool:
        """Stamp and apply the feed's only letter in one step, if it is new and in order."""
        if self.digests or letter.stamp or self.epoch is None:
            return False
        found, prefetch = digest(letter), self.feed.prefetch
        stamp = apply_alone(
            place,
            update,
            receipt,
            queue=self.queue,
            epoch=self.epoch,
            digest=found,
            prefetch=prefetch,
            lock=lock,
        )
        if stamp is not None:
            self.digests, self.stamps = [found], [stamp]
        return stamp is not None

    def ack(self, count: int) -> None:
        self.feed.ack(count)
        self.acked = self.stamps[count - 1]
        del self.digests[:count], self.stamps[:count]
        self.settling = self.settling or (time.monotonic() + SETTLE_SECONDS, self.acked)

    def is_due(self) -> bool:
        return self.settling is not None and self.settling[0] <= time.monotonic()

    def settle_if_due(self) -> None:
        if self.is_due():
            self.settle()

    def settle(self, *, everything: bool = False) -> None:
        """Forget what the broker can no longer bring back, so that its like is never mistaken for it."""
        if self.settling and self.acked:
            self.feed.probe()
            until = self.acked if everything else self.settling[1]
            Arrival.forget(self.queue, until)
            self.settling = None if until == self.acked else (time.monotonic() + SETTLE_SECONDS, self.acked)

    def _resume(self, recorded: list[bytes], doubtful: int) -> int:
        """Where in the record the feed starts."""
        end, first = len(recorded), self.feed.peek(1)
        if not (first and first[0].redelivered and digest(first[0]) in recorded):
            return end
        if self.singly and digest(first[0]) == recorded[-1]:
            return end - 1
        letters = self._redelivered()
        run = [digest(letter) for letter in letters]
        # A run that stops short of the record's end is a replay only if more follows, out of our sight. Even
        # then it could be a snapshot sent twice, unless it has ids or was never known to be acknowledged.
        earliest = end - len(run)
        if len(run) >= self.feed.prefetch:
            earliest = (
                0 if any(b'"id"' in letter.body for letter in letters) else min(earliest, end - doubtful)
            )
        if any(letter.message_id for letter in letters):
            earliest = 0
        for start in range(max(earliest, 0), end):
            if (
                recorded[start : start + 1] == run[:1]
                and recorded[start : start + len(run)] == run[: end - start]
            ):
                return start
        return end

    def _redelivered(self) -> list[Letter]:
        """As many of the redelivered letters as the feed can hold."""
        while True:
            to_come, _ = self.feed.probe()
            self.feed.probe()  # What was on its way at the first answer is here at the second.
            letters = self.feed.peek(self.feed.prefetch)
            run = list(takewhile(lambda letter: letter.redelivered, letters))
            if not to_come or len(run) < len(letters) or len(letters) >= self.feed.prefetch:
                return run
