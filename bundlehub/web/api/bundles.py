"""The bundles as JSON, as an Atom feed and as badges."""

from typing import Any

from flask import Response, abort, g, render_template, request, url_for

from ...bundles.read import find_bundles
from ...bundles.records import BundleSummary
from ...clock import now
from ...models.bundles.bundle import ABANDONED, Bundle
from ...models.bundles.catalogue import in_full
from ...models.bundles.site import slug_of
from ...scoring.standing import is_dormant
from ..guards import visible_bundle
from ..paging import LAST_PAGE, LONGEST_QUERY, PER_PAGE, Page, read_number
from .token import routes

MOST_PER_PAGE = 100
FEED_ENTRIES = 50

# A list of what may be shown, so that a key added to `show --json` stays private until it is named here.
_FOR_ANYONE = {"name", "status", "package", "description", "homepage", "stars", "forks", "watchers"}
_FOR_ANYONE |= {"open_issues", "downloads", "license", "topics", "keywords", "archived", "fork", "public"}
_FOR_ANYONE |= {"replacement", "latest", "score", "score_details", "owner", "branch", "head", "symfony"}
_FOR_ANYONE |= {"readme_path", "readme", "commits", "tags", "advisories", "dependents", "last_success"}


@routes.get("/api/bundles")
def bundles() -> dict[str, Any]:
    found = find_bundles(
        request.args.get("q", "").strip()[:LONGEST_QUERY],
        symfony=request.args.get("symfony", "").strip(),
        lacks_symfony=request.args.get("lacks_symfony", "").strip(),
        owner=request.args.get("owner"),
        sort=request.args.get("sort") or "best",
        public_only=not g.sees_private,
    )
    number, size = read_number("page", 1, LAST_PAGE), read_number("per_page", PER_PAGE, MOST_PER_PAGE)
    page = Page(found[(number - 1) * size : number * size], found.count(), number, size)
    return {
        "bundles": [_summary(each) for each in page.items],
        "total": page.total,
        "page": page.number,
        "per_page": page.size,
        "next": page.url(page.number + 1),
    }


@routes.get("/api/bundles/<path:slug>")
def bundle(slug: str) -> dict[str, Any]:
    facts = in_full(visible_bundle(slug) or abort(404))
    return facts if g.operator else {key: facts[key] for key in facts if key in _FOR_ANYONE}


@routes.get("/feed.atom")
def feed() -> Response:
    newest = find_bundles(sort="newest", public_only=not g.sees_private)[:FEED_ENTRIES]
    text = render_template("feed.xml", bundles=newest, updated=newest[0].added_at if newest else now())
    return Response(text, mimetype="application/atom+xml")


@routes.get("/badges/<path:slug>.svg")
def badge(slug: str) -> Response:
    found = visible_bundle(slug)
    svg = render_template(
        "badge.svg", text=_standing(found) if found else "unknown", score=found and found.score
    )
    headers = {"Cache-Control": "public, max-age=300", "Cross-Origin-Resource-Policy": "cross-origin"}
    return Response(svg, 200 if found else 404, headers, mimetype="image/svg+xml")


def _standing(bundle: Bundle) -> str:
    if bundle.status == ABANDONED:
        return "abandoned"
    dormant = is_dormant(bundle.last_commit_at, bundle.symfony.split(), now().date())
    return "dormant" if dormant else f"{bundle.score}/100"


def _summary(bundle: BundleSummary) -> dict[str, Any]:
    return {**bundle.as_json(), "api_url": url_for(".bundle", slug=slug_of(bundle.name))}
