"""One request at a time among all workers, as GitHub asks. That also keeps within its server time."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from ..leases import Lease

SHARE_SECONDS = 1  # A busy process has the turn this long, and then lets the others try.
TURN_SECONDS = SHARE_SECONDS + 11  # GitHub ends a request after 10. A worker that dies holds up the rest.
_LOOK_SECONDS = 0.02


class Line:
    """This process's threads that want a turn. Only the first asks the database whose turn it is."""

    def __init__(self, name: str) -> None:
        self._name, self._first = name, threading.Lock()
        self._threads: set[int] = set()
        self._taken_at: float | None = None
        self._share_ends_at = self._released_at = 0.0

    @contextmanager
    def turn(self) -> Iterator[None]:
        thread = threading.get_ident()
        try:
            self._threads.add(thread)
            with self._first:
                self._take()
                try:
                    yield
                finally:
                    self._threads.discard(thread)
                    if not self._threads:
                        self._release()
        finally:
            self._threads.discard(thread)  # Also if its time ran out while it waited.

    def _take(self) -> None:
        if is_new_share := time.monotonic() >= self._share_ends_at:
            # Leave the turn free until all who wait have looked. The gap between two requests is too short.
            self._release()
            time.sleep(max(0, self._released_at + 1.5 * _LOOK_SECONDS - time.monotonic()))
        if self._taken_at is None:
            while not Lease.take(self._name, TURN_SECONDS):
                time.sleep(_LOOK_SECONDS)
            self._taken_at = time.monotonic()
            if is_new_share:
                self._share_ends_at = self._taken_at + SHARE_SECONDS

    def _release(self) -> None:
        taken_at, self._taken_at = self._taken_at, None
        if taken_at and time.monotonic() - taken_at < TURN_SECONDS:  # After that it may be another's.
            Lease.release(self._name)
            self._released_at = time.monotonic()


line_for = cache(Line)
