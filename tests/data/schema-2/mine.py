"""The user's own code. It runs before and after the upgrade, and files in its folder say which it is."""

import json
from pathlib import Path

import dramatiq

from bundlehub import on, rule, source, stage
from bundlehub.errors import BadInput


def note(*words):
    with open("notes", "a") as notes:
        notes.write(" ".join(words) + "\n")


def refuse_until_mended():
    if not Path("mended").exists():
        raise BadInput("not today")


@stage(after="history", max_retries=1, min_backoff=60_000, max_backoff=60_000)
def witness(bundle):
    name, upgraded = bundle.name[5:-6], Path("upgraded").exists()
    note("stage", name)
    if name == "StageFailed":
        refuse_until_mended()
    if (name == "LeftBehind" and not upgraded) or (name == "Hopeless" and not Path("mended").exists()):
        raise ValueError("not yet")
    return "after" if upgraded else "before"


@rule(weight=10)
def witnessed(bundle):
    return (1.0, "has a witness") if bundle.extras.get("witness") else (0.0, "has no witness")


@source
def nightly_list(cursor):
    yield "acme/FoundBundle" if cursor.get("page") else "acme/DoneBundle"
    cursor["page"] = 2


@source
def broken_list():
    refuse_until_mended()
    note("source", "broken_list")
    return []


@dramatiq.actor(actor_name="greet", queue_name="bhtest_two.own", max_retries=0)
def greet(name):
    refuse_until_mended()
    note("greet", name)


@dramatiq.actor(actor_name="announce", queue_name="bhtest_two.own")
def announce(bundle):
    note("announce", bundle["name"], bundle["status"])


@on("#")
def listen(event):
    told = {"id": event.id, "name": event.name, "at": event.at.isoformat(), "data": event.data}
    note("event", json.dumps(told, default=str))


def take(body, origin):
    if body["order"] == "refused":
        refuse_until_mended()
    note("order", body["order"], origin.id)
