"""The lists of bundles: in each order, by words, and by owner."""

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ...bundles.read import find_bundles
from ...bundles.search.model import prepare_in_background
from ...clock import now
from ...composer.symfony import maintained
from ...models.bundles.compatible_releases import newest_releases
from ...models.bundles.words import split_version
from ...settings import get_settings
from ..paging import LONGEST_QUERY, page_of, read_symfony
from ..stock_home import stock_home

routes = Blueprint("lists", __name__)


@routes.before_app_request
def prepare_the_model() -> None:
    prepare_in_background(get_settings())


@routes.get("/")
def home() -> ResponseReturnValue:
    settings = get_settings()
    if not (settings.locations or settings.channels) or find_bundles(public_only=not g.sees_private):
        return _list("best")
    return stock_home()


@routes.get("/search")
def search() -> ResponseReturnValue:
    return _list("best")


@routes.get("/<any(trending, newest, updated):sort>")
def ranking(sort: str) -> ResponseReturnValue:
    return _list(sort)


@routes.get("/owners/<path:owner>")
def owner(owner: str) -> ResponseReturnValue:
    if not find_bundles(owner=owner, public_only=not g.sees_private):
        abort(404)
    return _list("best", owner)


def _list(sort: str, owner: str | None = None) -> ResponseReturnValue:
    words, typed_version = split_version(request.args.get("q", "").strip()[:LONGEST_QUERY])
    if typed_version:  # Redirect, so that the form shows the version as a filter that can be changed.
        return redirect(_this_list(words, typed_version))
    symfony, public_only = read_symfony(), not g.sees_private
    found = find_bundles(words, symfony=symfony, owner=owner, sort=sort, public_only=public_only)
    found = found.searched_once()
    page = page_of(found)
    return render_template(
        "list.html",
        words=words,
        symfony=symfony,
        sort=sort,
        owner=owner,
        partial=bool(owner) or sort == "trending",
        page=page,
        spelling=found.spelling(),
        this_list=_this_list,
        releases=newest_releases(page.items, symfony) if symfony else {},
        maintained=maintained(now().date()),
    )


def _this_list(words: str | None = None, symfony: str | None = None) -> str:
    endpoint = ".search" if request.endpoint == "lists.home" else request.endpoint or ""
    return url_for(endpoint, **(request.view_args or {}), q=words or None, symfony=symfony)
