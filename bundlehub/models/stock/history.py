"""The counts and movements behind a stock level."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ...clock import NEVER, to_moment
from ..rows import tuples
from ..sql import place_json
from .decimals import EXACT
from .level_arithmetic import CUT, ZERO, Level, plain
from .levels import Levels, Stock
from .movements import Movement
from .place import PlaceContext

_MOVEMENT, _COUNT = 0, 1  # A count includes movements with the same stamp, so it sorts after them.
READS = 5


def history(sku: str, city: str | None = None, location: str | None = None) -> Iterator[dict[str, Any]]:
    """Yield a SKU's counts and movements, oldest first. `quantity` is the location's stock after each."""
    entries = []
    for (place,) in tuples(Stock.select(Stock.place).where(Stock.sku == sku).order_by(Stock.place)):
        where = place_json(place)
        if city in (None, where["city"]) and location in (None, place, where["location"]):
            entries += [(stamp, where, entry) for stamp, entry in _entries(*_read(place, sku))]
    for stamp, where, entry in sorted(entries, key=lambda each: each[0]):
        yield {**where, "at": to_moment(stamp).isoformat(), **entry}


def _read(place: str, sku: str) -> tuple[Level, list[Any]]:
    """Read a level with its movements. We take no lock, so we read again if the level changed meanwhile."""
    query = Movement.select(Movement.stamp, Movement.id, Movement.change)
    query = query.where(Movement.place == place, Movement.sku == sku).order_by(Movement.stamp, Movement.id)
    context = PlaceContext("inventory", place)
    level = Levels(context, [sku])[sku]
    for _ in range(READS):
        movements, before = list(tuples(query)), level
        if (level := Levels(context, [sku])[sku]) == before:
            break
    return level, movements


def _entries(level: Level, movements: list[Any]) -> Iterator[tuple[int, dict[str, Any]]]:
    counts = level.past_counts()
    is_noted = bool(counts) and counts[-1][0] == level.counted_at
    if not is_noted and level.counted_at != NEVER:
        counts.append((level.counted_at, level.counted))
    is_cut = level.counts.startswith(CUT) and bool(counts)
    start = counts[0][0] if is_cut else NEVER
    events = [(stamp, _COUNT, "count", None, quantity) for stamp, quantity in counts]
    events += [
        (stamp, _MOVEMENT, "movement", name, Decimal(n)) for stamp, name, n in movements if stamp > start
    ]
    if level.folded_until > level.counted_at:
        events.append((level.folded_until, _MOVEMENT, "folded", None, level.baseline))
    stock: Decimal | None = None if is_cut else ZERO
    for position, (stamp, _, kind, name, number) in enumerate(sorted(events, key=lambda each: each[:2])):
        if kind == "count":
            change, stock = None if stock is None else EXACT.subtract(number, stock), number
            if change == 0 and not is_noted and stamp == level.counted_at and position:
                continue
        else:
            change, stock = number, EXACT.add(stock or ZERO, number)
        yield (
            stamp,
            {
                "kind": kind,
                "id": name,
                "change": None if change is None else plain(change),
                "quantity": plain(stock),
            },
        )
