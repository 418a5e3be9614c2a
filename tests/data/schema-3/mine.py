"""The user's own code. It runs before and after the upgrade, and files in its folder say which it is."""

import json
import threading
from pathlib import Path

import dramatiq

from bundlehub import on, stage


def note(kind, *words):
    """While the file `hold` exists, the caller stays here until its worker is killed."""
    with open("notes", "a") as notes:
        notes.write(" ".join([kind, *words]) + "\n")
    if Path("hold").exists():
        Path(f"held-{kind}").touch()
        threading.Event().wait()


@stage(after="history", version=2, max_retries=0)
def releases(bundle):
    if bundle.name == "acme/FailingBundle" and not Path("upgraded").exists():
        raise ValueError("not yet")
    note("stage", bundle.name, *sorted(tag.name for tag in bundle.new_tags))
    return "after" if Path("upgraded").exists() else "before"


@dramatiq.actor(queue_name="bhtest_three.own")
def audit(name):
    note("audit", name)
    return name


@on("stock.changed", "product.changed", replay=True)
def mirror(event):
    note("mirror", json.dumps({"id": event.id, "name": event.name, "data": event.data}, default=str))


@on("application.exposed", replay=True)
def warn(event):
    note("exposed", event.data["name"], event.data["advisory"]["id"])


@on("location.*", "price.changed")
def listen(event):
    note(
        event.name, event.data["location"], *(str(event.data[k]) for k in ("sku", "after") if k in event.data)
    )


def read_line(data, origin):
    note("adapter", origin.sender)
    sku, quantity = data.decode().split(";")
    yield {"sku": sku, "quantity": quantity}
