"""JSON answers kept on disk, so that a server need only say that they have not changed."""

import hashlib
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

KEPT_FOR = 30 * 24 * 3600  # Seconds since a server last vouched for it.


class Saved(msgspec.Struct):
    content: Any  # None where the server has no such file.
    conditions: dict[str, str] = {}  # The headers that ask whether it has changed.


class Cache:
    """It is only a cache: a file that cannot be read or written counts as absent."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str) -> tuple[Saved, float] | None:
        """With the time at which it was last known to be current."""
        try:
            path = self._path(key)
            return msgspec.json.decode(path.read_bytes(), type=Saved), path.stat().st_mtime
        except (OSError, ValueError):
            return None

    def put(self, key: str, saved: Saved) -> None:
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            draft = self._folder / f"{os.getpid()}-{threading.get_ident()}.tmp"
            draft.write_bytes(msgspec.json.encode(saved))
            draft.replace(self._path(key))

    def confirm(self, key: str) -> None:
        with suppress(OSError):
            os.utime(self._path(key))

    def drop(self, key: str) -> None:
        with suppress(OSError):
            self._path(key).unlink()

    def tidy(self) -> None:
        with suppress(OSError):
            for entry in list(os.scandir(self._folder)):
                if entry.stat().st_mtime < time.time() - KEPT_FOR:
                    os.unlink(entry.path)

    def _path(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
