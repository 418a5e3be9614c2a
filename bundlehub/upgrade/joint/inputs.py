"""The applications that a joint plan is made for."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ApplicationFiles:
    """An application's composer.lock and composer.json. Its `path` repositories lie in its `folder`.

    A `problem` says why the files cannot be relied on, and becomes the application's `error`.
    """

    name: str
    lock: bytes
    composer_json: bytes | None
    folder: Path | None = None
    problem: str | None = None


def followed_applications() -> Iterator[ApplicationFiles]:
    """The stored files of every application that the index follows, one at a time."""
    from ...models.bundles.applications import stored_files  # It loads the database's drivers.

    for each in stored_files():
        yield ApplicationFiles(each.name, each.composer_lock or b"", each.composer_json, problem=each.problem)
