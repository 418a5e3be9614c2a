"""Stock, prices and products, behind the token and paged by cursor."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from flask import Response, request, url_for

from ...errors import BadInput
from ...models.stock.decimals import encode
from ...settings import key_hint
from ...stock.read import Rows, get_prices, get_products, get_stock, get_totals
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
    "prices": (get_prices, (*_EVERYWHERE, "channel", "currency")),
    "products": (get_products, (*_EVERYWHERE, "channel")),
}
_FILTERS = {
    "sku": "Only this SKU. Repeat it for several.",
    "sku_prefix": "Only SKUs that start with this.",
    "city": "Only this city's locations.",
    "location": "A location's name in any city, or CITY.LOCATION.",
    "channel": "Only this channel.",
    "currency": "A three-letter code.",
}
_PLACE = {"city": TEXT, "location": TEXT, "channel": TEXT}


def rows(name: str) -> Response:
    require_token()
    read, filters = LISTS[name]
    _check_parameters((*filters, "limit", "cursor"))
    given: dict[str, Any] = {key: request.args.get(key) for key in filters}
    found = read(**given | {"sku": request.args.getlist("sku") or None})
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
        if len(values) > 1 and key != "sku":
            raise BadInput(f"{key} is given more than once; only sku may be")


ROUTES = {f"/api/<any({', '.join(LISTS)}):name>": rows}


def paths() -> dict[str, Any]:
    titles = {
        "stock": ("Stock", "Stock by SKU and location"),
        "totals": ("Total", "Each SKU's stock, summed over locations"),
        "prices": ("Price", "Prices by SKU, place and currency"),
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
                    describe.query(key, _FILTERS[key], array(TEXT) if key == "sku" else TEXT)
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
        "Total": record(sku=TEXT, quantity=QUANTITY, locations=INTEGER, at=TIME),
        "Price": record(_PLACE, sku=TEXT, price=price, currency=TEXT, at=TIME),
        "Product": product | {"additionalProperties": {"description": "Any other field that was sent."}},
    }
