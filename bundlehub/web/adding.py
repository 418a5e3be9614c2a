"""Lets a visitor add a bundle, and shows its stages as they finish.

Our token may read private repositories. So until a repository is known to be public, what a visitor sees
depends on the clock alone, and is the same for one that is private, missing, removed or merely slow.
"""

import secrets
import time

from flask import Blueprint, Response, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ..errors import BadReference
from ..models.bundles import site
from ..models.bundles.bundle import LISTED, REJECTED
from ..models.bundles.runs import BEGIN, Run
from ..remotes.references import Reference, host_of, parse_public_reference, without_credentials
from ..settings import get_settings
from .guards import client, same_secret, view

routes = Blueprint("adding", __name__)

COOKIE = "bundlehub_form"
HOUR = 3600
LOOKING_SECONDS, WATCHING_SECONDS = 30, 600
STAGES = {
    "clone": "Fetch the repository",
    "metadata": "Ask its host about it",
    "contents": "Read the README and composer.json",
    "history": "Read the commits and releases",
    "score": "Work out the score",
}


@routes.get("/add")
def form() -> Response:
    return _form()


@routes.post("/add")
def add() -> ResponseReturnValue:
    if not _comes_from_our_form():
        abort(403, "That did not come from this site's form. Open the form again, with cookies allowed.")
    text = request.form.get("repository", "")
    try:
        reference = parse_public_reference(text, get_settings())
    except BadReference:
        return _form(text, "That is no repository on a host that this site accepts.", 400)
    if not (g.operator or site.spend(f"add {client()}", get_settings().web.adds_per_hour, HOUR)):
        response = _form(text, "You have added as many bundles as one visitor may in an hour.", 429)
        response.headers["Retry-After"] = str(HOUR)
        return response
    _queue(reference)
    name = reference.name if reference.on_github else reference.url
    return redirect(url_for(".progress", repository=name, since=int(time.time())), 303)


@routes.get("/add/progress")
def progress() -> str:
    reference = parse_public_reference(request.args.get("repository", ""), get_settings())
    waited = int(time.time()) - request.args.get("since", 0, type=int)
    run = view().run(reference.key)
    state = _state(run) if run else "working" if waited < LOOKING_SECONDS else "unseen"
    return render_template(
        "progress.html",
        name=run.bundle.name if run else reference.name,
        state=state,
        watching=state in ("working", "delayed") and waited < WATCHING_SECONDS,
        steps=_steps(run, working=state in ("working", "delayed")),
        bundle=run and run.bundle,
        trouble=run and g.operator and (run.problem or run.delayed_by),
    )


def _queue(reference: Reference) -> None:
    from ..actors.update import updates  # Importing the actors binds them to a broker.

    found = updates.admit([reference], "web", urgent=True)
    if not (found.new or found.doubtful):
        updates.refresh(list(found.ids.values()))  # Its author may have made it public, or a bundle, since.


def _state(run: Run) -> str:
    if run.stage is not None:
        return "delayed" if run.delayed_by else "working"
    return (
        "listed" if run.bundle.status in LISTED else "rejected" if run.bundle.status == REJECTED else "failed"
    )


def _steps(run: Run | None, *, working: bool) -> list[tuple[str, str]]:
    """Each stage's label, and whether it is done, current or waiting. Users' own stages are not named."""
    names = list(STAGES)
    done = (
        []
        if run is None or run.stage == BEGIN
        else [name for name in names if name in run.stage_fingerprints]
    )
    if run and run.stage in STAGES:
        done = names[: names.index(run.stage)]
    current = next((name for name in names if working and name not in done), None)
    return [
        (label, "done" if name in done else "current" if name == current else "waiting")
        for name, label in STAGES.items()
    ]


def _form(text: str = "", problem: str | None = None, status: int = 200) -> Response:
    settings = get_settings()
    token = request.cookies.get(COOKIE) or secrets.token_urlsafe()
    hosts = dict.fromkeys((host_of(settings.github_url), *settings.allowed_hosts))
    page = render_template(
        "add.html", token=token, text=without_credentials(text[:500]), problem=problem, hosts=hosts
    )
    response = Response(page, status)
    response.set_cookie(
        COOKIE, token, path=url_for(".form"), secure=request.is_secure, httponly=True, samesite="Lax"
    )
    return response


def _comes_from_our_form() -> bool:
    """A neighbouring site can set our cookie, but cannot forge the headers. Old browsers send no headers."""
    if fetched_from := request.headers.get("Sec-Fetch-Site"):
        same_origin = fetched_from == "same-origin"
    else:
        same_origin = request.origin is None or request.origin.partition("://")[2] == request.host
    token = request.cookies.get(COOKIE)
    return bool(same_origin and token and same_secret(request.form.get("token", ""), token))
