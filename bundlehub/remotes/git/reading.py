"""Readers: generators that read objects, and yield a `Want` when they lack some.

They know nothing of the network. Run `together`, many of them share each round trip.
"""

from collections.abc import Generator, Iterable, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from .errors import TooLarge

COMMIT, TREE, BLOB, TAG = 1, 2, 3, 4

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Want:
    ids: Set[bytes]  # In hexadecimal, as everywhere in this package.
    depth: int = 0  # How many generations to send of each commit; 0 where none is a commit.
    subtrees: bool = False


Reader = Generator[Want, None, T]


class Objects(Protocol):
    @property
    def shallow(self) -> Set[bytes]:
        """The commits whose parents the repository itself lacks."""

    def __contains__(self, sha: bytes) -> bool: ...

    def read(self, sha: bytes) -> tuple[int, bytes]:
        """An object's type and content. Raises `TooLarge` for one that was too large to take in."""


def need(objects: Objects, ids: Iterable[bytes], depth: int = 0, subtrees: bool = False) -> Reader[None]:
    """Once this has run, each of the objects can be read."""
    if missing := {sha for sha in ids if sha not in objects}:
        yield Want(missing, depth, subtrees)


def together(*readers: Reader[Any]) -> Reader[list[Any]]:
    """Run the readers side by side, and return their results."""
    results: list[Any] = [None] * len(readers)
    running = dict(enumerate(readers))
    while running:
        wants = []
        for place, reader in list(running.items()):
            try:
                wants.append(next(reader))
            except StopIteration as stop:
                results[place] = stop.value
                del running[place]
        if wants:
            ids = {sha for want in wants for sha in want.ids}
            yield Want(ids, max(want.depth for want in wants), any(want.subtrees for want in wants))
    return results


def unless_too_large(reader: Reader[T]) -> Reader[T | None]:
    with suppress(TooLarge):
        return (yield from reader)
    return None
