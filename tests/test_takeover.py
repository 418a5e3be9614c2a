"""A worker finishes all that a release left under way, from its messages and not through a sweep."""

import json
import runpy
from datetime import UTC, datetime

import pytest

import bundlehub
from bundlehub.models.bundles.embeddings import Embedding
from tests.support.hub import wait_for
from tests.support.repos import composer_json
from tests.support.search import MODEL, needs_the_model
from tests.support.stopped import FIRST, SECOND, THIRD, as_far_as, servers_in_ci

NAME = FIRST.name

# Each is named for the state that it was left in. The order gives them their ids at GitHub.
BUNDLES = """
    Done Missing StageFailed BatchFailed Alone Lost Urgent UrgentAtStage Bulk BulkAtStage Hopeless LeftBehind
    Retried Down Gathered Requested First Second Backlog FannedOut Found
""".split()  # noqa: SIM905
BEHIND_DISCOVERY = {"Gathered", "FannedOut", "Found"}
# A sweep would make up for a message that was dropped, and the movements grow older every day.
NO_UPKEEP = {"sweep_seconds": 20 * 365 * 86400, "movement_days": 20 * 365}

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
    configure(namespace=NAME, exchange=NAME, github_token=world.token, **NO_UPKEEP)
    hub.write("mine.py", USERS_CODE)
    hub.write("notes", "")
    hub.write_settings(
        modules=["mine"],
        locations={NAME: ["main", "unacked", "nudged", "kept"]},
        builders={
            "inventory": {"per": "location", "ignore": ["more"]},  # The changelog asks for this.
            "orders": {"per": "once", "queue": f"orders.{NAME}", "handler": "mine:take"},
        },
        sources={"disabled": ["github", "packagist", "broken_list"]},
    )
    with FIRST.restored(hub, world.git.host):
        yield hub


def notes(hub, kind):
    lines = (line.partition(" ") for line in (hub.folder / "notes").read_text().splitlines())
    return [rest for first, _, rest in lines if first == kind]


def listed(hub):
    return {bundle["name"][5:-6] for bundle in hub.json("list")}


def stock(hub):
    return {row["sku"]: row["quantity"] for row in hub.json("stock")}


def queues_are_empty(hub):
    return not any(queue["depth"] for queue in hub.json("status", status=None)["queues"])


def worker_without(hub, *left_out):
    queues = [queue["queue"] for queue in hub.json("status", status=1)["queues"]]
    return hub.worker("--queues", *(queue for queue in queues if not queue.endswith(left_out)))


def test_what_the_first_release_left_under_way_is_finished_once(upgraded, world, heads):
    hub = upgraded
    assert listed(hub) == {"Done", "StageFailed", "Alone", "Hopeless", "LeftBehind"}
    done_at = hub.json("show", "acme/DoneBundle")["last_success"]
    old_failures = hub.json("failures")
    assert len(old_failures) == 7

    # The night's refresh would take the place of a failure, so its queue comes last.
    worker = worker_without(hub, ".discovery")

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
    begun = (FIRST.folder / f"begun-{'servers' if hub.on_servers else 'embedded'}").read_text()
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
    wait_for(lambda: queues_are_empty(hub))
    assert (stock(hub), hub.json("failures")) == (expected | {"failed": 18}, [])
    assert "CRITICAL" not in worker.log + last.log


@pytest.fixture
def upgraded_from_second(hub, world, configure):
    configure(namespace=SECOND.name, exchange=SECOND.name, github_token=world.token, **NO_UPKEEP)
    SECOND.restore_users_files(hub)
    hub.write("bundlehub.yml", (hub.folder / "bundlehub.yml").read_text().replace("late]", "late, kept]"))
    hub.write("notes", "")
    hub.write("upgraded", "")
    with SECOND.restored(hub, world.git.host):
        yield hub


def indexed():
    return {bundle.name[5:-6] for bundle in bundlehub.find_bundles()}


def quantities():
    return {row.sku: row.quantity for row in bundlehub.get_stock()}


def test_what_the_second_release_left_under_way_is_finished_once(upgraded_from_second, world):
    hub, old = upgraded_from_second, SECOND.answers(upgraded_from_second, world.git.host)
    heads = runpy.run_path(SECOND.folder / "remote.py")["fill"](world)
    world.github.rename("acme/MovedBundle", "acme/ArrivedBundle")
    before, old_failures = indexed(), old["commands"]["failures"]

    # The night would make up for a dropped message, so its queue comes last. The piped request is so old
    # that it looks only once a minute, so it gets its turn when its bundle is finished.
    worker_without(hub, ".discovery", ".requests")
    wait_for(lambda: "Piped" in indexed())
    hub.worker("--queues", f"{SECOND.name}.requests")

    # Bundles. Three that were listed already have only the user's stage left.
    new = {"Lost", "Urgent", "Bulk", "Piped", "Requested", "First", "Second", "Backlog"}
    new |= {"UrgentAtStage", "BulkAtStage"}
    wait_for(lambda: indexed() == before | new)
    staged = new | {"Alone", "LeftBehind", "Hopeless"}
    wait_for(lambda: sorted(notes(hub, "stage")) == sorted(staged))
    for name in staged - {"Hopeless"}:
        wait_for(lambda name=name: bundlehub.get_bundle(f"acme/{name}Bundle").extras == {"witness": "after"})
        bundle = bundlehub.get_bundle(f"acme/{name}Bundle")
        assert (bundle.head, bundle.readme, len(bundle.commits)) == (heads[name], name, 1)
    wait_for(lambda: notes(hub, "announce") == ["acme/PipedBundle active"])

    # Stock. A repeat that was applied again would undo the movement or the correction that followed it.
    expected = {"007": 1.25, "stored": 5, "sent": 7, "corrected": 6, "repeated": 3, "folded": 8, "moved": 18}
    expected |= {"resent": 28, "unacked": 48, "queued": 58, "kept": 69, "late-for-the-snapshot": 0}
    expected |= {"part-0": 0, "part-1": 11, "part-2": 12, "part-3": 13} | {f"held-{n}": 2 for n in range(5)}
    wait_for(lambda: quantities() == expected)
    assert bundlehub.get_stock("moved").first().location == "renamed"
    wait_for(lambda: bundlehub.get_prices("queued").count() >= 6)
    assert {str(row.price) for row in bundlehub.get_prices("queued")} == {"0.990"}
    # The location that is new gets the price that was sent to all before it.
    assert str(wait_for(bundlehub.get_prices("007", location="kept").first).price) == "12.50"
    wait_for(lambda: bundlehub.get_products("007").first().name == "Tea mug")
    mug = bundlehub.get_products("007").first()
    assert (mug.description, mug.attributes) == (None, {"gtin": "04012345678901"})
    wait_for(lambda: notes(hub, "order") == ["begun order-2", "queued order-3"])
    wait_for(lambda: len(hub.json("queues", "--show-kept", f"inventory.{SECOND.name}.nowhere")) == 2)

    # The subscriber gets what the release would have given it, under the same ids.
    wait_for(lambda: len(notes(hub, "event")) > len(old["events"]))
    events = [json.loads(line) for line in notes(hub, "event")[: len(old["events"])]]
    assert as_far_as(old["events"], events) == old["events"]

    # Failures. Hopeless had one try left.
    *failures, hopeless = wait_for(lambda: len(found := hub.json("failures")) > len(old_failures) and found)
    assert as_far_as(old_failures, failures) == old_failures
    assert hopeless["reason"].startswith("acme/HopelessBundle: witness")
    assert hopeless["reason"].endswith("(tried 2 times)")
    hub.write("mended", "")
    hub.run("location", "accept-snapshot", f"{SECOND.name}.held")
    expected |= {f"held-{n}": 0 for n in range(5)} | {"held-0": 9}
    hub.run("failures", "retry")
    wait_for(lambda: indexed() >= {"Missing", "BatchFailed"} and "StageFailed" in notes(hub, "stage"))
    wait_for(lambda: notes(hub, "greet") == ["Ada"] and notes(hub, "order")[2:] == ["refused order-1"])

    hub.worker("--queues", f"{SECOND.name}.discovery")

    wait_for(lambda: indexed() >= BEHIND_DISCOVERY and "broken_list" in notes(hub, "source"))
    done_at = datetime.fromisoformat(old["bundles"]["acme/DoneBundle"]["last_success"])
    wait_for(lambda: bundlehub.get_bundle("acme/DoneBundle").last_success > done_at)
    wait_for(lambda: queues_are_empty(hub))
    done = bundlehub.get_bundle("acme/DoneBundle")
    assert done.extras == {"witness": "before"}, "no ref has moved, so no stage was to run again"
    assert quantities() == expected
    assert ["many" in failure["body"] for failure in hub.json("failures")] == [True]
    assert not any("CRITICAL" in process.log for process in hub.processes)


@pytest.fixture
def upgraded_from_third(hub, world, configure):
    configure(namespace=THIRD.name, exchange=THIRD.name, github_token=world.token, **NO_UPKEEP)
    configure(search_model=MODEL)
    THIRD.restore_users_files(hub)
    hub.write("notes", "")
    hub.write("upgraded", "")
    with THIRD.restored(hub, world.git.host):
        yield hub


def prices(sku, **terms):
    return [str(row.price) for row in bundlehub.get_prices(sku, location="main", **terms)]


def mirrored(hub, name):
    return [event for event in map(json.loads, notes(hub, "mirror")) if event["name"] == name]


@servers_in_ci
@needs_the_model
def test_what_the_third_release_left_under_way_is_finished_once(upgraded_from_third, world):
    hub, old = upgraded_from_third, THIRD.answers(upgraded_from_third, world.git.host)
    repositories = runpy.run_path(THIRD.folder / "remote.py")["fill"](world)
    repositories["MenuBundle"].tag("v1.1.0")
    before = {bundle.name for bundle in bundlehub.find_bundles()}

    # The catch-up would make up for a dropped `embed_for_search`, so its queue comes last.
    worker_without(hub, ".discovery")

    # Pipelines. The stage is given only the tags that it has not seen, unless `--stage` asked for all.
    chained = ["acme/ChainedBundle", "acme/HalfwayBundle", "acme/RequestedBundle"]
    new = {*chained, "acme/kit:packages/icon"}
    wait_for(lambda: {bundle.name for bundle in bundlehub.find_bundles()} == before | new)
    wait_for(lambda: sorted(notes(hub, "audit")) == chained)
    staged = ["acme/LoginBundle v1.0.0", "acme/MenuBundle v1.1.0", "acme/RequestedBundle v1.0.0"]
    staged += ["acme/kit:packages/icon v1.0.0", "acme/suite:src/Map"]
    wait_for(lambda: sorted(notes(hub, "stage")) == staged)
    wait_for(lambda: bundlehub.get_bundle("acme/suite:src/Map").extras == {"releases": "after"})
    assert bundlehub.get_bundle("acme/suite:src/Chart").extras == {"releases": "before"}
    wait_for(lambda: Embedding.select().count() == len(before | new) - 2)  # Called and Halfway have none.

    # Stock. The adapter was killed before its count was stored, and a movement waited behind that.
    expected = {"007": 1.25, "corrected": 6, "resent": 28, "adapted": 38, "till": 7}
    expected |= {"part-0": 0, "part-1": 11, "part-2": 12}
    wait_for(lambda: quantities() == expected)
    wait_for(lambda: prices("007", price_list="gold", quantity=100) == ["7.50"])
    wait_for(lambda: bundlehub.get_products("queued").first())
    # Ahead of those two, an older update waited for a price that had ended and an entry that was deleted.
    assert (prices("ended"), bundlehub.get_products("deleted").count()) == ([], 0)

    # The replay goes on at the event in which it was killed, and then reads the catalog.
    wait_for(lambda: {e["data"]["sku"] for e in mirrored(hub, "product.changed")} == {"007", "queued"})
    assert as_far_as(old["unfinished_event"], mirrored(hub, "stock.changed")[0]) == old["unfinished_event"]
    wait_for(
        lambda: (
            {e["data"]["sku"]: float(e["data"]["after"]) for e in mirrored(hub, "stock.changed")} == expected
        )
    )

    # A worker would take ten seconds and more to come to these two tasks.
    hub.python("from bundlehub.actors import locations as l; l.announce_prices(); l.notice_silence()")
    wait_for(lambda: sorted(notes(hub, "location.resumed")) == ["adapted", "quiet"])
    assert (notes(hub, "price.changed"), notes(hub, "location.silent")) == (["main begins 3.00"], [])

    # The failure has the rest of its pipeline.
    old_failures = old["commands"]["failures"]
    assert as_far_as(old_failures, hub.json("failures")) == old_failures
    hub.run("failures", "retry", old_failures[-1]["id"])
    wait_for(lambda: "Failing" in indexed() and notes(hub, "audit")[3:] == ["acme/FailingBundle"])

    # The blog is new. The shop's exposure to the known advisory was announced before the upgrade.
    wait_for(lambda: notes(hub, "exposed") == ["acme/blog PKSA-known"])
    world.packagist.advise("other/tool", "PKSA-new", "<3")

    hub.worker("--queues", f"{THIRD.name}.discovery")

    exposed = ["acme/blog PKSA-known", "acme/blog PKSA-new", "acme/shop PKSA-new"]
    wait_for(lambda: sorted(notes(hub, "exposed")) == exposed)
    wait_for(lambda: Embedding.select().count() == bundlehub.find_bundles().count())
    wait_for(lambda: queues_are_empty(hub))
    assert (quantities(), len(hub.json("failures"))) == (expected, 1)
    assert sorted(notes(hub, "stage")) == sorted([*staged, "acme/FailingBundle v1.0.0"])
    assert (sorted(notes(hub, "exposed")), len(notes(hub, "audit"))) == (exposed, 4)
    assert not any("CRITICAL" in process.log for process in hub.processes)
