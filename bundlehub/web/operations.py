"""The operator's pages: queues, failures, and stock by location."""

from flask import Blueprint, abort, render_template

from ..models.bundles import site
from ..models.stock import Stock
from .guards import require_operator
from .paging import LAST_PAGE, Page, read_number

routes = Blueprint("operations", __name__)
routes.before_request(require_operator)

FAILURES = 50
SKUS_PER_PAGE = 100


@routes.get("/operations")
def overview() -> str:
    from .. import actors  # noqa: F401 - importing them declares their queues, on the host's broker
    from ..operations import health

    failures, failed = site.latest_failures(FAILURES)
    return render_template(
        "operations.html",
        report=health.report(),
        failures=[each.as_json() for each in failures],
        failed=failed,
        places=Stock.by_location(),
    )


@routes.get("/operations/stock/<city>/<location>")
def stock(city: str, location: str) -> str:
    places = (each for each in Stock.by_location() if (each["city"], each["location"]) == (city, location))
    place = next(places, None) or abort(404)
    number = read_number("page", 1, LAST_PAGE)
    rows = Stock.rows(city=city, location=location, offset=(number - 1) * SKUS_PER_PAGE, limit=SKUS_PER_PAGE)
    return render_template(
        "stock.html", place=place, page=Page(list(rows), place["skus"], number, SKUS_PER_PAGE)
    )
