"""Reads the files that a composer.json points at, such as its `path` and `artifact` repositories.

Their addresses are untrusted, so nothing is read outside the application's folder and the given root.
Each method raises BadInput with the cause where it cannot answer.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

from ...composer.application import MAX_BYTES
from ...composer.manifest import load_object
from ...errors import BadInput, LimitExceeded
from ..plan.goal import Deadline

_ARCHIVES = (".zip", ".tar", ".gz", ".tgz")
_MISSING = "it does not exist, so Composer stops"


class Folder:
    def __init__(self, application: Path, root: Path | None, max_depth: int, deadline: Deadline) -> None:
        self._application, self._root = application.resolve(), (root or application).resolve()
        self._max_depth, self._deadline = max_depth, deadline

    def packages(self, pattern: str) -> list[dict[str, Any]]:
        """The composer.json of each folder that matches. As for Composer, a wildcard may match nothing."""
        with _reading():
            fixed = PurePosixPath(*takewhile(_is_literal, PurePosixPath(pattern).parts))
            if not any(map(Path.is_dir, self._matches(str(fixed)))):
                raise BadInput(_MISSING)
        return self.manifests(f"{pattern}/composer.json")

    def manifests(self, pattern: str) -> list[dict[str, Any]]:
        """The content of each JSON file that matches."""
        found = []
        with _reading():
            for path in filter(Path.is_file, self._matches(pattern)):
                with path.open("rb") as file:
                    found.append(load_object("a composer.json there", file.read(MAX_BYTES), self._max_depth))
        return found

    def check_has_no_archives(self, pattern: str) -> None:
        with _reading():
            if not (folders := list(filter(Path.is_dir, self._matches(pattern)))):
                raise BadInput(_MISSING)
            files = (file for path in folders for file in path.rglob("*"))
            if any(file.suffix.lower() in _ARCHIVES or file.is_symlink() for file in files):
                raise BadInput("archives are not opened")

    def _matches(self, pattern: str) -> Iterator[Path]:
        """Expand the pattern one segment at a time, so that no symlink leads out of the root or loops."""
        if pattern.startswith(("~", "$", "%")) or "{" in pattern:
            raise BadInput("variables and braces in a path are not expanded")
        found = {self._application}
        for part in PurePosixPath(pattern).parts:
            self._deadline.check()
            if _is_literal(part):
                found = {(each / part).resolve() for each in found}
            else:
                folders = map(self._permitted, found)
                found = {child.resolve() for each in folders for child in each.glob(part.replace("**", "*"))}
        return map(self._permitted, sorted(found))

    def _permitted(self, path: Path) -> Path:
        self._deadline.check()
        if not (path.is_relative_to(self._application) or path.is_relative_to(self._root)):
            raise BadInput(
                "it lies outside the application's folder; name a folder that holds it with --root"
            )
        return path


def _is_literal(part: str) -> bool:
    return not set(part) & set("*?[")


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, ValueError, LimitExceeded):
        raise BadInput("its files cannot be read") from None
