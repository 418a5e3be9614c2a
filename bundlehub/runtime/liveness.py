"""Says whether a worker on this machine is alive, from files in the home and with no server.

A worker process holds a file lock, which shows at once when it dies. It also touches a file every few
seconds, which shows when it is frozen.
"""

import socket
import time
import uuid
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import SettingsError

BEAT_SECONDS, FROZEN_SECONDS = 5, 60


class Heartbeat:
    def __init__(self, home: Path) -> None:
        self.home, self.file = home, _folder(home) / f"{uuid.uuid4().hex}.beat"
        self.lock = _lock_of(self.file)

    def beat(self) -> None:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        if not self.lock.is_locked:
            live_workers(self.home)  # It clears away the files of workers that were killed.
            self.lock.acquire()
        self.file.touch()

    def end(self) -> None:
        self.lock.release()
        _remove(self.file)


def live_workers(home: Path) -> int:
    """How many worker processes with this home run on this machine, and are not frozen."""
    count = 0
    for file in _folder(home).glob("*.beat"):
        try:
            _lock_of(file).acquire(blocking=False).lock.release()
        except Timeout:
            with suppress(FileNotFoundError):  # Its worker has just ended.
                count += time.time() - file.stat().st_mtime < FROZEN_SECONDS
        except OSError as error:
            raise SettingsError(f"{error}; run this as the same user as the worker") from None
        else:
            _remove(file)
    return count


def _lock_of(file: Path) -> FileLock:
    """A file of its own, since trying a lock may change its file's time."""
    return FileLock(file.with_suffix(".lock"), thread_local=False)


def _remove(file: Path) -> None:
    for path in (file, file.with_suffix(".lock")):
        with suppress(OSError):
            path.unlink()


def _folder(home: Path) -> Path:
    """By host name, since containers may share one home."""
    return home / "workers" / socket.gethostname()
