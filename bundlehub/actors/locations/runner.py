"""Works through one queue, a batch at a time, and retries in place so that the order holds."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from dramatiq.common import compute_backoff
from dramatiq.errors import BrokerConnectionError
from dramatiq.middleware.threading import Interrupt

from ...brokers.exchange import Feed, Letter
from ...errors import DatabaseUnavailable
from ...models.database import transaction
from ...models.kept import Kept
from ...models.sql import lock_key
from ...redaction import explain
from ...stock.layout import Queue
from ..base import log
from .handlers import Attempts
from .journal import Journal, Overtaken
from .pool import Pool
from .storing import Stamper, set_aside, store, store_alone
from .topology import exchange

#: The routing key of an empty letter that makes a queue's consumer look for kept messages.
NUDGE = "(nudge)"
KEPT_BATCH = 200
LONGEST_WAIT_MS = 8000


class Runner:
    """At most one thread is inside a runner. Others only set `wanted` and `give_way`, and call `wake`."""

    def __init__(self, queue: Queue, pool_for: Callable[[Queue], Pool]) -> None:
        self.queue, self.pool_for = queue, pool_for
        self.wanted: Queue | None = queue
        self.feed: Feed | None = None
        self.journal: Journal | None = None
        self.attempts: Attempts | None = None
        self.give_way = self.has_kept = False
        self.flooded_at = 0.0
        self.faults = self.one_by_one = 0
        self.turn = threading.Lock()
        self.scheduled = self.stirred = False

    @property
    def is_open(self) -> bool:
        return self.feed is not None and self.feed.alive

    def open(self, prefetch: int) -> None:
        """Join the end of the queue's line of consumers."""
        feed = exchange().open(self.queue.queue, prefetch, self.wake)
        with self.turn:
            old, self.feed = self.feed, feed
        if old and old.alive:
            old.close()
        self.wake()

    def wake(self) -> None:
        if self.stirred:
            return
        with self.turn:
            self.stirred = True
            if not self.scheduled:
                self.scheduled = True
                self.pool_for(self.queue).submit(self._take_turn)

    def finish(self) -> None:
        """Leave the queue. A handler's id must never pass to a later message with the same bytes."""
        with suppress(BrokerConnectionError, DatabaseUnavailable):
            if self.journal and self.journal.singly and self.is_open:
                self.journal.settle(everything=True)

    def _take_turn(self) -> None:
        self.stirred = False
        try:
            seconds = self._step()
            self.faults = 0
        except (Exception, Interrupt) as error:
            seconds = self._recover(error)
        with self.turn:
            self.scheduled = seconds is not None or self.stirred
            if self.scheduled:
                self.pool_for(self.queue).submit(self._take_turn, seconds or 0)

    def _recover(self, error: BaseException) -> float:
        if self.journal:
            self.journal.epoch = None
        if isinstance(error, Overtaken):
            return 0
        self.faults, delay = compute_backoff(self.faults, factor=100, max_backoff=LONGEST_WAIT_MS)
        if isinstance(error, DatabaseUnavailable | BrokerConnectionError):
            log.warning("%s: holding its messages: %s", self.queue.queue, explain(error))
        else:
            log.error("%s: holding its messages", self.queue.queue, exc_info=error)
        return delay / 1000

    def _step(self) -> float | None:
        """Returns the seconds until the next step, or None to wait for a letter."""
        feed, wanted = self.feed, self.wanted
        if wanted != self.queue:
            if feed and feed.alive:
                self.finish()
                feed.close()
            self.queue = wanted or self.queue
            return None
        if feed is None or not feed.alive:
            return None
        if self.journal is None or self.journal.feed is not feed:
            self.journal = Journal(self.queue.queue, feed, singly=bool(self.queue.builder.handler))
        journal = self.journal
        if self.give_way:
            self.give_way = False
            if feed.probe()[1]:
                self.open(feed.prefetch)
                return None

        most = 1 if journal.singly or self.one_by_one else feed.prefetch // 2
        if not (letters := feed.peek(most)):
            journal.settle_if_due()
            return None
        if journal.epoch is None:
            journal.claim()
            self.has_kept = True
            return 0
        lock = lock_key(self.queue.type, self.queue.place)
        if self.has_kept and (kept := Kept.next_for(self.queue.queue, min(most, KEPT_BATCH))):
            return self._deliver_kept(kept, journal, lock)
        self.has_kept = False

        if nudges := [i for i, letter in enumerate(letters) if letter.routing_key == NUDGE]:
            letters = letters[: nudges[0] or 1]
        seconds = None
        if len(letters) > 1 or self.one_by_one or not store_alone(self.queue, letters[0], journal, lock):
            seconds = self._work(letters, lambda: journal.stamp(letters, lock), journal.inherited)
        if seconds is None:
            journal.ack(len(letters))
            if len(letters) == most > 1:
                self.flooded_at = time.monotonic()
            journal.settle_if_due()  # Never before the work, which would wait for it.
            if not feed.peek(1):
                return None
        return seconds or 0

    def _deliver_kept(self, kept: Sequence[Kept], journal: Journal, lock: int) -> float:
        letters = [Letter(row.routing_key, bytes(row.body), row.message_id) for row in kept]
        stamps = [row.stamp for row in kept]
        seconds = self._work(letters, lambda: journal.stamp([], lock) + stamps, stamps[-1])
        if seconds is None:
            Kept.delivered(kept)
        return seconds or 0

    def _work(self, letters: Sequence[Letter], take_stamps: Stamper, seen_until: int) -> float | None:
        """Returns the seconds until another try, or None if the letters are dealt with."""
        first = letters[0]
        if first.routing_key != NUDGE and not self.queue.builder.handler:
            return self._store(letters, take_stamps)
        with transaction():
            (stamp,) = take_stamps()
        if first.routing_key == NUDGE:
            return None
        if self.attempts is None or (self.attempts.stamp, self.attempts.queue) != (stamp, self.queue):
            self.attempts = Attempts(self.queue, first, stamp)
        seconds = self.attempts.next(suspect=stamp <= seen_until)
        if seconds is None:
            self.attempts = None
        return seconds

    def _store(self, letters: Sequence[Letter], take_stamps: Stamper) -> float | None:
        try:
            self.apply(letters, take_stamps)
        except (Overtaken, DatabaseUnavailable):
            raise
        except Exception as error:
            # A fault that no check foresaw must cost one message, and not its batch or its queue.
            if not self.one_by_one:
                self.one_by_one = len(letters)
                raise
            assert self.journal
            self.journal.claim()
            with transaction():
                set_aside(self.queue.queue, letters[0], take_stamps()[0], explain(error))
        self.one_by_one = max(self.one_by_one - 1, 0)
        return None

    def apply(self, letters: Sequence[Letter], take_stamps: Stamper) -> None:
        store(self.queue, letters, take_stamps)


class Keeper(Runner):
    """Moves unrouted messages to the database, where they wait for a queue with their true arrival."""

    def apply(self, letters: Sequence[Letter], take_stamps: Stamper) -> None:
        with transaction():
            stamped = zip(letters, take_stamps(), strict=True)
            Kept.keep([(each.routing_key, each.message_id, stamp, each.body) for each, stamp in stamped])
