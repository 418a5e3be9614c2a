"""A worker finishes all that the last release left under way, from its messages and not through a sweep."""

from datetime import UTC, datetime

import pytest

from bundlehub.settings import get_settings
from tests.support import stopped
from tests.support.hub import wait_for
from tests.support.repos import composer_json
from tests.support.stopped import NAME

# Each is named for the state that it was left in. The order gives them their ids at GitHub.
BUNDLES = """
    Done Missing StageFailed BatchFailed Alone Lost Urgent UrgentAtStage Bulk BulkAtStage Hopeless LeftBehind
    Retried Down Gathered Requested First Second Backlog FannedOut Found
""".split()  # noqa: SIM905
BEHIND_DISCOVERY = {"Gathered", "FannedOut", "Found"}
YEARS = 20

USERS_CODE = """
    import os, dramatiq
    from bundlehub import source, stage

    def note(*words):
        with open("notes", "a") as notes:
            print(*words, file=notes)

    @stage(after="history", max_retries=1, min_backoff=60_000, max_backoff=60_000)
    def witness(bundle):
        note("stage", bundle.name[5:-6])
        if "Hopeless" in bundle.name and not os.path.exists("mended"):
            raise ValueError("not today")
        return "after"

    @source
    def nightly_list(cursor):
        yield "acme/FoundBundle"

    @source
    def broken_list():
        note("source", "broken_list")
        return []

    @dramatiq.actor(actor_name="greet", queue_name="bhtest_old.own", max_retries=0)
    def greet(name):
        note("greet", name)

    def take(body, origin):
        note("order", body["order"], origin.id)
"""


@pytest.fixture
def heads(world):
    heads = {}
    for name in BUNDLES:
        files = {"README.md": name, "composer.json": composer_json(f"acme/{name.lower()}-bundle")}
        heads[name] = world.repository(f"acme/{name}Bundle").commit(
            files, date=datetime(2025, 1, 1, tzinfo=UTC)
        )
    world.git.fault = lambda request: "down" if "DownBundle" in request.path else None
    return heads


@pytest.fixture
def upgraded(hub, world, configure):
    configure(namespace=NAME, exchange=NAME, github_token=world.token)
    hub.write("mine.py", USERS_CODE)
    hub.write("notes", "")
    hub.write_settings(
        modules=["mine"],
        locations={NAME: ["main", "unacked", "nudged", "kept"]},
        builders={
            "inventory": {"per": "location"},
            "orders": {"per": "once", "queue": f"orders.{NAME}", "handler": "mine:take"},
        },
        sources={"disabled": ["github", "packagist", "broken_list"]},
        # A sweep would make up for a message that was dropped, and the movements grow older every day.
        sweep_seconds=YEARS * 365 * 86400,
        movement_days=YEARS * 365,
    )
    if not hub.on_servers:
        stopped.restore_embedded(get_settings().home, world.git.host)
        yield hub
        return
    stopped.restore_postgresql(get_settings().database_url, world.git.host)
    with stopped.restored_rabbitmq(hub, world.git.host):
        yield hub


def notes(hub, kind):
    lines = (line.partition(" ") for line in (hub.folder / "notes").read_text().splitlines())
    return [rest for first, _, rest in lines if first == kind]


def listed(hub):
    return {bundle["name"][5:-6] for bundle in hub.json("list")}


def stock(hub):
    return {row["sku"]: row["quantity"] for row in hub.json("stock")}


def test_what_the_first_release_left_under_way_is_finished_once(upgraded, world, heads):
    hub = upgraded
    assert listed(hub) == {"Done", "StageFailed", "Alone", "Hopeless", "LeftBehind"}
    done_at = hub.json("show", "acme/DoneBundle")["last_success"]
    old_failures = hub.json("failures")
    assert len(old_failures) == 7
    queues = [queue["queue"] for queue in hub.json("status", status=1)["queues"]]

    # The night's refresh would take the place of a failure, so its queue comes last.
    worker = hub.worker("--queues", *(queue for queue in queues if queue != f"{NAME}.discovery"))

    finished = {*BUNDLES} - BEHIND_DISCOVERY - {"Missing", "BatchFailed", "Down"}
    wait_for(lambda: listed(hub) == finished)
    wait_for(lambda: sorted(notes(hub, "stage")) == sorted(finished - {"Done", "StageFailed"}))
    for name, result in (("Done", "before"), ("Alone", "after"), ("LeftBehind", "after"), ("Bulk", "after")):
        shown = hub.json("show", f"acme/{name}Bundle")
        assert (shown["head"], shown["readme"], shown["extras"]) == (heads[name], name, {"witness": result})

    # Each of these two had one try left.
    wait_for(lambda: len(hub.json("failures")) == 9)
    failures = hub.json("failures")
    assert failures[:7] == old_failures
    down, hopeless = sorted(failure["reason"] for failure in failures[7:])
    assert down.startswith("acme/DownBundle: clone") and down.endswith("(tried 45 times)")
    assert hopeless.startswith("acme/HopelessBundle: witness") and hopeless.endswith("(tried 2 times)")

    # A count that lost its first arrival would erase the movement after it, and leave a round number.
    expected = {"stored": 5, "repeated": 3, "replayed": 8, "failed": -2, "resent": 28, "nudged": 38}
    expected |= {"unacked": 48, "queued": 58, "kept": 69, "unrouted": 80}
    wait_for(lambda: stock(hub) == expected)
    begun = (stopped.FOLDER / f"begun-{'servers' if hub.on_servers else 'embedded'}").read_text()
    wait_for(lambda: notes(hub, "order") == [f"begun {begun}", "queued order-2"])
    kept = [(each["routing_key"], each["messages"]) for each in hub.json("status", status=1)["unrouted"]]
    assert kept == [(f"inventory.{NAME}.nowhere", 2)]

    world.git.fault = None
    hub.write("mended", "")
    hub.run("failures", "retry", *(each["id"] for each in failures if "refreshed" not in each["reason"]))
    wait_for(lambda: listed(hub) == finished | {"Missing", "Down"} and "StageFailed" in notes(hub, "stage"))
    hub.run("failures", "retry")
    wait_for(lambda: "BatchFailed" in listed(hub))
    wait_for(lambda: notes(hub, "greet") == ["Ada"] and notes(hub, "order")[2:] == ["refused order-1"])

    last = hub.worker("--queues", f"{NAME}.discovery")

    wait_for(lambda: listed(hub) == {*BUNDLES} and notes(hub, "source") == ["broken_list"])
    wait_for(lambda: hub.json("show", "acme/DoneBundle")["last_success"] > done_at)
    wait_for(lambda: not any(queue["depth"] for queue in hub.json("status", status=None)["queues"]))
    assert (stock(hub), hub.json("failures")) == (expected | {"failed": 18}, [])
    assert "CRITICAL" not in worker.log + last.log
