"""A small thread pool with delayed tasks, which many queues share."""

import heapq
import threading
import time
from collections.abc import Callable
from itertools import count

from ...models.database import engine

IDLE_SECONDS = 30


class ThreadPool:
    """Runs tasks as they fall due. Threads start on demand, and all but one end when idle."""

    def __init__(self, name: str, most_threads: int) -> None:
        self.name, self.most_threads = name, most_threads
        self.changed = threading.Condition()
        self.tasks: list[tuple[float, int, Callable[[], None]]] = []
        self.order = count()
        self.threads: set[threading.Thread] = set()
        self.busy = 0
        self.stopping = False

    def submit(self, task: Callable[[], None], seconds: float = 0) -> None:
        with self.changed:
            heapq.heappush(self.tasks, (time.monotonic() + seconds, next(self.order), task))
            # A pool thread that submits its own next task is about to be free, so no new one is needed.
            if threading.current_thread() not in self.threads:
                self._keep_one_free()
            self.changed.notify()

    def stop(self) -> None:
        with self.changed:
            self.stopping = True
            self.changed.notify_all()

    def join(self, timeout: float | None) -> None:
        for thread in list(self.threads):
            thread.join(timeout)

    def _keep_one_free(self) -> None:
        if self.tasks and self.busy == len(self.threads) < self.most_threads and not self.stopping:
            self.threads.add(thread := threading.Thread(target=self._work, name=self.name, daemon=True))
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
            while not self.stopping:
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
            self.threads.discard(threading.current_thread())
            return None
