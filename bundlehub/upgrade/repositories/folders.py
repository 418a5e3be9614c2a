"""Reads `path` and `artifact` repositories.

Their addresses are untrusted, so nothing outside the application's folder is read.
"""

from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from ...composer.application import MAX_BYTES
from ...composer.manifest import load_object
from ...errors import BadInput, LimitExceeded
from ..plan.goal import Deadline

_ARCHIVES = (".zip", ".tar", ".gz", ".tgz")


class Folder:
    def __init__(self, root: Path, max_depth: int, deadline: Deadline) -> None:
        self._root, self._max_depth, self._deadline = root.resolve(), max_depth, deadline

    def manifests(self, pattern: str) -> list[dict[str, Any]] | None:
        """The composer.json of each folder that matches. None unless there are some, and all can be read."""
        found = []
        with suppress(OSError, RuntimeError, ValueError, BadInput, LimitExceeded):
            for path in filter(Path.is_file, self._matches(f"{pattern}/composer.json")):
                self._deadline.check()
                with path.open("rb") as file:
                    found.append(load_object("composer.json", file.read(MAX_BYTES), self._max_depth))
            return found or None
        return None

    def has_no_archives(self, pattern: str) -> bool:
        with suppress(OSError, RuntimeError, ValueError, BadInput):
            folders = list(filter(Path.is_dir, self._matches(pattern)))
            files = (file for path in folders for file in path.rglob("*"))
            if folders:  # Composer stops at one that is missing.
                return not any(file.suffix.lower() in _ARCHIVES or file.is_symlink() for file in files)
        return False

    def _matches(self, pattern: str) -> list[Path]:
        """Expand the pattern one segment at a time, so that no symlink leads out of the folder or loops."""
        parts = PurePosixPath(pattern).parts
        if pattern.startswith(("/", "~", "$", "%")) or ".." in parts:
            raise BadInput("it leads out of the application's folder")
        found = {self._root}
        for part in parts:
            self._deadline.check()
            found = {child.resolve() for each in found for child in each.glob(part.replace("**", "*"))}
            if not all(each.is_relative_to(self._root) for each in found):
                raise BadInput("it leads out of the application's folder")
        return sorted(found)
