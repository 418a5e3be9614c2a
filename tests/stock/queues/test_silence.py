"""Locations that stop sending, or never start."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from bundlehub.clock import SECOND
from bundlehub.models.database import engine, transaction
from bundlehub.models.queues.events import EventBatch, Subscription
from bundlehub.models.stock.feeds import Feed
from bundlehub.stock.queues.silence import announce_silence
from tests.support.depot import KEY, Depot, counted, move, snapshot
from tests.support.hub import wait_for
from tests.support.servers import embedded_only


@pytest.fixture
def depot(database):
    return Depot(builders={"inventory": {"expect_every": 900}, "pricing": {}})


def let_pass(seconds):
    with transaction():
        Feed.update(updated_at=Feed.updated_at - seconds * SECOND).where(Feed.updated_at > 0).execute()


@embedded_only
def test_only_an_applied_update_counts(depot):
    depot.send(move(1, 5))
    let_pass(1000)
    before = Feed.last_updates()
    for body in (b"broken", {"sku": "A"}, move(1, 6), snapshot(2, {"part": 1, "parts": 2}, A=1)):
        depot.send(body)
        assert Feed.last_updates() == before, body
    for bodies in ([snapshot(2, {"part": 2, "parts": 2}, B=1)], [b"broken", counted(3, 1)]):
        depot.send(*bodies)
        assert Feed.last_updates()[KEY] > before[KEY]
        let_pass(2000)


def test_each_change_is_announced_once_by_workers_that_look_at_the_same_time(depot):
    def look(_):
        announce_silence(depot.topology.queues.values())
        engine().close()

    def news():
        with ThreadPoolExecutor(3) as workers:
            list(workers.map(look, range(3)))
        events = [event for batch in EventBatch.select() for event in json.loads(bytes(batch.events))]
        EventBatch.delete().execute()
        return [
            (each["name"], each["data"]["location"], bool(each["data"]["last_update"])) for each in events
        ]

    Subscription.create(subscriber="pager", events="location.silent location.resumed")
    depot.send(counted(0, 5))
    assert news() == [("location.silent", "wh_3", False)]
    let_pass(800)
    assert news() == []
    let_pass(101)
    assert news() == [("location.silent", "wh_1", True)]
    depot.send(counted(1, 5))
    depot.send(counted(1, 5), key="inventory.paris.wh_3")
    assert news() == [("location.resumed", "wh_1", True), ("location.resumed", "wh_3", True)]


@embedded_only
def test_status_and_subscribers_hear_of_silent_locations_also_behind_a_handler(hub, warehouse):
    hub.write(
        "pager.py", "import bundlehub\n@bundlehub.on('location.*')\ndef page(e): print(e.name, flush=True)"
    )
    builders = {"inventory": {"expect_every": 900, "handler": "handlers:record"}}
    warehouse.configure("wh_1", builders=builders, modules=["pager"], sweep_seconds=0.3)
    worker = hub.worker()
    warehouse.send(warehouse.key(), {"do": "refuse"})
    warehouse.failures(1)
    wait_for(lambda: "location.silent" in worker.log, 30)
    hub.run("failures", "drop", "--all")
    assert f"{warehouse.key()} (never)" in hub.run("status", status=1).stdout

    warehouse.send(warehouse.key(), {})
    wait_for(lambda: "location.resumed" in worker.log, 30)
    assert hub.json("status")["locations"][0]["silent"] is False
