"""Tests as a user writes them. test_sandbox.py runs them in a process of their own."""

import threading
from decimal import Decimal

import dramatiq
import pytest
from dramatiq.brokers.stub import StubBroker
from dramatiq.middleware import AsyncIO

import bundlehub
from bundlehub import errors
from bundlehub.testing import sample_bundle, sandbox

pytestmark = pytest.mark.bundlehub(locations={"paris": ["wh_1"]}, channels=["web"])

NAME, KEY = "acme/FooBundle", "inventory.paris.wh_1"

host_broker = StubBroker()
host_broker.add_middleware(AsyncIO())
dramatiq.set_broker(host_broker)
notified, orders = [], []


@dramatiq.actor
async def notify(bundle):
    notified.append(bundle)


def take_order(body, origin):
    orders.append((origin.id, 1 / body["count"]))


@pytest.fixture
def hub(bundlehub_sandbox):
    return bundlehub_sandbox


def news(hub, prefix=""):
    """The events since the last call."""
    seen = [
        (e.name, e.data.get("before"), e.data.get("after")) for e in hub.events if e.name.startswith(prefix)
    ]
    hub.events.clear()
    return seen


def test_stock_events_tell_each_real_change(hub):
    hub.publish(KEY, {"sku": "A", "quantity": "2.50", "at": "2026-01-01T08:00:00Z"})
    data = {"sku": "A", "city": "paris", "location": "wh_1", "before": None, "after": Decimal("2.5")}
    assert hub.events[0].data == data
    assert news(hub) == [("stock.changed", None, 2.5), ("stock.back", None, 2.5)]

    sale = {"sku": "A", "change": -3, "id": "sale", "at": "2026-01-01T09:00:00Z"}
    hub.publish(KEY, sale)
    assert news(hub) == [("stock.changed", 2.5, -0.5), ("stock.out", 2.5, -0.5)]

    hub.publish(KEY, sale)
    hub.publish(KEY, {"sku": "A", "quantity": 9, "at": "2026-01-01T07:00:00Z"})
    hub.publish(KEY, {"sku": "A", "quantity": "-0.5", "at": "2026-01-01T10:00:00Z"})
    assert news(hub) == []

    for quantity in (0, 4):
        hub.publish(KEY, {"sku": "A", "quantity": quantity})
    assert {type(event.data["after"]) for event in hub.events} == {Decimal}
    assert news(hub) == [("stock.changed", -0.5, 0), ("stock.changed", 0, 4), ("stock.back", 0, 4)]


def test_prices_and_products_make_events_only_when_they_differ(hub):
    for price in ("9.00", "9.00", "10.00"):
        hub.publish("pricing.paris.wh_1", {"sku": "A", "price": price, "currency": "EUR"})
    assert hub.events[0].data["currency"] == "EUR"
    assert news(hub) == [("price.changed", None, 9), ("price.changed", 9, 10)]

    for name in ("Mug", "Mug", "Cup"):
        hub.publish("catalog.web", {"sku": "A", "name": name})
    assert news(hub)[1:] == [("product.changed", {"name": "Mug"}, {"name": "Cup"})]

    hub.publish("catalog.web", {"sku": "A", "name": "Cup", "description": None})
    assert news(hub) == []


def test_bundle_events_follow_its_life(hub):
    repository = hub.repository(NAME, stars=1000)
    repository.tag("v1.0.0")
    first = hub.index(NAME)
    assert {(event.data["name"], event.data["public"]) for event in hub.events} == {(NAME, False)}
    added, *others = news(hub)
    assert (added[:2], added[2]["latest"]) == (("bundle.added", None), "v1.0.0")
    assert others == [("bundle.status_changed", "pending", "active"), ("bundle.scored", None, first.score)]

    hub.index(NAME, force=True)
    assert news(hub) == []

    hub.repository(NAME, stars=1001)
    hub.index(NAME)
    ((name, before, after),) = news(hub)
    assert (name, before["stars"], after["stars"]) == ("bundle.changed", 1000, 1001)

    for tag in ("v1.2.0", "v1.1.0", "no-version"):
        repository.tag(tag)
    hub.index(NAME)
    assert [event.data["tag"] for event in hub.events if event.name == "bundle.released"] == [
        "v1.1.0",
        "v1.2.0",
    ]

    repository.commit({"composer.json": '{"name": "acme/foo", "type": "library"}'})
    with pytest.raises(errors.NotABundle, match="is not a bundle"):
        hub.index(NAME)
    assert news(hub, "bundle.status") == [("bundle.status_changed", "active", "rejected")]


def test_a_stage_that_ends_after_the_score_still_moves_it(hub):
    shares = [0.5]

    @bundlehub.stage(after="score")
    def audit(bundle):
        return shares[-1]

    @bundlehub.rule(weight=100)
    def audited(bundle):
        return bundle.extras.get("audit", 0), "audited"

    hub.repository(NAME)
    assert hub.index(NAME).score_details[-1].points == 25
    shares.append(1)
    audit.send(NAME)
    hub.run()
    assert bundlehub.get_bundle(NAME).score_details[-1].points == 50


def test_each_test_starts_empty_and_without_what_another_declared(hub):
    assert not bundlehub.get_stock() and not bundlehub.find_bundles() and not hub.events
    hub.repository(NAME)
    bundle = bundlehub.index(NAME)
    assert (bundle.extras, bundle.score_details[-1].rule != "audited") == ({}, True)


def test_the_applications_own_actors_run_here_and_not_on_its_broker(hub):
    from bundlehub.actors import update_bundle

    hub.repository(NAME)
    (update_bundle.message(NAME) | notify.message()).run()
    hub.run()

    assert [bundle["status"] for bundle in notified] == ["active"]
    assert host_broker.queues["default"].empty()


def test_errors_are_raised_where_they_happen(hub):
    @bundlehub.stage(after="history")
    def broken_stage(bundle):
        if bundle.name == NAME:
            raise errors.Unavailable("the scanner is down")

    @bundlehub.rule(weight=1)
    def broken_rule(bundle):
        return 1 / bundle.stars, "has stars"

    @bundlehub.on("stock.back")
    def broken_subscriber(event):
        assert threading.current_thread() is threading.main_thread()
        raise KeyError(event.data["sku"])

    hub.repository(NAME, stars=1)
    with pytest.raises(errors.Unavailable, match="scanner"):
        hub.index(NAME)
    hub.repository("acme/BarBundle", stars=0)
    with pytest.raises(errors.IndexingFailed, match="rule broken_rule: ZeroDivisionError"):
        hub.index("acme/BarBundle")
    with pytest.raises(KeyError, match="A"):
        hub.publish(KEY, {"sku": "A", "quantity": 1})
    with pytest.raises(errors.BadInput, match="quantity"):
        hub.publish(KEY, {"sku": "A"})
    with pytest.raises(errors.BadInput, match="no queue takes"):
        hub.publish("inventory.paris.wh_9", {"sku": "A", "quantity": 1})
    with pytest.raises(errors.BadReference, match="no network"):
        hub.index("acme/NotMadeUpBundle")
    hub.run()


@pytest.mark.bundlehub(builders={"orders": {"per": "once", "handler": f"{__name__}:take_order"}})
def test_a_handler_gets_its_message_and_may_raise(hub):
    hub.publish("orders", {"count": 2}, message_id="order-1")
    with pytest.raises(ZeroDivisionError):
        hub.publish("orders", {"count": 0})

    assert orders == [("order-1", 0.5)]


def test_a_subscriber_is_an_ordinary_actor(hub):
    seen = []

    @bundlehub.on("stock.*", max_retries=1, queue_name="shop")
    def watch(event):
        seen.append(event)

    hub.publish(KEY, {"sku": "A", "quantity": "0.1"})
    watch.send(seen[0])
    watch(seen[1])
    hub.run()

    assert isinstance(watch, dramatiq.Actor) and watch.queue_name == "shop"
    assert seen == [*hub.events, *reversed(hub.events)]
    for wrong, words in ((["stock.oot"], "did you mean 'stock.out'"), ([watch], "name the events")):
        with pytest.raises(errors.SettingsError, match=words):
            bundlehub.on(*wrong)


def test_stages_are_chained_sent_and_read_tags_in_the_sandbox(hub):
    from bundlehub.actors import clone, score

    @bundlehub.stage(after="history")
    def php_files(bundle):
        counts = {}
        for tag in bundle.new_tags:
            with bundle.checkout(tag.name) as folder:
                counts[tag["name"]] = [len(list(folder.rglob("*.php"))), bundle.read_file("A.php", tag.name)]
        return counts

    repository = hub.repository(NAME, {"A.php": "one"})
    repository.tag("v1.0.0")
    repository.commit({"A.php": "two", "B.php": ""})
    repository.tag("v2.0.0")
    notified.clear()

    (php_files.message(bundle=NAME) | notify.message() | score.message(NAME)).run()
    hub.run()

    found = {"v1.0.0": [1, "one"], "v2.0.0": [2, "two"]}
    assert (notified, bundlehub.get_bundle(NAME).extras) == ([NAME], {"php_files": found})
    releases = {"v1.0.0": {"A.php": "one"}, "v2.0.0": {"A.php": "two", "B.php": ""}}
    assert php_files(sample_bundle(releases=releases)) == php_files(bundlehub.open_bundle(NAME)) == found
    with pytest.raises(errors.BadInput, match="has no tag 'v3'"):
        bundlehub.open_bundle(NAME).list_files(ref="v3")
    (notify.message(NAME) | score.message()).run()
    with pytest.raises(errors.BadInput, match="the actor before it in a pipeline must return the name"):
        hub.run()
    with pytest.raises(errors.BadReference, match="no network"):
        clone("acme/UnknownBundle")


def test_a_stage_says_what_is_wrong_with_its_place_or_its_arguments(hub):
    @bundlehub.stage(after="contents")
    def too_early(bundle):
        return bundle.new_tags

    hub.repository(NAME)

    with pytest.raises(errors.BadInput, match="history to come first"):
        too_early(NAME)
    assert [bool(each.error) for each in bundlehub.get_bundle(NAME).stages] == [False, False, False, True]
    with pytest.raises(TypeError, match="a reference, and nothing else"):
        too_early.send("https://user:secret@example.org/a/b.git", force=True)


def test_a_sandbox_takes_its_folder_as_text(tmp_path):
    with sandbox(str(tmp_path), locations={"paris": ["wh_1"]}) as hub:
        hub.publish(KEY, {"sku": "A", "quantity": 1})
        assert bundlehub.get_stock("A").count() == 1


def test_a_subscriber_with_replay_gets_the_rows_that_exist_and_then_the_changes(hub):
    hub.publish(KEY, {"sku": "A", "quantity": 1})
    heard = []

    @bundlehub.on("stock.changed", replay=True)
    def mirror(event):
        heard.append((event.data["before"], event.data["after"]))

    hub.publish(KEY, {"sku": "A", "quantity": 2})
    assert heard == [(None, 1), (1, 2)]
