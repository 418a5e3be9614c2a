"""The OpenAPI document. A test holds it against the routes and their answers."""

from importlib.metadata import version
from typing import Any

from flask import request

from ...models.bundles.listing import SORTS
from ..paging import LAST_PAGE, PER_PAGE
from . import bundles, stock
from .schemas import INTEGER, NEXT, TEXT, Schema, array, components, named, record
from .token import routes

JSON = "application/json"
_ERRORS = {
    400: "A parameter is wrong.",
    401: "The token is missing or wrong.",
    403: "The signature is missing or wrong.",
    404: "There is no such bundle, or it is private.",
    503: "The database or the broker is down.",
}
_FILTERS = {
    "sku": "Only this SKU. Repeat it for several.",
    "sku_prefix": "Only SKUs that start with this.",
    "city": "Only this city's locations.",
    "location": "A location's name in any city, or CITY.LOCATION.",
    "channel": "Only this channel.",
    "currency": "A three-letter code.",
}
_NAME = {
    "name": "name",
    "in": "path",
    "required": True,
    "schema": TEXT,
    "description": "OWNER/NAME on GitHub, HOST/PATH elsewhere, or a package name.",
}
_TOKEN: dict[str, Any] = {"security": [{"token": []}]}
_ANYBODY_OR_OPERATOR: dict[str, Any] = {"security": [{}, {"operator": []}]}


@routes.get("/api/openapi.json")
def document() -> dict[str, Any]:
    schemes = {
        "token": {"type": "http", "scheme": "bearer", "description": "The setting web.api_token."},
        "operator": {
            "type": "http",
            "scheme": "basic",
            "description": "Any name, and web.operator_password.",
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "bundlehub", "version": version("bundlehub")},
        "servers": [{"url": request.script_root or "/"}],
        "paths": _bundle_paths() | _stock_paths() | _service_paths(),
        "components": {"schemas": components(), "securitySchemes": schemes},
    }


def _bundle_paths() -> dict[str, Any]:
    page = record(
        bundles=array(named("BundleSummary")), total=INTEGER, page=INTEGER, per_page=INTEGER, next=NEXT
    )
    filters = [
        _query("q", "Words to search for. The best is then the most relevant."),
        _query("symfony", "Only bundles with a stable release that declares this version, such as 7.4."),
        _query("lacks_symfony", "Only bundles with no such release."),
        _query("owner", "LOGIN on GitHub, HOST/LOGIN elsewhere."),
        _query("sort", "The order.", TEXT | {"enum": SORTS, "default": "best"}),
        _query("page", "The page's number.", _number(1, LAST_PAGE)),
        _query("per_page", "Bundles on a page.", _number(PER_PAGE, bundles.MOST_PER_PAGE)),
    ]
    badge = _get("getBadge", "A public bundle's score", TEXT, "image/svg+xml", parameters=[_NAME])
    badge["get"]["responses"]["404"] = _answer("A badge that says unknown.", TEXT, "image/svg+xml")
    return {
        "/api/bundles": _get(
            "findBundles",
            "List or search bundles",
            page,
            errors=(400,),
            parameters=filters,
            **_ANYBODY_OR_OPERATOR,
        ),
        "/api/bundles/{name}": _get(
            "getBundle",
            "One bundle",
            named("Bundle"),
            errors=(404,),
            parameters=[_NAME],
            **_ANYBODY_OR_OPERATOR,
        ),
        "/feed.atom": _get("getFeed", "The newest bundles", TEXT, "application/atom+xml"),
        "/badges/{name}.svg": badge,
    }


def _stock_paths() -> dict[str, Any]:
    rows = {
        "stock": ("Stock", "Stock by SKU and location"),
        "totals": ("Total", "Each SKU's stock, summed over locations"),
        "prices": ("Price", "Prices by SKU, place and currency"),
        "products": ("Product", "Catalog entries by SKU and place"),
    }
    paging = [
        _query("limit", "Rows on a page.", _number(stock.PER_PAGE, stock.MOST_PER_PAGE)),
        _query("cursor", "Where the page starts. `next` holds it."),
    ]
    return {
        f"/api/{name}": _get(
            f"get{name.title()}",
            rows[name][1],
            record(rows=array(named(rows[name][0])), next=NEXT),
            errors=(400, 401),
            parameters=[
                *(_query(key, _FILTERS[key], array(TEXT) if key == "sku" else TEXT) for key in filters),
                *paging,
            ],
            **_TOKEN,
        )
        for name, (_, filters) in stock.LISTS.items()
    }


def _service_paths() -> dict[str, Any]:
    return {
        "/health": _get("getHealth", "Whether the site can answer", record(healthy={"type": "boolean"})),
        "/metrics": _get("getMetrics", "Gauges for Prometheus", TEXT, "text/plain", errors=(401,), **_TOKEN),
        "/api/openapi.json": _get("getDocument", "This document", {"type": "object"}),
        "/webhooks/github": _webhook("GitHub", "X-Hub-Signature-256"),
        "/webhooks/gitlab": _webhook("GitLab", "X-Gitlab-Token"),
        "/webhooks/gitea": _webhook("Gitea", "X-Hub-Signature-256"),
        "/webhooks/forgejo": _webhook("Forgejo", "X-Hub-Signature-256"),
    }


def _webhook(host: str, header: str) -> dict[str, Any]:
    """`header` proves that the sender knows web.webhook_secret."""
    status = record(status=TEXT)
    answers = {"200": _answer("An event that changes nothing.", status), "202": _answer("Accepted.", status)}
    return {
        "post": {
            "operationId": f"notifyFrom{host}",
            "summary": f"{host}'s webhook, which refreshes a bundle",
            "parameters": [{"name": header, "in": "header", "required": True, "schema": TEXT}],
            "requestBody": {"content": {JSON: {"schema": {"type": "object"}}}},
            "responses": answers | _errors(400, 403, 503),
        }
    }


def _get(
    name: str, summary: str, schema: Schema, media: str = JSON, *, errors: tuple[int, ...] = (), **more: Any
) -> dict[str, Any]:
    responses = {"200": _answer(f"{summary}.", schema, media), **_errors(*errors)}
    responses |= _errors(503) if media == JSON else {"503": {"description": _ERRORS[503]}}
    return {"get": {"operationId": name, "summary": summary, "responses": responses, **more}}


def _errors(*codes: int) -> dict[str, Any]:
    return {str(code): _answer(_ERRORS[code], named("Error")) for code in codes}


def _answer(description: str, schema: Schema, media: str = JSON) -> dict[str, Any]:
    return {"description": description, "content": {media: {"schema": schema}}}


def _query(name: str, description: str, schema: Schema = TEXT) -> dict[str, Any]:
    return {"name": name, "in": "query", "description": description, "schema": schema}


def _number(default: int, most: int) -> Schema:
    return INTEGER | {"minimum": 1, "maximum": most, "default": default}
