"""What the workers load: a user's stage, actor, handler and subscriber. Each notes the ids that it gets."""

import json
import os
from contextlib import suppress
from pathlib import Path
from zlib import crc32

import dramatiq

from bundlehub import on, stage
from bundlehub.errors import Unavailable

from .safeguards import REMOVALS


@stage(after="history")
def witness(bundle):
    _note("stage", bundle.work_id, bundle.name, refuse=bundle.id % 10 == 0)
    return {"head": bundle.head, "id": bundle.work_id}


@dramatiq.actor
def sign_off(ticket, name):
    """A plain actor, in the middle and at the end of the hand-made pipelines."""
    _note("pipeline", ticket, name, refuse=False)
    return name if ticket.startswith("middle") else None


def take_order(body, origin):
    _note("handler", origin.id, body["order"], refuse=body["order"] % 100 == 0)


def audit(body, origin):
    _note("audit", origin.id, body["sku"], refuse=False)


@on("stock.changed", "price.changed", "bundle.scored")
def listen(event):
    data = event.data
    subject = [event.name, data.get("location"), data.get("sku") or data["name"]]
    change = [None if data[side] is None else str(data[side]) for side in ("before", "after")]
    _note(
        "subscriber",
        event.id,
        [subject, *change],
        refuse=crc32(event.id.encode()) % 500 == 0,
    )


@on("stock.changed", "price.changed", "bundle.scored", replay=True)
def mirror(event):
    data = event.data
    subject = [event.name, data.get("location"), data.get("sku") or data["name"]]
    _note("mirror", event.id, [subject, str(data["after"])], refuse=False)


def _note(who, id, work, *, refuse):
    """Work that is refused once for each id would never get done if its id changed from try to try."""
    if refuse:
        with suppress(FileExistsError):
            Path("refused", id).touch(exist_ok=False)
            raise Unavailable("not at the first try")
    with open(f"{who}.jsonl", "ab", buffering=0) as notes:
        notes.write(json.dumps([id, work]).encode() + b"\n")


for name in filter(None, os.environ.get("FAULTS_WITHOUT", "").split(",")):
    REMOVALS[name]()
