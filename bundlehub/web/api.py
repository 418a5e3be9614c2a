"""What programs read: the JSON API, the Atom feed and the badges."""

from typing import Any

from flask import Blueprint, Response, abort, render_template, request, url_for

from ..clock import now
from ..models.bundles import site
from ..models.bundles.bundle import ABANDONED, Bundle
from ..models.bundles.catalogue import ROW_KEYS, iso
from .guards import view
from .paging import PER_PAGE, page_of_bundles, read_filter, read_number

routes = Blueprint("api", __name__)

MOST_PER_PAGE = 100
FEED_ENTRIES = 50


@routes.get("/api/bundles")
def bundles() -> dict[str, Any]:
    wanted = read_filter(request.args.get("sort") or "best", request.args.get("owner"))
    page = page_of_bundles(wanted, read_number("per_page", PER_PAGE, MOST_PER_PAGE))
    return {
        "bundles": [_summary(each) for each in page.items],
        "total": page.total,
        "page": page.number,
        "per_page": page.size,
        "next": page.url(page.number + 1),
    }


@routes.get("/api/bundles/<path:slug>")
def bundle(slug: str) -> dict[str, Any]:
    return view().in_full(view().bundle(slug) or abort(404))


@routes.get("/feed.atom")
def feed() -> Response:
    newest, _ = view().bundles(site.Filter(sort="newest"), 0, FEED_ENTRIES)
    text = render_template("feed.xml", bundles=newest, updated=newest[0].added_at if newest else now())
    return Response(text, mimetype="application/atom+xml")


@routes.get("/badges/<path:slug>.svg")
def badge(slug: str) -> Response:
    found = view().bundle(slug)
    text = "unknown" if not found else "abandoned" if found.status == ABANDONED else f"{found.score}/100"
    svg = render_template("badge.svg", text=text, score=found and found.score)
    headers = {"Cache-Control": "public, max-age=300", "Cross-Origin-Resource-Policy": "cross-origin"}
    return Response(svg, 200 if found else 404, headers, mimetype="image/svg+xml")


def _summary(bundle: Bundle) -> dict[str, Any]:
    return {
        **{key: getattr(bundle, key) for key in (*ROW_KEYS, "trend")},
        "symfony": bundle.symfony.split(),
        "added_at": iso(bundle.added_at),
        "last_commit_at": iso(bundle.last_commit_at),
        "api_url": url_for(".bundle", slug=site.slug_of(bundle.name)),
    }
