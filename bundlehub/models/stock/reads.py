"""Reads stock, prices and catalog entries in the order of their keys, a page at a time.

Each page is a separate statement that starts after the last key of the page before. So a reader holds no
cursor, transaction or lock between pages, and works behind a connection pooler and across threads.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import peewee

from ..fetching import fetch
from .levels import Stock
from .prices_and_products import Price, Product

SKUS_PER_STATEMENT = 500
_LAST_CHARACTER = "\U0010ffff"


@dataclass(frozen=True)
class Selection:
    """Which rows to read. None selects all."""

    skus: tuple[str, ...] | None = None
    sku_prefix: str | None = None
    city: str | None = None
    location: str | None = None
    channel: str | None = None
    currency: str | None = None


@dataclass(frozen=True)
class TableScanner:
    """A row is a tuple: the columns of `key`, which starts with the SKU, and then those of `values`."""

    model: Any
    key: tuple[peewee.Field, ...]
    values: tuple[peewee.Field, ...]
    page_size: int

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

    def count(self, selection: Selection, *, skus: bool = False) -> int:
        """How many rows there are, or how many different SKUs."""
        counted = peewee.fn.count(self.model.sku.distinct() if skus else self.model.sku)
        queries = (self._query(selection, run, ()) for run in self._runs_of_skus(selection, ()))
        return sum(fetch(query.select(counted))[0][0] for query in queries)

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
        if selection.city is not None:
            yield place.between(f"{selection.city}.", f"{selection.city}.{_LAST_CHARACTER}")
        if selection.location is not None and "." in selection.location:
            yield place == selection.location
        elif selection.location is not None:
            ending = place.db_value(f".{selection.location}")
            yield peewee.fn.substr(place, peewee.fn.length(place) - len(ending) + 1) == peewee.Value(ending)
        if selection.channel is not None:
            yield place == selection.channel
        if selection.currency is not None:
            yield self.model.currency == selection.currency.upper()


STOCK = TableScanner(
    Stock, (Stock.sku, Stock.place), (Stock.counted, Stock.moved, Stock.counted_at, Stock.moved_at), 5000
)
PRICES = TableScanner(Price, (Price.sku, Price.place, Price.currency), (Price.price, Price.stamp), 5000)
PRODUCTS = TableScanner(
    Product, (Product.sku, Product.place), (Product.fields,), 100
)  # An entry may be large.
