"""Recurring upkeep, on one thread of each worker process."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import dramatiq
from dramatiq.errors import BrokerConnectionError

from ...errors import BundlehubError
from ...models.leases import Lease
from ...redaction import explain
from ..base import log

Task = Callable[[], None]


@dataclass(frozen=True)
class _Chore:
    task: Task
    seconds: float
    everywhere: bool


_chores: list[_Chore] = []


def chore(seconds: float, *, everywhere: bool = False) -> Callable[[Task], Task]:
    """Run a short task at this interval, in one worker process of them all or in each."""

    def register(task: Task) -> Task:
        _chores.append(_Chore(task, seconds, everywhere))
        return task

    return register


class Chores(dramatiq.Middleware):
    def after_worker_boot(self, broker: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        self.stopping = threading.Event()
        threading.Thread(target=_run, args=(self.stopping,), name="chores", daemon=True).start()

    def before_worker_shutdown(self, broker: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        self.stopping.set()


def _run(stopping: threading.Event) -> None:
    # A worker that is restarted often must still get round to the rare chores.
    due = {each: time.monotonic() + min(each.seconds, 30) for each in _chores}
    while not stopping.wait(max(min(due.values()) - time.monotonic(), 0)):
        each = min(due, key=due.__getitem__)
        try:
            if each.everywhere or Lease.take(each.task.__name__, each.seconds * 0.9):
                each.task()
        except (BundlehubError, BrokerConnectionError) as error:
            log.warning("%s: %s", each.task.__name__, explain(error))
        except Exception:
            log.exception("%s failed", each.task.__name__)
        due[each] = time.monotonic() + each.seconds


@chore(3600)
def forget_ended_turns() -> None:
    Lease.forget_ended()
