"""Runs one ordered stream of work on a shared thread pool, one step at a time."""

import threading
import time

from dramatiq.middleware import Interrupt

from ...errors import Postponed
from ...redaction import explain
from ..periodic import report
from ..retry import outage_pause
from .thread_pool import ThreadPool


class RetryLater(Postponed):
    """The oldest item has failed, and gets another try in `seconds`. The items behind it wait."""

    def __init__(self, reason: str, seconds: float) -> None:
        super().__init__(reason)
        self.seconds = seconds


class OrderedLoop:
    """Calls `step` on the pool's threads, but never on two at once. It holds no thread while it waits."""

    def __init__(self, name: str, items: str, pool: ThreadPool) -> None:
        self.name, self.items, self.pool = name, items, pool  # The log calls its work `items`.
        self.faults = 0  # How many steps in a row have ended in an unexpected error.
        self.busy_since: float | None = None
        self.failing: tuple[float, str] | None = None  # Since when the oldest item has been failing, and why.
        self.scheduled = self.woken = False
        self._scheduling = threading.Lock()

    def step(self) -> float | None:
        """Do some work. Return the seconds until the next step, or None to sleep until `wake`."""
        raise NotImplementedError

    def recover(self, error: BaseException) -> float:
        """Deal with an unexpected error of a step, such as an outage. Return the seconds until the next."""
        report(f"{self.name}: holding its {self.items}", error)
        self._note_failing(error)
        self.faults += 1
        return outage_pause(self.faults - 1)

    def wake(self) -> None:
        """Say that there is new work. Any thread may call this, and it never cuts a retry's delay short."""
        if self.woken:
            return
        with self._scheduling:
            self.woken = True
            if not self.scheduled:
                self.scheduled = True
                self.pool.submit(self._run)

    def _run(self) -> None:
        self.woken, self.busy_since = False, time.monotonic()
        try:
            seconds = self.step()
            self.faults = 0
        except RetryLater as retry:
            self._note_failing(retry)
            seconds, self.faults = retry.seconds, 0
        except (Exception, Interrupt) as error:
            seconds = self.recover(error)
        self.busy_since = None
        with self._scheduling:
            self.scheduled = seconds is not None or self.woken
            if self.scheduled:
                self.pool.submit(self._run, seconds or 0)

    def _note_failing(self, error: BaseException) -> None:
        self.failing = (self.failing[0] if self.failing else time.monotonic(), explain(error))
