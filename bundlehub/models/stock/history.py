"""The counts and movements behind a stock level.

A SKU may have millions of movements. So they are read a page at a time, and the entries of all locations are
put in order in a temporary SQLite file.
"""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from heapq import merge
from operator import itemgetter
from typing import Any

from ...clock import NEVER, to_moment
from ...errors import Unavailable
from ..results import Results
from ..rows import tuples
from ..sql import place_json
from .decimals import EXACT
from .level_arithmetic import CUT, ZERO, Level, plain
from .levels import Levels, Stock
from .movements import Movement
from .place import PlaceContext
from .skus import composed

_MOVEMENT, _COUNT = 0, 1  # A count includes movements with the same stamp, so it sorts after them.
READS = 5


class History(Results[dict[str, Any]]):
    """A SKU's entries, as they were when `read_history` was called."""

    def __init__(self, file: sqlite3.Connection, newest_first: bool) -> None:
        self._file, self._order = file, "stamp DESC, rowid DESC" if newest_first else "stamp, rowid"

    def count(self) -> int:
        return int(self._file.execute("SELECT count(*) FROM entry").fetchone()[0])

    def _read(self, offset: int, limit: int | None) -> Iterator[dict[str, Any]]:
        query = f"SELECT * FROM entry ORDER BY {self._order} LIMIT ? OFFSET ?"
        found = self._file.execute(query, (-1 if limit is None else limit, offset))
        for place, stamp, kind, name, change, quantity in found:
            yield {
                **place_json(place),
                "at": to_moment(stamp).isoformat(),
                "kind": kind,
                "id": name,
                "change": None if change is None else plain(Decimal(change)),
                "quantity": plain(Decimal(quantity)),
            }


def history(sku: str, places: Collection[str] | None = None) -> Iterator[dict[str, Any]]:
    """Yield a SKU's counts and movements, oldest first. `quantity` is the location's stock after each."""
    with read_history(sku, places) as entries:
        yield from entries


@contextmanager
def read_history(
    sku: str, places: Collection[str] | None = None, *, newest_first: bool = False
) -> Iterator[History]:
    sku = composed(sku)
    try:
        with closing(sqlite3.connect("", isolation_level=None)) as file:
            file.execute("CREATE TABLE entry (place, stamp, kind, id, change, quantity)")
            for (place,) in tuples(Stock.select(Stock.place).where(Stock.sku == sku).order_by(Stock.place)):
                if places is None or place in places:
                    _copy_entries(file, place, sku)
            file.execute("CREATE INDEX entry_stamp ON entry (stamp)")
            yield History(file, newest_first)
    except sqlite3.OperationalError as error:
        raise Unavailable(f"cannot sort the history in a temporary file: {error}") from None


def _copy_entries(file: sqlite3.Connection, place: str, sku: str) -> None:
    """We take no lock, so we start again if a count came or movements were folded meanwhile."""
    context = PlaceContext("inventory", place)
    level = Levels(context, [sku])[sku]
    for reads_left in reversed(range(READS)):
        file.execute("BEGIN")
        file.executemany("INSERT INTO entry VALUES (?, ?, ?, ?, ?, ?)", _entries(level, place, sku))
        before, level = level, Levels(context, [sku])[sku]
        if _without_movements(level) == _without_movements(before) or not reads_left:
            file.execute("COMMIT")
            return
        file.execute("ROLLBACK")


def _without_movements(level: Level) -> tuple[Any, ...]:
    return level.counted, level.counted_at, level.counts, level.baseline, level.folded_until


def _entries(level: Level, place: str, sku: str) -> Iterator[tuple[Any, ...]]:
    counts = level.past_counts()
    is_noted = bool(counts) and counts[-1][0] == level.counted_at
    if not is_noted and level.counted_at != NEVER:
        counts.append((level.counted_at, level.counted))
    is_cut = level.counts.startswith(CUT) and bool(counts)
    others = [(stamp, _COUNT, "count", None, quantity) for stamp, quantity in counts]
    if level.folded_until > level.counted_at:
        others.append((level.folded_until, _MOVEMENT, "folded", None, level.baseline))
    movements = (
        (stamp, _MOVEMENT, "movement", name, Decimal(change))
        for stamp, name, change in Movement.after(place, sku, counts[0][0] if is_cut else NEVER)
    )
    stock: Decimal | None = None if is_cut else ZERO
    time_and_rank = itemgetter(0, 1)
    events: Iterator[Any] = iter(merge(movements, sorted(others, key=time_and_rank), key=time_and_rank))
    for position, (stamp, _, kind, name, number) in enumerate(events):
        if kind == "count":
            change, stock = None if stock is None else EXACT.subtract(number, stock), number
            if change == 0 and not is_noted and stamp == level.counted_at and position:
                continue
        else:
            change, stock = number, EXACT.add(stock or ZERO, number)
        yield place, stamp, kind, name, None if change is None else str(change), str(stock)
