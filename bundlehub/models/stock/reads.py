"""Reads stock, prices and catalog entries in the order of their keys, a page at a time.

Each page is a separate statement that starts after the last key of the page before. So a reader holds no
cursor, transaction or lock between pages, and works behind a connection pooler and across threads.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import peewee

from ...clock import stamp_now
from ..fetching import fetch
from ..sql import place_json
from .levels import Stock
from .newest_value import GONE
from .price_rules import AMOUNT
from .prices import Price
from .products import Product
from .updates import Terms

SKUS_PER_STATEMENT = 500
_LAST_CHARACTER = "\U0010ffff"


@dataclass(frozen=True)
class Purchase:
    """When somebody buys, how much, and with which price list. `at` is None for the present."""

    at: int | None = None
    quantity: Decimal = Decimal(1)
    price_list: str = ""

    def conditions(self) -> Iterator[Any]:
        """Select the prices that apply to it."""
        at = stamp_now() if self.at is None else self.at
        yield Price.price_list.in_(sorted({"", self.price_list}))
        yield Price.valid_from <= at
        yield Price.valid_to.is_null() | (Price.valid_to > at)
        # A price without a tier is stored as the tier 1, and applies to half a unit too.
        quantity = peewee.Cast(peewee.Value(f"{max(self.quantity, Decimal(1)):f}"), "NUMERIC")
        yield (Price.min_quantity == "1") | (Price.min_quantity.cast("NUMERIC") <= quantity)


@dataclass(frozen=True)
class Selection:
    """Which rows to read. None selects all."""

    skus: tuple[str, ...] | None = None
    sku_prefix: str | None = None
    cities: tuple[str, ...] | None = None
    locations: tuple[str, ...] | None = None
    channels: tuple[str, ...] | None = None
    currencies: tuple[str, ...] | None = None
    price_lists: tuple[str, ...] | None = None
    purchase: Purchase | None = None
    only_announced: bool = False


@dataclass(frozen=True)
class TableScanner:
    """A row is a tuple: the columns of `key`, which starts with the SKU, and then those of `values`."""

    model: Any
    key: tuple[peewee.Field, ...]
    values: tuple[peewee.Field, ...]
    page_size: int
    #: Leaves out the rows that only remember an ended price or a deleted entry.
    is_present: Any = None

    def scan(
        self, selection: Selection, after: Sequence[str] = (), at_most: int | None = None
    ) -> Iterator[Any]:
        """Yield the rows after the key, or key prefix, `after`.

        `at_most` limits the page size and not the total.
        """
        size = min(self.page_size, at_most or self.page_size)
        for skus in self._runs_of_skus(selection, after):
            while True:
                rows = fetch(self._query(selection, skus, after).order_by(*self.key).limit(size))
                if len(rows) < size:
                    yield from rows
                    break
                # A SKU's rows come from one statement, so that their sum is that of one moment.
                rows = [row for row in rows if row[0] != rows[-1][0]] or rows
                yield from rows
                after = rows[-1][: len(self.key)]

    def count(self, selection: Selection, key_length: int) -> int:
        """How many different values the first columns of the key have."""
        queries = (self._query(selection, run, ()) for run in self._runs_of_skus(selection, ()))
        keys = (
            query.select(*self.key[:key_length]).distinct(key_length < len(self.key)) for query in queries
        )
        return sum(fetch(peewee.Select([each], [peewee.SQL("count(*)")]))[0][0] for each in keys)

    def has_any(self, selection: Selection) -> bool:
        return bool(fetch(self.model.select(self.model.sku).where(*self._conditions(selection)).limit(1)))

    def find_skus(self, condition: Any, selection: Selection, limit: int) -> list[str]:
        query = self._query(selection, None, ()).select(self.model.sku).where(condition).distinct()
        return [sku for (sku,) in fetch(query.order_by(self.model.sku).limit(limit))]

    def places(self) -> list[dict[str, str]]:
        """Every place that has a row. This reads the whole table."""
        return [place_json(place) for (place,) in fetch(self.model.select(self.model.place).distinct())]

    def _runs_of_skus(self, selection: Selection, after: Sequence[str]) -> Iterable[list[str] | None]:
        if selection.skus is None:
            return [None]
        wanted = {self.model.sku.db_value(each) for each in selection.skus if not after or each >= after[0]}
        return peewee.chunked(sorted(wanted), SKUS_PER_STATEMENT)

    def _query(self, selection: Selection, skus: list[str] | None, after: Sequence[str]) -> Any:
        # We give the index a single plain lower bound. With two bounds, or with a row comparison beside a
        # list of SKUs, both databases start from the wrong one and read all earlier pages again.
        sku, prefix = self.model.sku, selection.sku_prefix or ""
        conditions = [sku >= max([prefix, *after[:1]]), *self._conditions(selection)]
        if skus is not None:
            conditions.append(sku.in_(skus))
        if after:
            columns = self.key[: len(after)]
            values = [column.db_value(value) for column, value in zip(columns, after, strict=True)]
            conditions.append((sku != after[0]) | (peewee.Tuple(*columns) > peewee.Tuple(*values)))
        return self.model.select(*self.key, *self.values).where(*conditions)

    def _conditions(self, selection: Selection) -> Iterator[Any]:
        """Prefixes are ranges, since LIKE ignores letter case on SQLite alone."""
        place = self.model.place
        if selection.sku_prefix:
            yield self.model.sku <= selection.sku_prefix + _LAST_CHARACTER
        if self.is_present is not None:
            yield self.is_present
        if selection.cities is not None:
            yield _any(place.between(f"{city}.", f"{city}.{_LAST_CHARACTER}") for city in selection.cities)
        if selection.locations is not None:
            yield _any(_is_location(place, name) for name in selection.locations)
        if selection.channels is not None:
            yield place.in_(selection.channels)
        if selection.currencies is not None:
            yield Price.currency.in_([each.upper() for each in selection.currencies])
        if selection.price_lists is not None:
            yield Price.price_list.in_(selection.price_lists)
        if selection.only_announced:
            yield Price.announced == 1
        if selection.purchase:
            yield from selection.purchase.conditions()


def _any(conditions: Iterable[Any]) -> Any:
    return peewee.NodeList([peewee.SQL("1 = 0"), *conditions], " OR ", parens=True)


def _is_location(place: Any, name: str) -> Any:
    if "." in name:
        return place == name
    ending = place.db_value(f".{name}")
    return peewee.fn.substr(place, peewee.fn.length(place) - len(ending) + 1) == peewee.Value(ending)


STOCK = TableScanner(
    Stock, (Stock.sku, Stock.place), (Stock.counted, Stock.moved, Stock.counted_at, Stock.moved_at), 5000
)
PRICES = TableScanner(
    Price,
    (Price.sku, Price.place, *(getattr(Price, name) for name in Terms._fields)),
    (*(getattr(Price, name) for name in AMOUNT), Price.stamp),
    5000,
    Price.price != GONE,
)
# An entry may be large, so its pages are small.
PRODUCTS = TableScanner(Product, (Product.sku, Product.place), (Product.fields,), 100, Product.deleted == 0)
