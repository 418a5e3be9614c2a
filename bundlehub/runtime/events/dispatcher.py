"""The thread that holds subscribers' leases for its worker, and looks out for their events."""

import threading
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from dramatiq.middleware import Interrupt

from ...errors import DatabaseUnavailable
from ...models.leases import Lease
from ...models.queues.events import EventBatch, Subscription
from ..ordered.thread_pool import Pool
from ..periodic import Companion, report
from .outboxes import Outbox

POLL_SECONDS = 0.1
LEASE_SECONDS = 10
RENEW_SECONDS = 2
OUTAGE_SECONDS = 2


@dataclass
class _Post:
    """An outbox, and this worker's hold on it."""

    outbox: Outbox
    held_until: float = 0  # On the monotonic clock.
    scheduled: bool = False
    working: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_held(self) -> bool:
        return time.monotonic() < self.held_until


class Dispatcher(Companion):
    """Each outbox may take a thread, so a slow subscriber holds up no other."""

    def __init__(self, outboxes: Iterable[Outbox]) -> None:
        super().__init__("events")
        self.posts = [_Post(outbox) for outbox in outboxes]
        self.pool = Pool("subscriber", len(self.posts))
        self.holder = uuid.uuid4().hex
        self.renew_at = 0.0

    def run(self) -> None:
        """It lets go by itself, as a worker that stops may take minutes to get round to joining it."""
        super().run()
        self.release(None)
        self.pool.stop()

    def join(self, timeout: float | None = None) -> None:
        threading.Thread.join(self, timeout)

    def step(self) -> float:
        try:
            if time.monotonic() >= self.renew_at:
                self.renew_at = time.monotonic() + RENEW_SECONDS
                for post in self.posts:
                    self._hold(post)
            for post in self.posts:
                if post.is_held and not post.scheduled and EventBatch.wait_for(post.outbox.subscriber):
                    post.scheduled = True
                    self._schedule(post, 0)
        except Exception as error:
            report("events", error)
            self.renew_at = 0
            self.stopping.wait(OUTAGE_SECONDS)
        return POLL_SECONDS if self.posts else LEASE_SECONDS

    def release(self, timeout: float | None) -> None:
        """A lease is kept up until its subscriber returns, or the next event could overtake that one."""
        posts = [post for post in self.posts if post.held_until]
        with suppress(DatabaseUnavailable):  # Then the leases run out.
            while posts:
                for post in list(posts):
                    if post.working.acquire(timeout=POLL_SECONDS):
                        post.held_until, self.renew_at = 0, 0
                        post.working.release()
                        posts.remove(post)
                        Lease.release(Subscription.lease_name(post.outbox.subscriber), self.holder)
                    elif post.held_until - time.monotonic() < LEASE_SECONDS / 2:
                        self._hold(post)

    def _hold(self, post: _Post) -> None:
        # We stop a little before the others may start.
        until = time.monotonic() + LEASE_SECONDS * 0.9
        subscriber = post.outbox.subscriber
        last = Lease.get_or_none(Lease.name == Subscription.lease_name(subscriber))
        is_free, was_anothers = not last or last.has_ended, last and last.holder != self.holder
        if is_free:
            Subscription.enrol(subscriber)
        held = (is_free or not was_anothers) and Lease.take(
            Subscription.lease_name(subscriber), LEASE_SECONDS, self.holder
        )
        if held and was_anothers and EventBatch.wait_for(subscriber):
            post.outbox.suspect = True
        post.held_until = until if held else 0

    def _schedule(self, post: _Post, seconds: float) -> None:
        self.pool.submit(lambda: self._work(post), seconds)

    def _work(self, post: _Post) -> None:
        seconds = None
        with post.working:
            try:
                if post.is_held and not (self.paused or self.stopping.is_set()):
                    seconds = post.outbox.deliver_some()
            except (Exception, Interrupt) as error:
                report(f"{post.outbox.subscriber}: holding its events", error)
                seconds = OUTAGE_SECONDS
        if seconds is None:
            post.scheduled = False
        else:
            self._schedule(post, seconds)
