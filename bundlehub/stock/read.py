"""Reads stock, prices and products."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache, reduce
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import msgspec

from ..clock import to_moment
from ..errors import BadInput
from ..models.results import Page, Results, T
from ..models.stock.decimals import EXACT
from ..models.stock.level_arithmetic import plain
from ..models.stock.reads import PRICES, PRODUCTS, STOCK, Selection, TableScanner
from .records import Price, Product, Stock, Total

Skus = str | Iterable[str] | None


class Rows(Results[T]):
    """Results in the order of SKU and place, which can also be paged by cursor."""

    def __init__(self, table: TableScanner, selection: Selection, record: Callable[..., T]) -> None:
        self._table, self._selection, self._record = table, selection, record
        self._key_length = len(table.key)

    def page(self, limit: int = 100, cursor: str | None = None) -> Page[T]:
        """Up to `limit` rows, after those of the page whose `next` is `cursor`.

        Rows that are written meanwhile make no other row repeat or go missing, as they would with an offset.
        """
        if limit < 1:
            raise BadInput("limit must be 1 or more")
        rows = list(islice(self._scan(self._key_in(cursor) if cursor else (), limit + 1), limit + 1))
        following = _cursor(rows[limit - 1][: self._key_length]) if len(rows) > limit else None
        return Page([self._record(*row) for row in rows[:limit]], following)

    def count(self) -> int:
        return self._table.count(self._selection)

    def _read(self, offset: int, limit: int | None) -> Iterator[T]:
        end = None if limit is None else offset + limit
        return (self._record(*row) for row in islice(self._scan((), end), offset, end))

    def _scan(self, after: Sequence[str], at_most: int | None) -> Iterator[Any]:
        return self._table.scan(self._selection, after, at_most)

    def _key_in(self, cursor: str) -> list[str]:
        try:
            key = msgspec.json.decode(base64.urlsafe_b64decode(f"{cursor}=="), type=list[str])
        except ValueError:
            key = []
        if len(key) != self._key_length:
            raise BadInput("the cursor is not the `next` of a page of this list")
        return key


class _Totals(Rows[Total]):
    def __init__(self, selection: Selection) -> None:
        super().__init__(STOCK, selection, _total)
        self._key_length = 1

    def count(self) -> int:
        return self._table.count(self._selection, skus=True)

    def _scan(self, after: Sequence[str], at_most: int | None) -> Iterator[Any]:
        return ((sku, list(rows)) for sku, rows in groupby(super()._scan(after, None), itemgetter(0)))


def get_stock(
    sku: Skus = None, *, city: str | None = None, location: str | None = None, sku_prefix: str | None = None
) -> Rows[Stock]:
    """The stock of one SKU, of many or of all: a row for each location that has reported it.

    `location` is a location's name in any city, or `CITY.LOCATION`.
    """
    return Rows(STOCK, Selection(_skus(sku), sku_prefix, city, location), _stock)


def get_totals(
    sku: Skus = None, *, city: str | None = None, location: str | None = None, sku_prefix: str | None = None
) -> Rows[Total]:
    """The rows of `get_stock`, summed for each SKU."""
    return _Totals(Selection(_skus(sku), sku_prefix, city, location))


def get_prices(
    sku: Skus = None,
    *,
    city: str | None = None,
    location: str | None = None,
    channel: str | None = None,
    currency: str | None = None,
    sku_prefix: str | None = None,
) -> Rows[Price]:
    """A row for each SKU, place and currency."""
    return Rows(PRICES, Selection(_skus(sku), sku_prefix, city, location, channel, currency), _price)


def get_products(
    sku: Skus = None,
    *,
    city: str | None = None,
    location: str | None = None,
    channel: str | None = None,
    sku_prefix: str | None = None,
) -> Rows[Product]:
    """The catalog entries: a row for each SKU and place."""
    return Rows(PRODUCTS, Selection(_skus(sku), sku_prefix, city, location, channel), _product)


def _skus(given: Skus) -> tuple[str, ...] | None:
    """Spell the SKUs as they are stored: as text, with no spaces around them."""
    if given is None:
        return None
    return tuple(str(each).strip() for each in ([given] if isinstance(given, str | int) else given))


def _cursor(key: Sequence[str]) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(key)).decode().rstrip("=")


@lru_cache(maxsize=1024)
def _place(place: str) -> tuple[str | None, str | None, str | None]:
    city, dot, location = place.partition(".")
    return (city, location, None) if dot else (None, None, place or None)


def _stock(sku: str, place: str, counted: str, moved: str, *stamps: int) -> Stock:
    quantity = Decimal(plain(EXACT.add(Decimal(counted), Decimal(moved))))
    return Stock(sku, *_place(place), quantity, to_moment(max(stamps)))


def _total(sku: str, rows: list[Any]) -> Total:
    levels = [_stock(*row) for row in rows]
    quantity = reduce(EXACT.add, (level.quantity for level in levels))
    return Total(sku, Decimal(plain(quantity)), len(levels), max(level.at for level in levels))


def _price(sku: str, place: str, currency: str, price: str, stamp: int) -> Price:
    return Price(sku, *_place(place), Decimal(price), currency, to_moment(stamp))


def _product(sku: str, place: str, stored: str) -> Product:
    fields = json.loads(stored)
    values = {name: json.loads(text, parse_float=Decimal) for name, (_, text, *_) in fields.items()}
    return Product(
        sku,
        *_place(place),
        name=values.pop("name", None),
        description=values.pop("description", None),
        images=tuple(values.pop("images", None) or ()),
        packaging=tuple(values.pop("packaging", None) or ()),
        attributes=values,
        at=to_moment(max(stamp for stamp, *_ in fields.values())),
    )
