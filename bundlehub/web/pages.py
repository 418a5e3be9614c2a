"""The lists, search, owners' pages and a bundle's page."""

from flask import Blueprint, abort, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from ..clock import now
from ..composer.symfony import maintained, released
from ..models.bundles import site
from . import plot, releases
from .guards import view
from .paging import page_of_bundles, read_filter
from .readme import render_readme
from .upstream import Upstream

routes = Blueprint("pages", __name__)


@routes.get("/", defaults={"sort": "best"})
@routes.get("/<any(trending, newest, updated):sort>")
def ranking(sort: str) -> str:
    return _list("ranking.html", read_filter(sort, None))


@routes.get("/search")
def search() -> str:
    return _list("search.html", read_filter("best", None))


@routes.get("/owners/<path:owner>")
def owner(owner: str) -> str:
    if not view().bundles(site.Filter(owner=owner), 0, 1)[1]:
        abort(404)
    return _list("owner.html", read_filter("best", owner))


@routes.get("/bundles/<path:slug>")
def bundle(slug: str) -> ResponseReturnValue:
    found = view().bundle(slug) or abort(404)
    if slug != (current := site.slug_of(found.name)) and view().bundle(current) == found:
        return redirect(url_for(".bundle", slug=current))
    facts, upstream = view().in_full(found), Upstream.of(found)
    return render_template(
        "bundle.html",
        bundle=facts,
        slug=current,
        owner=site.owner_of(found),
        upstream=upstream,
        readme=facts["readme"]
        and render_readme(facts["readme"], facts["readme_path"], facts["branch"], upstream),
        grids=releases.grids(facts["tags"], now().date()),
        plot=plot.plot(site.score_history(found, plot.DAYS)),
    )


def _list(template: str, wanted: site.Filter) -> str:
    today = now().date()
    return render_template(
        template,
        wanted=wanted,
        page=page_of_bundles(wanted),
        minors=released(today)[::-1],
        maintained=maintained(today)[::-1],
    )
