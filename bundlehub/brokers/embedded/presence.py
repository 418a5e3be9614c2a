"""Tells living consumers from dead ones, at once and without heartbeats.

Each consumer holds a file lock, which the system releases however the process ends.
"""

import uuid
from pathlib import Path

from filelock import FileLock, Timeout


class Presence:
    def __init__(self, home: Path) -> None:
        self.id = uuid.uuid4().hex
        self._lock = _lock(home, self.id)
        self._lock.acquire()

    def end(self) -> None:
        self._lock.release()
        Path(self._lock.lock_file).unlink(missing_ok=True)


def is_present(home: Path, presence_id: str) -> bool:
    lock = _lock(home, presence_id)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return True
    lock.release()
    Path(lock.lock_file).unlink(missing_ok=True)
    return False


def _lock(home: Path, presence_id: str) -> FileLock:
    return FileLock(home / "consumers" / f"{presence_id}.lock", thread_local=False)
