"""The list of applications, and a page for each. To a visitor, none of them exists."""

from flask import Blueprint, abort, g, render_template, request

from ...bundles.applications.read import find_applications, find_uses, packages_of, read_applications
from ...models.bundles import site_queries
from ...models.bundles.exposures import knows_advisories
from ...settings import get_settings
from ..paging import LONGEST_QUERY

routes = Blueprint("applications", __name__)


@routes.before_request
def require_colleague() -> None:
    if not g.sees_private:
        abort(404)


@routes.get("/applications")
def index() -> str:
    using = request.args.get("using", "").strip()[:LONGEST_QUERY]
    return render_template(
        "applications.html",
        using=using,
        uses=find_uses(using) if using else [],
        applications=[] if using else find_applications(),
        knows_advisories=knows_advisories(get_settings()),
    )


@routes.get("/applications/<path:slug>")
def page(slug: str) -> str:
    id = site_queries.application_id(slug) or abort(404)
    (application,) = read_applications([id]) or abort(404)
    return render_template(
        "application.html",
        application=application,
        packages=packages_of(id),
        knows_advisories=knows_advisories(get_settings()),
    )
