"""What the reading functions return: frozen records, and lazy lists of them."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Record:
    def __getitem__(self, key: str) -> Any:
        """`tag["name"]` is `tag.name`, so that code written for the JSON reads a record too."""
        if key not in self.__dataclass_fields__:
            raise KeyError(key)
        return getattr(self, key)

    def as_json(self) -> dict[str, Any]:
        """The record as commands print it and the API sends it."""
        return {field.name: _plain(getattr(self, field.name)) for field in fields(self)}


def _plain(value: Any) -> Any:
    if isinstance(value, Record):
        return value.as_json()
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    return value.isoformat(timespec="seconds") if isinstance(value, datetime) else value


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    """One page of rows. `next` is the cursor of the following page, or None on the last."""

    rows: Sequence[T]
    next: str | None  # The cursor of the next page, if there is one.


class Results(Iterable[T]):
    """Rows that are read a page at a time while you iterate, and afresh each time."""

    def __iter__(self) -> Iterator[T]:
        return self._read(0, None)

    def __getitem__(self, part: slice) -> list[T]:
        """`results[30:60]` reads those rows."""
        if not isinstance(part, slice) or part.step or (part.start or 0) < 0 or (part.stop or 0) < 0:
            raise TypeError("results take a slice such as [30:60]; for one row, call first()")
        start = part.start or 0
        return list(self._read(start, None if part.stop is None else max(part.stop - start, 0)))

    def __bool__(self) -> bool:
        return self.first() is not None

    def first(self) -> T | None:
        return next(self._read(0, 1), None)

    @abstractmethod
    def count(self) -> int:
        """How many rows there are, counted by the database."""

    @abstractmethod
    def _read(self, offset: int, limit: int | None) -> Iterator[T]: ...
