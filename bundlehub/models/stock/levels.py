"""The table of stock levels."""

from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from typing import Any

import peewee
from msgspec.structs import astuple

from ...clock import NEVER, to_moment
from ..database import Model
from ..fields import Text
from ..rows import tuples
from ..sql import Key, lookup, place_json, run, store_wide
from .changes import Change
from .level_arithmetic import ZERO, Level
from .place import PlaceContext

ROWS_PER_PAGE = 2000
_LEVEL = (
    *("counted", "moved", "baseline"),
    *("counted_at#", "moved_at#", "folded_until#", "undated_at#", "listed#", "counts", "count_marks"),
)
_COLUMNS = ", ".join(f"t.{name.rstrip('#')}" for name in ("sku", *_LEVEL))


class Stock(Model):
    """A stored `Level`. Its numbers are text, because SQLite would turn a DECIMAL into a float."""

    place = Key()
    sku = Key()
    counted = Text()
    moved = Text()
    baseline = Text()
    counted_at = peewee.BigIntegerField()
    moved_at = peewee.BigIntegerField()
    folded_until = peewee.BigIntegerField()
    undated_at = peewee.BigIntegerField(default=NEVER)
    listed = peewee.BigIntegerField(default=0)
    counts = Text(default="")
    count_marks = Text(default="", constraints=[peewee.SQL("DEFAULT ''")])

    class Meta:
        primary_key = peewee.CompositeKey("sku", "place")
        indexes = ((("place", "sku"), False),)  # Or each location's snapshot would read all locations' rows.

    @classmethod
    def by_location(cls) -> list[dict[str, Any]]:
        """For each location: how many SKUs it has, and the time of its latest count or movement."""
        latest = (peewee.fn.max(cls.counted_at), peewee.fn.max(cls.moved_at))
        query = cls.select(cls.place, peewee.fn.count(cls.sku), *latest).group_by(cls.place)
        return [
            {**place_json(place), "skus": skus, "at": to_moment(max(stamps)).isoformat()}
            for place, skus, *stamps in tuples(query.order_by(cls.place))
        ]


class Levels(dict[str, Level]):
    """Some of a location's levels, read to be changed and stored again."""

    def __init__(self, context: PlaceContext, skus: Collection[str]) -> None:
        query = lookup("bundlehub_stock", _COLUMNS, "t.sku = given.sku", "sku")
        super().__init__(
            (sku, Level(Decimal(counted), _decimal(moved), _decimal(baseline), *rest))
            for sku, counted, moved, baseline, *rest in run(query, [(sku,) for sku in skus], context.place)
        )
        self.context, self.stored = context, set(self)
        self.before = {sku: level.quantity for sku, level in self.items()} if context.watch else {}
        if len(self) < len(skus):
            swept_at = context.marks.swept_at
            self.update({sku: Level(counted_at=swept_at) for sku in skus if sku not in self})

    def store(self, levels: Mapping[str, Level] | None = None) -> None:
        """Store the given levels, or else all of them. Call it only once, and with the place locked."""
        if not (levels := self if levels is None else levels):
            return
        values = [
            (sku, str(level.counted), str(level.moved), str(level.baseline), *astuple(level)[3:])
            for sku, level in levels.items()
        ]
        all_new = self.stored.isdisjoint(levels)
        store_wide("bundlehub_stock", ["sku"], _LEVEL, self.context.place, values, all_new=all_new)
        if self.context.watch:
            self.report({sku: level.quantity for sku, level in levels.items()})

    def report(self, after: Mapping[str, Decimal | None]) -> None:
        place = place_json(self.context.place)
        changes = [
            Change("inventory", {"sku": sku, **place}, self.before.get(sku), quantity)
            for sku, quantity in after.items()
            if quantity != self.before.get(sku)
        ]
        if changes and self.context.watch:
            self.context.watch(changes)


def sku_pages(places: Collection[str], condition: Any = True, table: Any = Stock) -> Iterator[list[str]]:
    """The SKUs that these places have, a page at a time. The rows may be changed between pages."""
    query = table.select(table.sku).where(table.place.in_(list(places)), condition).order_by(table.sku)
    last = ""
    while skus := [sku for (sku,) in tuples(query.where(table.sku > last).limit(ROWS_PER_PAGE))]:
        yield list(dict.fromkeys(skus))
        last = skus[-1]


def _decimal(text: str) -> Decimal:
    return ZERO if text == "0" else Decimal(text)
