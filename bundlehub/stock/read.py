"""Reads stock, prices and products."""

import base64
import json
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from functools import lru_cache, reduce
from itertools import groupby, islice
from operator import itemgetter
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from ..clock import to_moment, to_stamp
from ..errors import BadInput
from ..models.results import Page, Results, T
from ..models.stock.decimals import EXACT
from ..models.stock.level_arithmetic import plain
from ..models.stock.newest_value import GONE
from ..models.stock.price_rules import AMOUNT, describe, rank
from ..models.stock.reads import PRICES, PRODUCTS, STOCK, Purchase, Selection, TableScanner
from ..models.stock.skus import composed
from ..models.stock.updates import Terms
from ..settings import get_settings
from .messages.values import quote, read_number
from .place_filters import Names, as_tuple, known_places
from .records import Price, Product, Stock, Total

# A price's row has the SKU and the place, the terms, the price with its details, and the stamp.
_PRICE = 2 + len(Terms._fields)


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
        return self._table.count(self._selection, self._key_length)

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

    def _scan(self, after: Sequence[str], at_most: int | None) -> Iterator[Any]:
        return ((sku, list(rows)) for sku, rows in groupby(super()._scan(after, None), itemgetter(0)))


class PricesInForce(Rows[Price]):
    def __init__(self, selection: Selection) -> None:
        super().__init__(PRICES, selection, _price)
        self._key_length = 3  # The SKU, the place and the currency.

    def _scan(self, after: Sequence[str], at_most: int | None) -> Iterator[Any]:
        # Several rows may apply for each one that is in force, so a short page needs some to spare.
        rows = super()._scan(after, at_most and at_most + 200)
        for _, rivals in groupby(rows, itemgetter(0, 1, 2)):
            first, *others = rivals
            yield max(first, *others, key=lambda row: rank(Terms(*row[2:_PRICE]))) if others else first


def stock_rows(selection: Selection) -> Rows[Stock]:
    return Rows(STOCK, selection, _stock)


def product_rows(selection: Selection) -> Rows[Product]:
    return Rows(PRODUCTS, selection, _product)


def get_stock(
    sku: Names = None, *, city: Names = None, location: Names = None, sku_prefix: str | None = None
) -> Rows[Stock]:
    """The stock of one SKU, of many or of all: a row for each location that has reported it.

    `location` is a location's name in any city, or `CITY.LOCATION`. Like `city`, it may be a list. A name
    that is no place raises `BadInput`.
    """
    return stock_rows(_select(sku, sku_prefix, city, location))


def get_totals(
    sku: Names = None, *, city: Names = None, location: Names = None, sku_prefix: str | None = None
) -> Rows[Total]:
    """The rows of `get_stock`, summed for each SKU."""
    return _Totals(_select(sku, sku_prefix, city, location))


def get_prices(
    sku: Names = None,
    *,
    city: Names = None,
    location: Names = None,
    channel: Names = None,
    currency: Names = None,
    sku_prefix: str | None = None,
    at: datetime | str | None = None,
    quantity: Decimal | float | str = 1,
    price_list: str | None = None,
) -> Rows[Price]:
    """The one price in force for each SKU, place and currency.

    It is the price at the moment `at`, or else now, for a buyer of `quantity` units. The prices of a list
    are considered only if `price_list` names it.
    """
    if not isinstance(price_list, str | int | None):
        raise BadInput(f"price_list takes one name, not {quote(price_list)}")
    if (units := read_number(str(quantity), "quantity")) <= 0:
        raise BadInput(f"quantity must be more than 0, not {quote(units)}")
    purchase = Purchase(_stamp(at), units, "" if price_list is None else str(price_list).strip())
    return PricesInForce(_select(sku, sku_prefix, city, location, channel, currency, purchase=purchase))


def stored_prices(
    sku: Names = None,
    *,
    city: Names = None,
    location: Names = None,
    channel: Names = None,
    currency: Names = None,
    price_list: Names = None,
) -> Results[Price]:
    """Every stored price, of any list, tier and time."""
    selection = _select(sku, None, city, location, channel, currency, price_lists=as_tuple(price_list))
    return Rows(PRICES, selection, _price)


def get_products(
    sku: Names = None,
    *,
    city: Names = None,
    location: Names = None,
    channel: Names = None,
    sku_prefix: str | None = None,
) -> Rows[Product]:
    """The catalog entries: a row for each SKU and place."""
    return product_rows(_select(sku, sku_prefix, city, location, channel))


def _select(
    sku: Names,
    sku_prefix: str | None,
    city: Names,
    location: Names,
    channel: Names = None,
    currency: Names = None,
    **of_prices: Any,
) -> Selection:
    skus = as_tuple(sku)
    return Selection(
        skus and tuple(map(composed, skus)),
        sku_prefix and composed(sku_prefix),
        known_places("city", city),
        known_places("location", location),
        known_places("channel", channel),
        as_tuple(currency),
        **of_prices,
    )


def _stamp(at: datetime | str | None) -> int | None:
    """A date alone is the start of that day, and a time with no zone is in the `timezone` setting."""
    if at is None:
        return None
    try:
        moment = datetime.fromisoformat(str(at).strip().upper())
    except ValueError:
        raise BadInput(f"at must be a time such as 2027-01-04T08:00:00Z, not {quote(at)}") from None
    if moment.tzinfo is None:
        if not (zone := get_settings().timezone):
            raise BadInput(f"at has no zone: {quote(str(at))}; add Z or an offset, or set `timezone`")
        moment = moment.replace(tzinfo=ZoneInfo(zone))
    return max(to_stamp(moment), 0)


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
    available = reduce(EXACT.add, (level.quantity for level in levels if level.quantity > 0), Decimal(0))
    at = max(level.at for level in levels)
    return Total(sku, Decimal(plain(quantity)), len(levels), at, Decimal(plain(available)))


def _price(*row: Any) -> Price:
    terms = _described(row[2:_PRICE] + row[_PRICE + 1 : -1])
    return Price(row[0], *_place(row[1]), Decimal(row[_PRICE]), at=to_moment(row[-1]), **terms)


@lru_cache(maxsize=1024)
def _described(values: tuple[Any, ...]) -> dict[str, Any]:
    return describe(dict(zip((*Terms._fields, *AMOUNT[1:]), values, strict=True)))


def _product(sku: str, place: str, stored: str) -> Product:
    fields = {name: value for name, value in json.loads(stored).items() if value[1] != GONE}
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
