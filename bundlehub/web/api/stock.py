"""Stock, prices and products, behind the token and paged by cursor."""

from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Any, get_type_hints
from urllib.parse import urlencode

from flask import Response, request, url_for

from ...errors import BadInput
from ...models.stock.decimals import encode
from ...settings import key_hint
from ...stock.read import Rows, get_prices, get_products, get_stock, get_totals
from ...stock.records import OPTIONAL_PRICE_FIELDS, Price
from ..paging import read_number
from . import describing as describe
from .schemas import (
    INTEGER,
    NEXT,
    OPTIONAL_TEXT,
    QUANTITY,
    TEXT,
    TIME,
    Schema,
    array,
    named,
    record,
)
from .token import require_token

PER_PAGE, MOST_PER_PAGE = 100, 1000

_EVERYWHERE = ("sku", "sku_prefix", "city", "location")
# For each list: the function that reads it, and the filters that it takes.
LISTS: dict[str, tuple[Callable[..., Rows[Any]], tuple[str, ...]]] = {
    "stock": (get_stock, _EVERYWHERE),
    "totals": (get_totals, _EVERYWHERE),
    "prices": (get_prices, (*_EVERYWHERE, "channel", "currency", "at", "quantity", "price_list")),
    "products": (get_products, (*_EVERYWHERE, "channel")),
}
_FILTERS = {
    "sku": "Only this SKU. Repeat it for several.",
    "sku_prefix": "Only SKUs that start with this.",
    "city": "Only this city's locations.",
    "location": "A location's name in any city, or CITY.LOCATION.",
    "channel": "Only this channel.",
    "currency": "A three-letter code.",
    "at": "The prices at this time or date, instead of now.",
    "quantity": "The prices for a buyer of this many units.",
    "price_list": "The prices for a buyer who has this list.",
}
_REPEATABLE = ("sku", "city", "location", "channel", "currency")
_PLACE = {"city": TEXT, "location": TEXT, "channel": TEXT}
_SCHEMAS: dict[Any, Schema] = {Decimal: QUANTITY, Decimal | None: QUANTITY, datetime | None: TIME}


def rows(name: str) -> Response:
    require_token()
    read, filters = LISTS[name]
    _check_parameters((*filters, "limit", "cursor"))
    given = request.args.to_dict(flat=False)
    found = read(
        **{key: given[key] if key in _REPEATABLE else given[key][0] for key in filters if key in given}
    )
    page = found.page(read_number("limit", PER_PAGE, MOST_PER_PAGE), request.args.get("cursor"))
    query = urlencode({**request.args.to_dict(flat=False), "cursor": page.next}, doseq=True)
    following = page.next and f"{url_for('.rows', name=name)}?{query}"
    # Flask's JSON would write a quantity as text.
    body = encode({"rows": [row.as_json() for row in page.rows], "next": following})
    return Response(body, mimetype="application/json", headers={"Cache-Control": "private, no-store"})


def _check_parameters(known: tuple[str, ...]) -> None:
    """A filter that was passed over in silence would answer with other rows than were asked for."""
    for key, values in request.args.lists():
        if key not in known:
            raise BadInput(f"unknown parameter {key[:40]!r}; {key_hint(key[:40], known)}")
        if len(values) > 1 and key not in _REPEATABLE:
            raise BadInput(f"{key} is given more than once; only {', '.join(_REPEATABLE)} may be")


ROUTES = {f"/api/<any({', '.join(LISTS)}):name>": rows}


def paths() -> dict[str, Any]:
    titles = {
        "stock": ("Stock", "Stock by SKU and location"),
        "totals": ("Total", "Each SKU's stock, summed over locations"),
        "prices": ("Price", "The price in force, by SKU, place and currency"),
        "products": ("Product", "Catalog entries by SKU and place"),
    }
    paging = [
        describe.query("limit", "Rows on a page.", describe.number(PER_PAGE, MOST_PER_PAGE)),
        describe.query("cursor", "Where the page starts. `next` holds it."),
    ]
    return {
        f"/api/{name}": describe.get(
            f"get{name.title()}",
            titles[name][1],
            record(rows=array(named(titles[name][0])), next=NEXT),
            errors=(400, 401),
            parameters=[
                *(
                    describe.query(key, _FILTERS[key], array(TEXT) if key in _REPEATABLE else TEXT)
                    for key in filters
                ),
                *paging,
            ],
            **describe.NEEDS_TOKEN,
        )
        for name, (_, filters) in LISTS.items()
    }


def schemas() -> dict[str, Schema]:
    price = TEXT | {"pattern": r"^[0-9]+(\.[0-9]+)?$"}
    types = get_type_hints(Price)
    conditions = {name: _SCHEMAS.get(types[name], TEXT) for name in OPTIONAL_PRICE_FIELDS}
    product = record(
        _PLACE,
        sku=TEXT,
        name=OPTIONAL_TEXT,
        description=OPTIONAL_TEXT,
        images=array(TEXT),
        packaging=array({"type": "object"}),
        at=TIME,
    )
    return {
        "Stock": record(_PLACE, sku=TEXT, quantity=QUANTITY, at=TIME),
        "Total": record(sku=TEXT, quantity=QUANTITY, available=QUANTITY, locations=INTEGER, at=TIME),
        "Price": record(_PLACE | conditions, sku=TEXT, price=price, currency=TEXT, at=TIME),
        "Product": product | {"additionalProperties": {"description": "Any other field that was sent."}},
    }
