"""A small thread pool with delayed tasks, which many queues share."""

import heapq
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from ...models.database import engine

IDLE_SECONDS = 30
HUNG_SECONDS = 2


class _Thread(threading.Thread):
    pool: "ThreadPool"
    in_user_code_since: float | None = None


@contextmanager
def running_user_code() -> Iterator[None]:
    """Let this thread's pool, if it has one, replace the thread if the block hangs."""
    if not isinstance(thread := threading.current_thread(), _Thread):
        yield
        return
    if len(thread.pool.threads) > thread.pool.most_threads:
        engine().hang_up()  # Or hung calls could use up the database's connections.
    thread.in_user_code_since = time.monotonic()
    try:
        yield
    finally:
        thread.in_user_code_since = None


class ThreadPool:
    """Runs tasks as they fall due. Threads start on demand, and all but one end when idle.

    A thread that hangs in user code does not count towards `most_threads`.
    """

    def __init__(self, name: str, most_threads: int) -> None:
        self.name, self.most_threads = name, most_threads
        self.changed = threading.Condition()
        self.tasks: list[tuple[float, int, Callable[[], None]]] = []
        self.order = count()
        self.threads: set[_Thread] = set()
        self.busy = 0
        self.stopping = False

    def submit(self, task: Callable[[], None], seconds: float = 0) -> None:
        with self.changed:
            heapq.heappush(self.tasks, (time.monotonic() + seconds, next(self.order), task))
            # A pool thread that submits its own next task is about to be free, so no new one is needed.
            if threading.current_thread() not in self.threads:
                self._keep_one_free()
            self.changed.notify()

    def replace_hung_threads(self) -> None:
        """Call this now and then, since a pool whose threads all hang cannot notice that itself."""
        with self.changed:
            self._keep_one_free()

    def stop(self) -> None:
        with self.changed:
            self.stopping = True
            self.changed.notify_all()

    def join(self, timeout: float | None) -> None:
        began = time.monotonic()
        for thread in list(self.threads):
            thread.join(None if timeout is None else max(began + timeout - time.monotonic(), 0))

    def _room(self) -> int:
        """How many more threads it may have. This is negative once a thread that was replaced comes back."""
        hung_before = time.monotonic() - HUNG_SECONDS
        hung = sum((thread.in_user_code_since or hung_before) < hung_before for thread in self.threads)
        return self.most_threads + hung - len(self.threads)

    def _keep_one_free(self) -> None:
        if self.tasks and self.busy == len(self.threads) and self._room() > 0 and not self.stopping:
            self.threads.add(thread := _Thread(target=self._work, name=self.name, daemon=True))
            thread.pool = self
            thread.start()

    def _work(self) -> None:
        while task := self._take():
            try:
                task()
            finally:
                with self.changed:
                    self.busy -= 1
        if not self.stopping:
            engine().close()

    def _take(self) -> Callable[[], None] | None:
        idle_until = time.monotonic() + IDLE_SECONDS
        with self.changed:
            while not self.stopping and self._room() >= 0:
                moment = time.monotonic()
                if self.tasks and self.tasks[0][0] <= moment:
                    task = heapq.heappop(self.tasks)[2]
                    self.busy += 1
                    if self.tasks:
                        self._keep_one_free()
                        self.changed.notify()
                    return task
                if not self.tasks and moment > idle_until and len(self.threads) > 1:
                    break
                self.changed.wait(self.tasks[0][0] - moment if self.tasks else IDLE_SECONDS)
            self.threads -= {threading.current_thread()}
            self.changed.notify()  # This thread may have been the one that was woken for a task.
            return None
