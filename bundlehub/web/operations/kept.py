"""Reads, moves and drops the messages that are kept because their routing key has no queue."""

import re

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ...models.queues.previews import Previews
from ...models.queues.unrouted import Kept
from ...settings import get_settings
from ..paging import LARGEST_ID, page_of

routes = Blueprint("kept", __name__)

PER_PAGE = 25


@routes.get("/kept")
def page() -> str:
    from ...stock.queues.topology import topology_of
    from ...stock.queues.unrouted import keys_to_move_to

    key, found = _key(), Previews.of_kept(_key())
    keys = keys_to_move_to(topology_of(get_settings()), key)
    return render_template(
        "operations/kept.html",
        key=key,
        page=page_of(found, PER_PAGE),
        keys=keys,
        likely=next((each for each in keys if _letters(each) == _letters(key)), ""),
    )


@routes.get(f"/kept/<int(max={LARGEST_ID}):id>")
def body(id: int) -> Response:
    text = Previews.of_kept(_key()).body(id)
    return abort(404) if text is None else Response(text, mimetype="text/plain")


@routes.post("/kept/move")
def move() -> ResponseReturnValue:
    from ...stock.queues.unrouted import move_kept

    moved = move_kept(_key(), request.form.get("to", "").strip())
    return redirect(url_for("operations.overview.page", moved=moved), 303)


@routes.post("/kept/drop")
def drop() -> ResponseReturnValue:
    if "confirmed" not in request.form:
        number, back = Previews.of_kept(_key()).count(), url_for(".page", key=_key())
        return render_template("operations/confirm.html", number=number, back=back, growing=True)
    return redirect(url_for("operations.overview.page", dropped=Kept.drop(_key())), 303)


def _letters(key: str) -> str:
    """Only another spelling is filled in. A merely similar key, as wh_2 is to wh_3, is another warehouse."""
    return re.sub(r"[\W_]", "", key.lower())


def _key() -> str:
    return request.values.get("key", "")
