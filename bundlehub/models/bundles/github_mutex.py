"""Lets all workers together send GitHub one request at a time, as its secondary rate limits ask."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from ..leases import Lease

# A busy process keeps the turn for this long, and then lets the others try.
SHARE_SECONDS = 1
# The lease must outlast a request, which GitHub ends after 10 seconds.
TURN_SECONDS = SHARE_SECONDS + 11
_LOOK_SECONDS = 0.02


class GitHubMutex:
    """The threads of this process that wait to send a request. Only the first one polls for the lease."""

    def __init__(self, name: str) -> None:
        self._name, self._first = name, threading.Lock()
        self._threads: set[int] = set()
        self._holder: str | None = None  # Set while this process holds the lease.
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
            self._threads.discard(thread)  # Its time limit may have ended the wait.

    def _take(self) -> None:
        if is_new_share := time.monotonic() >= self._share_ends_at:
            # Leave the lease free until every waiting process has polled once, or we would win it again.
            self._release()
            time.sleep(max(0, self._released_at + 1.5 * _LOOK_SECONDS - time.monotonic()))
        if self._holder is None:
            holder = uuid.uuid4().hex
            while not Lease.take(self._name, TURN_SECONDS, holder):
                time.sleep(_LOOK_SECONDS)
            self._holder = holder
            if is_new_share:
                self._share_ends_at = time.monotonic() + SHARE_SECONDS

    def _release(self) -> None:
        holder, self._holder = self._holder, None
        if holder:
            Lease.release(self._name, holder)
            self._released_at = time.monotonic()


mutex_for = cache(GitHubMutex)
