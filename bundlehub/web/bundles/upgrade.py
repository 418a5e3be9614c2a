"""The upgrade planner's page. Uploaded files are not kept after the request."""

import base64
import hashlib
import threading
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from flask import Blueprint, abort, current_app, g, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import RequestEntityTooLarge, ServiceUnavailable

from ...clock import now
from ...composer.symfony import latest_long_term, parse_minor
from ...errors import BadInput, LimitExceeded
from ...models import visits
from ...settings import MB, get_settings
from .. import forms
from ..chosen_symfony import chosen_symfony
from ..guards import client, too_many
from ..visible import visible_bundle
from .bundle import replacement_url

if TYPE_CHECKING:
    from ...upgrade import Plan, Row

routes = Blueprint("upgrade", __name__)

LARGEST_UPLOAD = 8 * MB
SECONDS = 20
HOUR = 3600
TRIES_PER_PLAN = 2
_planners = threading.BoundedSemaphore(2)  # The other threads stay free for the rest of the site.


@routes.get("/upgrade")
def form() -> str:
    return _form()


@routes.post("/upgrade")
def plan() -> ResponseReturnValue:
    lock, composer_json = _uploaded()
    if not lock:
        abort(400, "Choose your application's composer.lock.")
    if not _planners.acquire(blocking=False):
        raise ServiceUnavailable("Other plans are being made. Try again in a moment.", retry_after=SECONDS)
    try:
        return _planned(lock, composer_json or None)
    finally:
        _planners.release()


def _uploaded() -> list[bytes]:
    # Whatever the server has taken in is parsed, so that a refused form keeps the versions that were chosen.
    request.max_content_length = current_app.config["LARGEST_BODY"]
    with suppress(RequestEntityTooLarge):
        forms.check()
        files = [request.files.get(name) for name in ("lock", "json")]
        contents = [file.read(LARGEST_UPLOAD + 1) if file else b"" for file in files]
        if sum(map(len, contents)) <= LARGEST_UPLOAD:
            return contents
    raise RequestEntityTooLarge(f"The files may have {LARGEST_UPLOAD // MB} MB together.")


def _planned(lock: bytes, composer_json: bytes | None) -> ResponseReturnValue:
    from ...upgrade import plan_upgrade  # It loads the solver.

    settings, php = get_settings(), request.form.get("php", "").strip() or None
    target = parse_minor(request.form.get("to", ""))
    try:
        with _counted(lock, composer_json, target, php):
            found = plan_upgrade(
                lock, composer_json, target, settings, php=php, visitor=True, seconds=SECONDS
            )
    except LimitExceeded as error:
        abort(422, str(error))
    g.symfony = found.target
    return render_template(
        "plan.html",
        plan=found,
        groups=_grouped(found),
        download=_download(found),
        replacement_url=replacement_url,
        linked={row.bundle for row in found.rows if row.bundle and visible_bundle(row.bundle)},
    )


@contextmanager
def _counted(*inputs: bytes | str | None) -> Iterator[None]:
    """Count a visitor's plan, unless its files turn out to be bad.

    A double click sends the same inputs twice, so those count once. A second limit bounds such repeats.
    """
    limit, plans, tries = get_settings().web.plans_per_hour, f"plan {client()}", f"plan try {client()}"
    this_plan, this_try = hashlib.sha256(ascii(inputs).encode()).hexdigest()[:16], uuid.uuid4().hex

    def others(uses: visits.Uses) -> visits.Uses:
        return {use: until for use, until in uses.items() if use != this_plan}

    if not g.operator and (
        until := visits.spent_until(plans, limit, others)
        or visits.spend(tries, limit * TRIES_PER_PLAN, HOUR, this_try)
        or visits.spend(plans, limit, HOUR, this_plan, others)
    ):
        raise too_many("You have made as many plans as one visitor may in an hour.", until)
    try:
        yield
    except BadInput:
        visits.give_back(plans, this_plan)
        visits.give_back(tries, this_try)
        raise


def _download(plan: "Plan") -> str | None:
    """A data: URL that holds the new composer.json, since the server stores nothing to download later."""
    if not (plan.composer_json and plan.changes):
        return None
    return f"data:application/json;base64,{base64.b64encode(plan.composer_json).decode()}"


def _grouped(plan: "Plan") -> dict[str, list["Row"]]:
    """Group the rows, so that the page can collapse those that need no attention."""
    groups = defaultdict(list)
    for row in plan.rows:
        if row.has_warning or row.verdict not in ("ready", "upgrade"):
            groups["notable"].append(row)
        elif row.package in plan.components:
            groups["symfony"].append(row)
        else:
            groups["ready" if row.verdict == "ready" else "notable"].append(row)
    return groups


def _form(problem: str | None = None) -> str:
    target = forms.typed("to") or chosen_symfony() or latest_long_term(now().date())
    return render_template("upgrade.html", problem=problem, target=target[:10], php=forms.typed("php"))


forms.SHOWN_AGAIN["upgrade.plan"] = _form
