"""Makes events from the stock, prices and catalog entries that exist, for a replay or a correction."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..models.queues.events import Happening
from ..models.stock.changes import Change
from ..models.stock.level_arithmetic import plain
from ..models.stock.reads import Selection
from ..runtime.events.event import Event
from ..runtime.events.replay import Table
from .queues.events import as_events
from .read import PricesInForce, product_rows, stock_rows
from .records import Price, Product, Stock

ROWS_PER_PAGE = 500
PRODUCTS_PER_PAGE = 100  # An entry may be large.

EventPage = tuple[Iterable[Happening], str | None]


def _stock_page(cursor: str | None) -> EventPage:
    page = stock_rows(Selection()).page(ROWS_PER_PAGE, cursor)
    return as_events(Change("inventory", _key(row), None, row.quantity) for row in page.rows), page.next


def _price_page(cursor: str | None) -> EventPage:
    # The clock may be ahead of the events. If we gave a price that was never announced, and it ended before
    # it was, no event would take it back.
    page = PricesInForce(Selection(only_announced=True)).page(ROWS_PER_PAGE, cursor)
    changes = (
        Change("pricing", _key(row) | {"currency": row.currency}, None, f"{row.price:f}") for row in page.rows
    )
    return as_events(changes), page.next


def _product_page(cursor: str | None) -> EventPage:
    page = product_rows(Selection()).page(PRODUCTS_PER_PAGE, cursor)
    return as_events(Change("catalog", _key(row), None, _fields(row)) for row in page.rows), page.next


def _correct_stock(event: Event) -> Iterator[Happening]:
    data = event.data
    row = stock_rows(_row_of(data)).first()
    quantity = plain(row.quantity) if row else None
    if quantity != data["after"]:
        yield _unchanged("stock.changed", data, quantity)
    if (in_stock := (quantity or 0) > 0) != ((data["after"] or 0) > 0):
        yield _unchanged("stock.back" if in_stock else "stock.out", data, quantity)


def _correct_price(event: Event) -> Iterator[Happening]:
    data = event.data
    row = PricesInForce(_row_of(data, currencies=(data["currency"],), only_announced=True)).first()
    if (row.price if row else None) != data["after"]:
        yield _unchanged(event.name, data, f"{row.price:f}" if row else None)


def _correct_product(event: Event) -> Iterator[Happening]:
    data = event.data
    row = product_rows(_row_of(data)).first()
    fields, told = _fields(row) if row else None, data["after"]
    if fields is not None and told is not None:
        fields = dict.fromkeys(told) | fields  # A field that is gone must be cleared in the copy too.
        is_outdated = any(fields[name] != value for name, value in told.items())
    else:
        is_outdated = fields != told
    if is_outdated:
        yield _unchanged(event.name, data, fields)


def _unchanged(name: str, data: Mapping[str, Any], value: Any) -> Happening:
    return name, {**data, "before": value, "after": value}


def _key(row: Stock | Price | Product) -> dict[str, str]:
    names = ("sku", "city", "location", "channel")
    return {name: value for name in names if (value := getattr(row, name)) is not None}


def _row_of(data: Mapping[str, Any], **more: Any) -> Selection:
    """Select an event's row, whose place may be gone. A builder that is `per: once` has the empty channel."""
    if "city" in data:
        return Selection((data["sku"],), locations=(f"{data['city']}.{data['location']}",), **more)
    return Selection((data["sku"],), channels=(data.get("channel", ""),), **more)


def _fields(row: Product) -> dict[str, Any]:
    lists = {"images": list(row.images), "packaging": list(row.packaging)}
    return {"name": row.name, "description": row.description, **lists, **row.attributes}


TABLES = (
    Table("stock", _stock_page, _correct_stock),
    Table("price", _price_page, _correct_price),
    Table("product", _product_page, _correct_product),
)
