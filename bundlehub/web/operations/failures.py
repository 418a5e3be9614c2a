"""Reads, retries and drops what was set aside."""

from flask import Blueprint, Response, abort, g, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ...models.queues.causes import causes
from ...models.queues.failures import Failure
from ...models.queues.previews import Previews
from ..paging import LARGEST_ID, page_of, read_number
from .outcomes import Notice, carry_out, counted

routes = Blueprint("failures", __name__)

PER_PAGE = 25
MOST_AT_ONCE = 500  # What one request gets through in a few seconds.
MOST_GROUPED, MOST_CAUSES = 20_000, 20  # The page groups only the newest failures, to stay quick.
MOST_REASONS = 3
NONE_TICKED = Notice("fair", "No message was chosen. Tick some first.")


@routes.get("/failures")
def page(problem: str | None = None) -> str:
    found = _shown()
    groups = [] if _text() or _cause() else causes(MOST_GROUPED)
    groups.sort(key=lambda cause: -len(cause.ids))
    return render_template(
        "operations/failures.html",
        text=_text(),
        cause=_cause(),
        causes=groups[:MOST_CAUSES] if groups and groups[0].is_flood else [],
        page=page_of(found, PER_PAGE),
        newest=found[0:1],
        most_at_once=MOST_AT_ONCE,
        problem=problem,
    )


@routes.get(f"/failures/<int(max={LARGEST_ID}):id>")
def body(id: int) -> Response:
    text = Previews.of_failures().body(id)
    return abort(404) if text is None else Response(text, mimetype="text/plain")


@routes.post("/failures")
def retry() -> ResponseReturnValue:
    g.form = page
    return carry_out(_retry, then=_list())


def _retry() -> Notice:
    from ... import actors  # noqa: F401 - importing them declares their queues, on the host's broker
    from ...operations.retrying import retry_failures

    if not _any_ticked():
        return NONE_TICKED
    done, refused = retry_failures(Failure.oldest_first(_chosen()))
    if problems := [f"Failure {id}: {reason}." for id, reason in refused.items()]:
        numbers = f"Queued again: {len(done)}. Not queued: {len(problems)}."
        return Notice("poor", " ".join([numbers, *problems[:MOST_REASONS]]))
    return counted(len(done), "queued again")


@routes.post("/failures/drop")
def drop() -> ResponseReturnValue:
    if "confirmed" not in request.form and (ids := _chosen()):
        return render_template("operations/confirm.html", number=len(ids), back=_list())
    return carry_out(_drop, then=_list())


def _drop() -> Notice:
    return counted(len(Failure.drop_many(_chosen())), "dropped") if _any_ticked() else NONE_TICKED


def _any_ticked() -> bool:
    return "id" in request.form or "up_to" in request.form


def _chosen() -> list[int]:
    """Those that were ticked, or all that the filter showed."""
    if "up_to" in request.form:
        return _shown().ids(read_number("up_to", 1, LARGEST_ID), MOST_AT_ONCE)
    return [id for id in request.form.getlist("id", type=int) if 0 < id <= LARGEST_ID][:MOST_AT_ONCE]


def _shown() -> Previews:
    key = _cause()
    ids = [id for cause in causes(MOST_GROUPED) if cause.key == key for id in cause.ids] if key else None
    return Previews.of_failures(_text() or "", ids)


def _cause() -> str | None:
    return request.values.get("cause") or None


def _text() -> str | None:
    return request.values.get("q", "").strip() or None


def _list() -> str:
    return url_for(".page", q=_text(), cause=_cause())
