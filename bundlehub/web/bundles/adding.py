"""Lets a visitor add a bundle."""

import time
from datetime import datetime

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ...clock import in_seconds
from ...errors import BadReference
from ...models import visits
from ...models.bundles import site_queries
from ...models.bundles.references import (
    MAX_LENGTH,
    Reference,
    host_of,
    parse_public_reference,
    parse_remote_reference,
    without_credentials,
)
from ...settings import get_settings
from .. import forms
from ..guards import client, too_many
from .pasted import names_in
from .progress import LOOKING_SECONDS

routes = Blueprint("adding", __name__)
routes.before_request(forms.check)

HOUR = 3600
TRIES_PER_ADD = 5


@routes.get("/add")
def form() -> str:
    return _form()


@routes.post("/add")
def add() -> ResponseReturnValue:
    text, *others = names_in(request.form.get("repository", "").strip()[: MAX_LENGTH + 1])
    if others:
        abort(400, f"That names {len(others) + 1} packages. Add one at a time.")
    try:
        reference = parse_public_reference(text, get_settings())
    except BadReference:
        abort(400, _fault(text))
    if not g.operator and (until := _spend(reference)):
        raise too_many("You have added as many bundles as one visitor may in an hour.", until)
    _queue(reference)
    return redirect(url_for("progress.page", repository=reference.as_text, since=int(time.time())), 303)


def _fault(text: str) -> str:
    try:
        host = parse_remote_reference(text, get_settings()).host
    except BadReference:
        return "That names no repository or package. Write it in two parts, as in KnpLabs/KnpMenuBundle."
    if host in get_settings().allowed_hosts:
        return "Give the repository's https:// address."
    return f"This site takes no repositories from {host}."


def _spend(reference: Reference) -> datetime | None:
    """Count an add.

    Return the time of the visitor's next allowed add if over the limit, and otherwise None. Names that turn
    out not to exist count only against a much higher limit.
    """
    adds = get_settings().web.adds_per_hour
    added, tried = f"add {client()}", f"try {client()}"

    def others(uses: visits.Uses) -> visits.Uses:
        """Without this name, or the second half of a double click would be refused at the limit."""
        return _not_typos({key: until for key, until in uses.items() if key != reference.key})

    until = visits.spent_until(added, adds, others) or visits.spend(tried, adds * TRIES_PER_ADD, HOUR)
    return until or visits.spend(added, adds, HOUR, reference.key, others)


def _not_typos(uses: visits.Uses) -> visits.Uses:
    """The adds that count. A private repository is treated as a typo, or the limit would reveal it."""
    found = site_queries.public_keys(list(uses))
    too_soon_to_tell = in_seconds(HOUR - LOOKING_SECONDS)
    return {key: until for key, until in uses.items() if key in found or until > too_soon_to_tell}


def _queue(reference: Reference) -> None:
    from ...actors.update import add_update_remove  # Importing the actors binds them to a broker.

    found = add_update_remove.admit([reference], "web", urgent=True)
    if not (found.new or found.doubtful):
        # Its author may have made it public, or turned it into a bundle, since we last looked.
        add_update_remove.refresh(list(found.ids.values()))


def _form(problem: str | None = None) -> str:
    settings = get_settings()
    hosts = dict.fromkeys((host_of(settings.github_url), *settings.allowed_hosts))
    text = without_credentials(forms.typed("repository")[:MAX_LENGTH])
    return render_template("add.html", text=text, problem=problem, hosts=hosts)


forms.SHOWN_AGAIN["adding.add"] = _form
