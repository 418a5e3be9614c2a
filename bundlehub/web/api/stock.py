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
from .token import require_token, routes

PER_PAGE, MOST_PER_PAGE = 100, 1000

_EVERYWHERE = ("sku", "sku_prefix", "city", "location")
# For each list: the function that reads it, and the filters that it takes.
LISTS: dict[str, tuple[Callable[..., Rows[Any]], tuple[str, ...]]] = {
    "stock": (get_stock, _EVERYWHERE),
    "totals": (get_totals, _EVERYWHERE),
    "prices": (get_prices, (*_EVERYWHERE, "channel", "currency")),
    "products": (get_products, (*_EVERYWHERE, "channel")),
}


@routes.get(f"/api/<any({', '.join(LISTS)}):name>")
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
