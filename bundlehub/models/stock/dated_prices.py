"""What the passing of time does to prices. Each function does a limited amount, and says if it found any."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import peewee

from ...clock import stamp_now
from ..database import transaction
from ..rows import tuples
from ..sql import lock_place
from .changes import Watch
from .newest_value import ValueKey, Values
from .place import PlaceContext
from .price_rules import forget, name_of
from .prices import Price
from .shared_copies import Shared
from .updates import Terms

ROWS_AT_A_TIME = 5000


def announce_changes(watcher: Callable[[str], Watch]) -> bool:
    """Report the prices that have begun or ended since they were last written."""
    places = _overdue(Price.next_change, stamp_now())
    for place, keys in places.items():
        with transaction():
            lock_place("pricing", place)
            old = _read(place, keys)
            # Writing a price again marks the one in force, and notes its next change.
            again = {key: old[key] for key in keys if key in old}
            Price.write(PlaceContext("pricing", place, watcher("pricing")), old, again)
    return bool(places)


def forget_ended(before: int, watcher: Callable[[str], Watch]) -> bool:
    """Delete the dated prices that ended before this moment, and their shared copies."""
    places = _overdue(Price.ended_at, before)
    for place, keys in places.items():
        with transaction():
            lock_place("pricing", place)
            # A message may have extended one of them before we got the lock.
            of_these = (Price.place == place) & Price.sku.in_({sku for sku, _ in keys})
            ended = [key for _, key in _keys(of_these, Price.ended_at <= before)]
            old = _read(place, ended)
            Price.write(PlaceContext("pricing", place, watcher("pricing")), old, forget(old, ended))
    return bool(Shared.forget_ended(before) or places)


def _overdue(column: peewee.Field, moment: int) -> dict[str, list[ValueKey]]:
    """Some of the rows in which this column's moment has passed, by place."""
    places = defaultdict(list)
    for place, key in _keys(column <= moment, first=column):
        places[place].append(key)
    return places


def _keys(*conditions: Any, first: peewee.Field | None = None) -> list[tuple[str, ValueKey]]:
    terms = (getattr(Price, name) for name in Terms._fields)
    query = Price.select(Price.place, Price.sku, *terms).where(*conditions).limit(ROWS_AT_A_TIME)
    return [(row[0], (row[1], name_of(row[2:]))) for row in tuples(query.order_by(first) if first else query)]


def _read(place: str, keys: list[ValueKey]) -> Values:
    return Price.read_families(place, {(sku, Price.family(name)) for sku, name in keys})
