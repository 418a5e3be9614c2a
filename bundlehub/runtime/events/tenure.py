"""A worker's lease on one subscriber, and what becomes of a call that outlasts it.

A worker that cannot reach the database loses the lease, and another one delivers the later events. A call
that is still running could then overwrite their work. So it is interrupted. An interruption cannot take back
a request that is already on its way, so its event is also noted as late, and a correction follows.
"""

import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from dramatiq.middleware import Interrupt
from dramatiq.threading import raise_thread_exception

from ...errors import Postponed
from ...models.leases import Lease
from ...models.queues.events import EventBatch, Subscription
from .event import Event

_LOST = "this worker could not renew its lease on the subscriber"


class LeaseEnded(Interrupt):
    """Raised inside a subscriber whose worker no longer has the lease."""


class Tenure:
    def __init__(self, subscriber: str) -> None:
        self.subscriber, self.holder = subscriber, uuid.uuid4().hex
        self.lease_name = Subscription.lease_name(subscriber)
        self.until = 0.0  # On the monotonic clock.
        #: Whether a worker died while it was delivering the oldest batch, perhaps because of an event in it.
        self.suspect = False
        self._term = 0  # It rises whenever another worker may have had the lease.
        self._late: list[tuple[int, Event]] = []  # Each with the term in which its call began.
        self._caller: int | None = None  # The thread that is in the subscriber.
        self._interrupting = threading.Lock()

    @property
    def is_held(self) -> bool:
        return time.monotonic() < self.until

    def take(self, seconds: float) -> None:
        """Take or extend the lease, unless another worker holds it."""
        until = time.monotonic() + seconds * 0.9  # We stop a little before another worker may start.
        last = Lease.get_or_none(Lease.name == self.lease_name)
        is_free, is_ours = last is None or last.has_ended, last is not None and last.holder == self.holder
        if not is_ours:
            self._term += 1
        if is_free:
            Subscription.enrol(self.subscriber)
        taken = (is_free or is_ours) and Lease.take(self.lease_name, seconds, self.holder)
        if taken and last is not None and not is_ours and EventBatch.wait_for(self.subscriber):
            self.suspect = True  # A worker that stops in good order releases its leases.
        self.until = until if taken else 0

    def release(self) -> None:
        Lease.release(self.lease_name, self.holder)

    @contextmanager
    def delivering(self, events: Iterable[Event]) -> Iterator[None]:
        """Start the block only under the lease, and note its events as late if it ends without."""
        term = self._term
        if not self.is_held:
            raise Postponed(_LOST)
        try:
            yield
        finally:
            if not self.is_held or term != self._term:
                self._late += ((term, event) for event in events)

    def call(self, function: Callable[[Event], object], event: Event) -> None:
        """Call a subscriber in such a way that `interrupt_if_ended` can stop it."""
        with self.delivering([event]):
            try:
                try:
                    self._caller = threading.get_ident()
                    function(event)
                finally:
                    with self._interrupting:
                        self._caller = None
            except LeaseEnded:
                raise Postponed(_LOST) from None

    def interrupt_if_ended(self) -> None:
        with self._interrupting:
            if self._caller is not None and not self.is_held:
                raise_thread_exception(self._caller, LeaseEnded)
                self._caller = None

    def correct_late_events(self) -> None:
        """Queue a correction for each late event, unless no other worker has had the lease meanwhile."""
        while self._late:
            term, event = self._late[0]
            lease = Lease.get_or_none(Lease.name == self.lease_name)
            if lease is None or lease.holder != self.holder or term != self._term:
                EventBatch.add_correction(self.subscriber, event)
            del self._late[0]
