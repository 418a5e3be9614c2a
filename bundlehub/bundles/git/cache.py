"""The git cache on disk: where its entries are, how one is locked, and which are evicted."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from ...errors import Unavailable
from ...settings import MB, Settings
from .scratch import clear_abandoned, scratch_folder

_LOCK = "lock"
_CHECKOUTS = "checkouts"
_COUNTED = "counted"  # This file records the size limit that the cache last met. Any growth deletes it.
_BLOCK = 4096
_TRIM_TO = 0.9  # Leaves room, so that not every fetch evicts an entry.


def cache_folder(settings: Settings) -> Path:
    return settings.home / "git"


def name_for(url: str) -> str:
    return hashlib.sha256(url.encode(errors="replace")).hexdigest()[:32]


def entry_for(url: str, settings: Settings) -> Path:
    return cache_folder(settings) / "repositories" / name_for(url)


@contextmanager
def locked(entry: Path, settings: Settings) -> Iterator[None]:
    """Lock an entry and mark it as just used. The system frees the lock if the process dies."""
    _make_cache_folder(settings)
    entry.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(entry / _LOCK).acquire(settings.limits.stage_seconds, poll_interval=0.02):
            os.utime(entry)
            yield
    except Timeout:
        raise Unavailable("another process has been fetching this repository for too long") from None


def room_for_checkout(settings: Settings) -> AbstractContextManager[Path]:
    """A temporary folder, which belongs to no entry and does not count towards limits.cache_mb."""
    _make_cache_folder(settings)
    return scratch_folder(cache_folder(settings) / _CHECKOUTS)


def _make_cache_folder(settings: Settings) -> None:
    cache_folder(settings).mkdir(mode=0o700, parents=True, exist_ok=True)  # It may hold private code.


def empty(entry: Path) -> None:
    """Delete the contents of an entry that the caller has locked."""
    for path in entry.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != _LOCK:
            path.unlink(missing_ok=True)


def remove(entry: Path, wait: float) -> bool:
    """Delete an entry, unless it stays locked for `wait` seconds. A waiting process creates it anew."""
    try:
        with FileLock(entry / _LOCK, timeout=wait):
            shutil.rmtree(entry, ignore_errors=True)
    except OSError:
        return False
    return True


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """A temporary path to write to and then rename. No fsync is needed, since reads verify checksums."""
    path = folder / f"{uuid4().hex}.tmp"
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes) -> None:
    with draft_in(path.parent) as draft:
        draft.write_bytes(data)
        draft.replace(path)


def note_growth(settings: Settings) -> None:
    (cache_folder(settings) / _COUNTED).unlink(missing_ok=True)


def trim_cache(settings: Settings) -> None:
    """Remove killed workers' checkouts, and the least recently used entries past limits.cache_mb."""
    folder, limit = cache_folder(settings), settings.limits.cache_mb * MB
    clear_abandoned(folder / _CHECKOUTS)
    with suppress(OSError):
        if not folder.is_dir() or (folder / _COUNTED).read_bytes() == b"%d" % limit:
            return
    with suppress(OSError), FileLock(folder / "trim.lock", timeout=0):  # Another worker may be trimming.
        # This is written before measuring, so that a fetch during the count deletes it again.
        write_whole(folder / _COUNTED, b"%d" % limit)
        entries = sorted(_measure(folder / "repositories"))
        total = sum(size for _, size, _ in entries)
        goal = limit * _TRIM_TO if total > limit else limit
        for _, size, path in entries:
            if total > goal and remove(Path(path), wait=0):
                total -= size
        if total > limit:
            note_growth(settings)


def _measure(folder: Path) -> Iterator[tuple[float, int, str]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError), os.scandir(entry) as files:
                blocks = 1 + sum(-(-file.stat().st_size // _BLOCK) for file in files)
                yield entry.stat().st_mtime, blocks * _BLOCK, entry.path
