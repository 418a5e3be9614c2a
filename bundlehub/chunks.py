"""Splits a stream of items into lists of a bounded size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def chunks_by_size(
    items: Iterable[T], size_of: Callable[[T], int], size: int, most_items: int | None = None
) -> Iterator[list[T]]:
    """Yield the items in lists. A list ends once its items reach `size` together, or number `most_items`."""
    chunk, total = [], 0
    for item in items:
        chunk.append(item)
        total += size_of(item)
        if total >= size or len(chunk) == most_items:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk
