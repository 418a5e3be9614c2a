"""A mirror that copies `after` ends equal to the database: from a replay, and after a lost lease."""

import threading
import time
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import pytest

import bundlehub
from bundlehub.errors import SettingsError
from bundlehub.models.bundles import identity
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.references import parse_reference
from bundlehub.models.database import engine, transaction
from bundlehub.models.leases import Lease
from bundlehub.models.queues.events import DECLARED, REPLAYING, EventBatch, Subscription, recorder
from bundlehub.models.queues.failures import Failure
from bundlehub.models.rows import assign, save_all
from bundlehub.models.stock.rename import drop
from bundlehub.runtime.events import outboxes
from bundlehub.runtime.events.event import names_matching
from bundlehub.runtime.ordered.loop import RetryLater
from bundlehub.runtime.retry import Policy
from bundlehub.settings import get_settings
from bundlehub.stock.queues.events import watcher
from tests.support.servers import embedded_only, only_on_servers
from tests.support.shelves import put, stock_up

PLACE = "paris.wh_1"


class Mirror:
    """A subscriber, and the workers that deliver to it, one step at a time."""

    def __init__(self, monkeypatch):
        self.monkeypatch, self.rows, self.events = monkeypatch, {}, []

    def subscribe(self, *patterns, replay=False):
        self.monkeypatch.setitem(DECLARED, "mirror", names_matching(patterns))
        (REPLAYING.add if replay else REPLAYING.discard)("mirror")
        Subscription.enrol("mirror")

    def copy(self, event):
        self.events.append(event)
        key, after = (event.name, event.data.get("sku") or event.data["name"]), event.data["after"]
        if after is None:
            self.rows.pop(key, None)
        else:
            self.rows[key] = self.rows.get(key, {}) | after if isinstance(after, dict) else after

    def worker(self, function=None):
        """It takes over, as if the lease of the worker before had run out."""
        policy = Policy(10_000, "", max_retries=0)
        outbox = outboxes.SubscriberOutbox(
            SimpleNamespace(actor_name="mirror", queue_name="events", policy=policy, fn=function or self.copy)
        )
        Lease.release(outbox.tenure.lease_name)
        outbox.tenure.take(100)
        return outbox

    def catch_up(self):
        worker = self.worker()
        while worker.deliver_some() is not None:
            pass
        return self.rows


@pytest.fixture
def mirror(database, monkeypatch):
    monkeypatch.setattr("bundlehub.runtime.ordered.user_code.time_limit", lambda *_: nullcontext())
    monkeypatch.setattr("bundlehub.stock.replay.ROWS_PER_PAGE", 2)
    monkeypatch.setattr("bundlehub.bundles.replay.ROWS_PER_PAGE", 2)
    yield Mirror(monkeypatch)
    REPLAYING.discard("mirror")


def score(name, points):
    (id,) = identity.register([parse_reference(name, get_settings())], identity.BY_HAND).ids.values()
    with transaction():
        assign(bundle := Bundle.get_by_id(id), score=points, status="active")
        save_all([bundle])


def price(amount, day=1):
    put(f"pricing.{PLACE}", {"sku": "A", "price": amount, "currency": "EUR", "at": f"2020-01-0{day}T00:00Z"})


def test_a_replay_has_the_events_that_each_row_made_when_it_was_new(mirror):
    mirror.subscribe("#")
    stock_up(PLACE, A=1, B=0, C=2.5, D=-1)
    price("12.50")
    fields = {"name": "Mug", "description": "Blue", "images": [], "packaging": [], "weight": 0.1}
    put("catalog.web", {"sku": "A", **fields})
    for number in range(3):
        score(f"acme/Bundle{number}", number)
    mirror.catch_up()
    first, mirror.events = mirror.events, []

    mirror.subscribe("#", replay=True)
    assert Subscription.summary()[0]["replaying"]
    mirror.catch_up()

    def described(events):
        return {(e.name, e.data.get("sku") or e.data["name"]): {**e.data, "before": None} for e in events}

    assert described(mirror.events) == described(first) and len(mirror.events) == len(first) == 17
    assert all(event.data["before"] is None for event in mirror.events)
    mirror.subscribe("#", replay=True)
    assert not EventBatch.select().exists()


def test_a_replay_ends_equal_through_writes_and_a_crash_with_the_same_ids(mirror, monkeypatch):
    stock_up(PLACE, **dict.fromkeys("BCDEF", 1))
    stock_up("paris.gone", X=1, AA=1)
    mirror.subscribe("stock.changed", replay=True)
    with monkeypatch.context() as crashing, suppress(SystemExit):
        crashing.setattr(EventBatch, "advance", lambda *_: exit())
        mirror.worker().deliver_some()
    stock_up(PLACE, A=2, B=2, F=2)
    drop("paris.gone", watcher)
    mirror.worker().deliver_some()
    stock_up(PLACE, F=3, C=3, G=3)

    assert mirror.catch_up() == {("stock.changed", row.sku): row.quantity for row in bundlehub.get_stock()}
    assert mirror.events[:2] == mirror.events[2:4]


@embedded_only
def test_a_name_that_is_added_later_is_replayed_alone(mirror):
    stock_up(PLACE, A=1)
    price("2")
    mirror.subscribe("stock.changed", replay=True)
    mirror.subscribe("stock.changed", "price.changed", replay=True)
    mirror.catch_up()
    assert [event.name for event in mirror.events] == ["stock.changed", "price.changed"]


def test_a_replay_of_events_that_no_new_row_makes_is_refused():
    with pytest.raises(SettingsError, match="none of its events can be replayed"):
        bundlehub.on("stock.out", replay=True)(lambda event: None)


@only_on_servers
def test_a_subscription_begins_after_the_writes_that_did_not_know_of_it(mirror):
    reading, order = threading.Event(), []

    def write_slowly():
        with transaction():
            order.append(recorder(["stock.changed"]))
            reading.set()
            time.sleep(0.3)
            order.append("written")
        engine().close()

    (writer := threading.Thread(target=write_slowly)).start()
    reading.wait(60)
    mirror.subscribe("stock.changed")
    order.append("subscribed")
    writer.join()
    assert order == [None, "written", "subscribed"]


CHANGES = {
    "stock.changed": (lambda: stock_up(PLACE, A=5), lambda: stock_up(PLACE, A=0), 0),
    "price.changed": (lambda: price("5"), lambda: drop(PLACE, watcher), None),
    "bundle.scored": (lambda: score("acme/Foo", 5), lambda: score("acme/Foo", 0), 0),
    "product.changed": (
        lambda: put("catalog.web", {"sku": "A", "name": "Mgu"}),
        lambda: put("catalog.web", {"sku": "A", "name": "Mug"}),
        {"name": "Mug", "description": None, "images": [], "packaging": []},
    ),
}


@embedded_only
@pytest.mark.parametrize("name", CHANGES)
def test_a_call_that_ends_after_another_workers_later_ones_is_corrected(mirror, name):
    *changes, last = CHANGES[name]
    mirror.subscribe(name)
    for change in changes:
        change()

    def overtaken(event):
        first.tenure.until = 0
        mirror.catch_up()
        mirror.copy(event)

    (first := mirror.worker(overtaken)).deliver_some()
    first.tenure.correct_late_events()

    assert next(iter(mirror.catch_up().values()), None) == last
    assert mirror.events[-1].data["before"] == mirror.events[-1].data["after"]


@embedded_only
def test_a_call_is_interrupted_when_its_lease_ends_and_costs_no_try(mirror):
    def slow(event):
        first.tenure.until = 0
        threading.Thread(target=first.tenure.interrupt_if_ended).start()
        for _ in range(500):
            with suppress(Exception):
                time.sleep(0.01)
        mirror.copy(event)

    mirror.subscribe("stock.changed")
    stock_up(PLACE, A=5)
    with pytest.raises(RetryLater):
        (first := mirror.worker(slow)).deliver_some()
    first.tenure.correct_late_events()  # No other worker has had the lease, so there is nothing to correct.

    assert (mirror.rows, Failure.total(), EventBatch.select().count()) == ({}, 0, 1)


@embedded_only
def test_a_failed_event_that_is_retried_after_a_later_one_is_corrected(mirror):
    mirror.subscribe("stock.out", "stock.back")
    stock_up(PLACE, A=5)
    mirror.worker(lambda event: 1 / 0).deliver_some()
    stock_up(PLACE, A=0)
    outboxes.retry_failure(Failure.get())

    mirror.catch_up()
    assert [event.name for event in mirror.events] == ["stock.out", "stock.back", "stock.out"]


@embedded_only
def test_a_correction_clears_a_field_that_the_entry_no_longer_has(mirror):
    mirror.subscribe("product.changed")
    put("catalog.web", {"sku": "A", "colour": "red"})
    mirror.worker(lambda event: 1 / 0).deliver_some()
    put("catalog.web", {"sku": "A", "deleted": True, "at": "2020-01-02T00:00Z"})
    put("catalog.web", {"sku": "A", "name": "Mug", "at": "2020-01-03T00:00Z"})
    outboxes.retry_failure(Failure.get())

    entry = mirror.catch_up()["product.changed", "A"]
    assert (entry["name"], entry["colour"]) == ("Mug", None)
