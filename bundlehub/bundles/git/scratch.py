"""Temporary folders that are removed after use, and later if their process was killed.

Each folder has a lock file beside it. The system frees the lock when its process dies.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(exist_ok=True)
    clear_abandoned(parent)
    with _owning(folder := parent / uuid4().hex):
        folder.mkdir()
        yield folder


def clear_abandoned(parent: Path) -> None:
    """Remove the folders that no living process uses."""
    for folder in parent.glob("*"):
        if not folder.suffix:
            with suppress(OSError), _owning(folder):
                pass


@contextmanager
def _owning(folder: Path) -> Iterator[None]:
    """Lock a folder, or raise an `OSError` if it is in use. Remove it at the end."""
    lock = folder.with_suffix(".lock")
    with FileLock(lock, timeout=0, thread_local=False):  # Async code may leave the block in another thread.
        try:
            yield
        finally:
            _remove(folder)
            with suppress(OSError):
                lock.unlink()


def _remove(folder: Path) -> None:
    """Whatever cannot be removed now is tried again by `clear_abandoned`."""
    shutil.rmtree(folder, ignore_errors=True)
    # What remains lies in folders that were made read-only.
    for parent, names, _ in os.walk(folder):
        for name in names:
            if not (path := Path(parent, name)).is_symlink():
                with suppress(OSError):
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
