"""Shows the stages of a bundle that a visitor added, as they finish.

Our token may read private repositories. So until a repository is known to be public, what a visitor sees
depends on the clock and GitHub's health alone: it is the same for one that is private, missing or removed.
"""

import time
from typing import Any

from flask import Blueprint, Response, g, render_template, request

from ...models.bundles import site_queries
from ...models.bundles.bundle import GONE, LISTED, MONOREPO, REJECTED
from ...models.bundles.monorepos import entries_of
from ...models.bundles.quota import github_outage
from ...models.bundles.references import Reference, parse_public_reference
from ...models.bundles.runs import BEGIN, Run
from ...settings import get_settings

routes = Blueprint("progress", __name__)

LOOKING_SECONDS, WATCHING_SECONDS = 30, 600
UNDER_WAY = {"working": 1, "delayed": 10, "queued": 10}  # Each state maps to the seconds between reloads.
STAGES = {
    "clone": "Fetch the repository",
    "metadata": "Ask its host about it",
    "contents": "Read the README and composer.json",
    "history": "Read the commits and releases",
    "score": "Work out the score",
}


@routes.get("/add/progress")
def page() -> str:
    return render_template("progress.html", **_progress())


@routes.get("/add/progress/stages")
def frame() -> Response:
    """Only this frame reloads, so the page around it keeps the focus and whatever was typed."""
    g.framed = True
    return Response(render_template("progress_frame.html", **_progress()))


def _progress() -> dict[str, Any]:
    reference = parse_public_reference(request.args.get("repository", ""), get_settings())
    waited = int(time.time()) - request.args.get("since", 0, type=int)
    run = site_queries.run_of(reference.key, public_only=not g.sees_private)
    state = _state(reference, run, waited)
    return {
        "asked": reference.name,
        "name": run.bundle.name if run else reference.name,
        "state": state,
        "refresh": waited < WATCHING_SECONDS and UNDER_WAY.get(state),
        "steps": _steps(run, working=state in UNDER_WAY),
        "bundle": run and run.bundle,
        "entries": [(each, each.status in LISTED) for each in entries_of(run.bundle)] if run else [],
        "trouble": run and g.operator and (run.problem or run.delayed_by),
    }


def _state(reference: Reference, run: Run | None, waited: int) -> str:
    if run and run.stage is None:
        status = run.bundle.status
        states = {REJECTED: "rejected", GONE: "missing", MONOREPO: "monorepo"}
        if status == MONOREPO and Run.count(Run.in_repositories([run.bundle_id]) & Run.stage.is_null(False)):
            return "working"
        return "listed" if status in LISTED else states.get(status, "failed")
    if g.operator and site_queries.was_removed(reference.key):
        return "removed"
    if reference.on_github and github_outage(get_settings()):
        return "queued"
    if run:
        return "delayed" if run.delayed_by else "working"
    return "working" if waited < LOOKING_SECONDS else "unseen"


def _steps(run: Run | None, *, working: bool) -> list[tuple[str, str]]:
    """Each stage's label, and whether it is done, current or waiting. Users' own stages are not named."""
    names = list(STAGES)
    done = [] if run is None or run.stage == BEGIN else [name for name in names if name in run.marks]
    if run and run.stage in STAGES:
        done = names[: names.index(run.stage)]
    current = next((name for name in names if working and name not in done), None)
    return [
        (label, "done" if name in done else "current" if name == current else "waiting")
        for name, label in STAGES.items()
    ]
