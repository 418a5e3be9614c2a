"""The bundles as JSON, as an Atom feed and as badges."""

from typing import Any

import msgspec
from flask import Response, abort, g, render_template, request, url_for

from ...bundles import records
from ...bundles.hosts.registry import webhook_senders
from ...bundles.read import facts_of, find_bundles
from ...bundles.records import BundleSummary
from ...clock import now
from ...models.bundles.bundle import ABANDONED, Bundle
from ...models.bundles.listing import SORTS
from ...models.bundles.site_queries import slug_of
from ...scoring.standing import is_dormant
from ..paging import LAST_PAGE, LONGEST_QUERY, PER_PAGE, Page, read_number
from ..visible import visible_bundle
from . import describing as describe
from .schemas import (
    INTEGER,
    NEXT,
    REFERENCE,
    TEXT,
    Schema,
    array,
    named,
    record,
)

MOST_PER_PAGE = 100
FEED_ENTRIES = 50

# A list of what may be shown, so that a key added to `show --json` stays private until it is named here.
_FOR_ANYONE = {"name", "status", "package", "description", "homepage", "stars", "forks", "watchers"}
_FOR_ANYONE |= {"open_issues", "downloads", "license", "topics", "keywords", "archived", "fork", "public"}
_FOR_ANYONE |= {"replacement", "latest", "score", "score_details", "owner", "branch", "head", "symfony"}
_FOR_ANYONE |= {"readme_path", "readme", "commits", "tags", "advisories", "dependents", "last_success"}
_FOR_ANYONE |= {"alternatives"}
_NAME = {
    "name": "name",
    "in": "path",
    "required": True,
    "schema": TEXT,
    "description": "OWNER/NAME on GitHub, HOST/PATH elsewhere, or a package name.",
}
_ANYBODY_OR_OPERATOR: dict[str, Any] = {"security": [{}, {"operator": []}]}


def bundles() -> dict[str, Any]:
    found = find_bundles(
        request.args.get("q", "").strip()[:LONGEST_QUERY],
        symfony=request.args.get("symfony", "").strip(),
        lacks_symfony=request.args.get("lacks_symfony", "").strip(),
        owner=request.args.get("owner"),
        sort=request.args.get("sort") or "best",
        public_only=not g.sees_private,
    ).searched_once()
    number, size = read_number("page", 1, LAST_PAGE), read_number("per_page", PER_PAGE, MOST_PER_PAGE)
    page = Page(found[(number - 1) * size : number * size], found.count(), number, size)
    return {
        "bundles": [_summary(each) for each in page.items],
        "total": page.total,
        "page": page.number,
        "per_page": page.size,
        "next": page.url(page.number + 1),
    }


def bundle(slug: str) -> dict[str, Any]:
    facts = facts_of(visible_bundle(slug) or abort(404), public_only=not g.sees_private)
    return facts if g.operator else {key: facts[key] for key in facts if key in _FOR_ANYONE}


def feed() -> Response:
    newest = find_bundles(sort="newest", public_only=not g.sees_private)[:FEED_ENTRIES]
    text = render_template("feed.xml", bundles=newest, updated=newest[0].added_at if newest else now())
    return Response(text, mimetype="application/atom+xml")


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


ROUTES = {
    "/api/bundles": bundles,
    "/api/bundles/<path:slug>": bundle,
    "/feed.atom": feed,
    "/badges/<path:slug>.svg": badge,
}


def paths() -> dict[str, Any]:
    page = record(
        bundles=array(named("BundleSummary")), total=INTEGER, page=INTEGER, per_page=INTEGER, next=NEXT
    )
    filters = [
        describe.query("q", "Words to search for. The best is then the most relevant."),
        describe.query(
            "symfony", "Only bundles with a stable release that declares this version, such as 7.4."
        ),
        describe.query("lacks_symfony", "Only bundles with no such release."),
        describe.query("owner", "LOGIN on GitHub, HOST/LOGIN elsewhere."),
        describe.query("sort", "The order.", TEXT | {"enum": SORTS, "default": "best"}),
        describe.query("page", "The page's number.", describe.number(1, LAST_PAGE)),
        describe.query("per_page", "Bundles on a page.", describe.number(PER_PAGE, MOST_PER_PAGE)),
    ]
    badge_path = describe.get(
        "getBadge", "A public bundle's score", TEXT, "image/svg+xml", parameters=[_NAME]
    )
    badge_path["get"]["responses"]["404"] = describe.answer(
        "A badge that says unknown.", TEXT, "image/svg+xml"
    )
    return {
        "/api/bundles": describe.get(
            "findBundles",
            "List or search bundles",
            page,
            errors=(400,),
            parameters=filters,
            **_ANYBODY_OR_OPERATOR,
        ),
        "/api/bundles/{name}": describe.get(
            "getBundle",
            "One bundle",
            named("Bundle"),
            errors=(404,),
            parameters=[_NAME],
            **_ANYBODY_OR_OPERATOR,
        ),
        "/feed.atom": describe.get("getFeed", "The newest bundles", TEXT, "application/atom+xml"),
        "/badges/{name}.svg": badge_path,
        **{
            f"/webhooks/{name.lower()}": _webhook(name, host.webhook_header)
            for name, host in webhook_senders().items()
        },
    }


def _webhook(host: str, header: str | None) -> dict[str, Any]:
    """`header` proves that the sender knows web.webhook_secret."""
    status = record(status=TEXT)
    answers = {
        "200": describe.answer("An event that changes nothing.", status),
        "202": describe.answer("Accepted.", status),
    }
    return {
        "post": {
            "operationId": f"notifyFrom{host}",
            "summary": f"{host}'s webhook, which refreshes a bundle",
            "parameters": [{"name": header, "in": "header", "required": True, "schema": TEXT}],
            "requestBody": {"content": {describe.JSON: {"schema": {"type": "object"}}}},
            "responses": answers | describe.error_answers(400, 403, 503),
        }
    }


def schemas() -> dict[str, Schema]:
    """The bundles' schemas come from the records themselves, and so cannot fall behind them."""
    _, found = msgspec.json.schema_components((records.Bundle, BundleSummary), ref_template=REFERENCE)
    summary, whole = found["BundleSummary"], found["Bundle"]
    summary["description"] = "A bundle in a list."
    summary["properties"]["api_url"] = TEXT
    summary["required"].append("api_url")
    whole["description"] = "Visitors get no url, aliases, found_by, reason, extras or state of the pipeline."
    whole["required"] = ["name", "status", "package", "score", "score_details", "symfony", "commits", "tags"]
    return found
