"""JSON answers kept on disk, so that a server need only say that they have not changed."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

MAX_AGE_SECONDS = 30 * 24 * 3600  # An entry is deleted this long after a server last confirmed it.


class Saved(msgspec.Struct):
    content: Any  # None where the server has no such file.
    conditions: dict[str, str] = {}  # The headers that ask whether it has changed.


class Cache:
    """It is only a cache: a file that cannot be read or written counts as absent."""

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)  # A plan reads hundreds of small files, and pathlib is slow to name them.
        with suppress(OSError):
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # The database will be there too.
            folder.mkdir(mode=0o700, exist_ok=True)

    def get(self, key: str) -> tuple[Saved, float] | None:
        """Return the saved reply, and the time at which the server last confirmed it."""
        try:
            with open(self._path(key), "rb", buffering=0) as file:
                return msgspec.json.decode(file.read(), type=Saved), os.fstat(file.fileno()).st_mtime
        except (OSError, ValueError):
            return None

    def put(self, key: str, saved: Saved) -> None:
        # A file that is half written is no JSON, so it counts as absent too.
        with suppress(OSError), open(self._path(key), "wb", buffering=0) as file:
            file.write(msgspec.json.encode(saved))

    def confirm(self, key: str) -> None:
        with suppress(OSError):
            os.utime(self._path(key))

    def drop(self, key: str) -> None:
        with suppress(OSError):
            os.unlink(self._path(key))

    def tidy(self) -> None:
        with suppress(OSError):
            for entry in list(os.scandir(self._folder)):
                if entry.stat().st_mtime < time.time() - MAX_AGE_SECONDS:
                    os.unlink(entry.path)

    def _path(self, key: str) -> str:
        return f"{self._folder}/{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
