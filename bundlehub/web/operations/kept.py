"""Reads, moves and drops the messages that are kept because their routing key has no queue."""

import re

from flask import Blueprint, Response, abort, g, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ...errors import BadInput
from ...models.queues.previews import Previews
from ...models.queues.unrouted import Kept
from ...settings import get_settings
from ..paging import LARGEST_ID, page_of
from .outcomes import carry_out, counted

routes = Blueprint("kept", __name__)

PER_PAGE = 25


@routes.get("/kept")
def page(problem: str | None = None) -> str:
    from ...stock.queues.topology import topology_of
    from ...stock.queues.unrouted import keys_to_move_to

    key, found = _key(), Previews.of_kept(_key())
    keys = keys_to_move_to(topology_of(get_settings()), key)
    return render_template(
        "operations/kept.html",
        key=key,
        page=page_of(found, PER_PAGE),
        keys=keys,
        to=request.form.get("to") or next((each for each in keys if _letters(each) == _letters(key)), ""),
        problem=problem,
    )


@routes.get(f"/kept/<int(max={LARGEST_ID}):id>")
def body(id: int) -> Response:
    text = Previews.of_kept(_key()).body(id)
    return abort(404) if text is None else Response(text, mimetype="text/plain")


@routes.post("/kept")
def move() -> ResponseReturnValue:
    from ...stock.queues.unrouted import move_kept

    g.form = page
    to = request.form.get("to", "").strip()
    try:
        return carry_out(lambda: counted(move_kept(_key(), to), "moved"), then=_overview())
    except BadInput as error:
        abort(400, f"{error}.".replace("`bundlehub queues` lists", "the field below suggests"))


@routes.post("/kept/drop")
def drop() -> ResponseReturnValue:
    if "confirmed" not in request.form:
        number, back = Previews.of_kept(_key()).count(), url_for(".page", key=_key())
        return render_template("operations/confirm.html", number=number, back=back, growing=True)
    return carry_out(lambda: counted(Kept.drop(_key()), "dropped"), then=_overview())


def _overview() -> str:
    return url_for("operations.overview.page")


def _letters(key: str) -> str:
    """Only another spelling is filled in. A merely similar key, as wh_2 is to wh_3, is another warehouse."""
    return re.sub(r"[\W_]", "", key.lower())


def _key() -> str:
    return request.values.get("key", "")
