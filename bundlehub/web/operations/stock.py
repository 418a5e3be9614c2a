"""Stock by location, and all that is known of one SKU."""

from typing import Any

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ...errors import BadInput
from ...models.stock.history import read_history
from ...models.stock.levels import Stock
from ...models.stock.sku_search import find_skus
from ...settings import get_settings
from ...stock.layout import build_layout
from ...stock.read import get_prices, get_products, get_stock, get_totals
from ..paging import LONGEST_QUERY, page_of

routes = Blueprint("stock", __name__)

PER_PAGE = 100


@routes.get("/stock")
def search() -> ResponseReturnValue:
    if not (text := request.args.get("q", "").strip()[:LONGEST_QUERY]):
        return render_template("operations/stock.html", places=places())
    skus = find_skus(text, PER_PAGE + 1)
    if len(skus) == 1:
        return redirect(url_for(".sku", sku=skus[0]))
    shown = skus[:PER_PAGE]
    totals = {total.sku: total for total in get_totals(shown)}
    return render_template("operations/stock.html", text=text, skus=shown, totals=totals, more=skus != shown)


@routes.get("/stock/<city>/<location>")
def location(city: str, location: str) -> str:
    try:
        stock = get_stock(location=f"{city}.{location}")
    except BadInput:
        abort(404)
    page = page_of(stock, PER_PAGE)
    if not page.total and (city, location) not in _configured():
        abort(404)
    return render_template("operations/location.html", city=city, location=location, page=page)


@routes.get("/sku")  # A SKU may hold slashes and dots, so it is no part of the path.
def sku() -> str:
    sku = request.args.get("sku", "").strip()
    stock = {(row.city, row.location): row for row in get_stock(sku)}
    prices, products = list(get_prices(sku)), list(get_products(sku))
    if not (stock or prices or products):
        abort(404)
    with read_history(sku, newest_first=True) as entries:
        history = page_of(entries, PER_PAGE)
    return render_template(
        "operations/sku.html",
        sku=sku,
        name=next((product.name for product in products if product.name), None),
        total=get_totals(sku).first(),
        stock=sorted((dict.fromkeys(_configured()) | stock).items()),
        prices=prices,
        history=history,
    )


def places() -> list[dict[str, Any]]:
    """The locations that hold stock, and those in the settings that never sent any."""
    configured = _configured()
    known = {(place["city"], place["location"]): place for place in Stock.by_location()}
    return [
        {
            "city": city,
            "location": location,
            "skus": 0,
            "at": None,
            "retired": (city, location) not in configured,
        }
        | known.get((city, location), {})
        for city, location in sorted({*configured, *known})
    ]


def _configured() -> set[tuple[Any, Any]]:
    queues = build_layout(get_settings()).values()
    return {(queue.city, queue.location) for queue in queues if queue.type == "inventory"}
