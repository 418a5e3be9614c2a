"""Dated prices, lists, tiers and deleted catalog entries, from the message to the reader."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from bundlehub import get_prices, get_products
from bundlehub.errors import BadInput
from bundlehub.models.stock.prices import Price
from bundlehub.models.stock.rename import merge, rename
from bundlehub.models.stock.shared_copies import Shared
from bundlehub.models.stock.sku_search import find_skus
from bundlehub.models.stock.writing import rehearse
from bundlehub.stock import replay
from bundlehub.stock.queues import storing
from tests.support.depot import Depot, at, delivery
from tests.support.price_clock import PriceClock
from tests.support.servers import embedded_only

KEY = "pricing.paris.wh_1"
PROMOTION = {"valid_from": "2031-01-04", "valid_to": "2031-01-10"}


@pytest.fixture
def depot(database):
    return Depot(builders={"pricing": {"bindings": ["pricing.{city}.all"]}, "catalog": {}})


@pytest.fixture
def clock(monkeypatch):
    return PriceClock(monkeypatch, "2031-01-01T00:00:00Z")


def price(amount, minute=0, **more):
    return {"sku": "A", "price": amount, "currency": "EUR", "at": at(minute), **more}


def in_force(**asked):
    return [str(row.price) for row in get_prices(**asked)]


@embedded_only
def test_a_date_alone_is_that_whole_day_in_the_timezone(depot):
    assert depot.send(price("12.50"), price("9.90", **PROMOTION), key=KEY) == {}

    times = ["03T22:59:59.999999Z", "03T23:00Z", "04", "10T23:59:59", "10T23:00Z"]
    found = [get_prices(at=f"2031-01-{time}").first() for time in times]
    assert [str(row.price) for row in found] == ["12.50", "9.90", "9.90", "9.90", "12.50"]
    assert found[1].valid_to == datetime(2031, 1, 10, 23, tzinfo=UTC)
    assert list(found[0].as_json()) == ["sku", "city", "location", "price", "currency", "at"]


@embedded_only
def test_of_two_promotions_with_one_start_only_the_newer_stays(depot):
    week, month = price("8", 1, **PROMOTION), price("9", valid_from="2031-01-04", valid_to="2031-01-31")
    assert "both describe 'A'" in depot.send([week, {**month, "at": week["at"]}], key=KEY)[0]

    assert depot.send(price("10"), week, month, key=KEY) == {}
    assert (in_force(at="2031-01-10"), in_force(at="2031-01-11")) == (["8"], ["10"])


@embedded_only
def test_what_erps_write_for_no_limit_is_a_plain_price(depot):
    unlimited = {"valid_from": "0001-01-01", "valid_to": "9999-12-31T23:59:59", "min_qty": 0}
    depot.send(price("1", price_list="Default", **unlimited), key=KEY)
    assert get_prices().first().conditions() == {}
    depot.send(price("2", 1, min_quantity="1.0", valid_to=None), key=KEY)
    assert [row.price for row in Price.select()] == ["2"]


@embedded_only
def test_what_is_unclear_is_refused_with_its_cause(depot):
    for more, cause in [
        ({"valid_from": "2031-01-05", "valid_to": "2031-01-04"}, 'not after "valid_from"'),
        ({"valid_to": "2031-01-04 00:00:00"}, "padded"),
        ({"valid_from": "soon"}, '"valid_from" must be a time'),
        ({"min_quantity": "0.5"}, '"min_quantity" must be 1 or more'),
        ({"price_list": ["gold"]}, '"price_list" must be text'),
        ({"price": ""}, 'lacks "price"'),
    ]:
        assert cause in depot.send(price("1") | more, key=KEY)[0]
    assert "true or false" in depot.send({"sku": "A", "deleted": "soon"}, key="catalog.web")[0]
    for asked in ({"quantity": 0}, {"quantity": "nan"}, {"at": "soon"}, {"price_list": ["a", "b"]}):
        with pytest.raises(BadInput, match=next(iter(asked))):
            get_prices(**asked)


@embedded_only
def test_a_list_beside_the_items_reaches_only_who_asks_for_it(depot, clock):
    items = [price("8"), price("7", min_quantity=12), price("6", **PROMOTION)]
    assert depot.send({"price_list": "gold", "items": items}, key=KEY) == {}
    clock.go_to("2031-01-05T00:00:00Z")

    assert (in_force(), in_force(price_list="silver"), clock.told, find_skus("A", 9)) == ([], [], [], [])
    assert in_force(price_list="gold", quantity=12) == ["6"]
    assert in_force(price_list="gold", quantity=12, at="2031-02-01") == ["7"]
    assert in_force(price_list="gold", quantity=0.5, at="2031-02-01") == ["8"]


@embedded_only
def test_a_file_dates_and_ends_prices_and_deletes_entries(depot):
    depot.send(price("5"), price("5", sku="B"), key=KEY)
    depot.send({"sku": "A", "name": "Mug"}, key="catalog.web")
    table = """SKU;Price;Currency;Valid From;Valid To;Price List;Min Quantity
        A;9,90;EUR;04.01.2031;10.01.2031;;
        A;8,50;EUR;04.01.2031;31.12.9999;gold;12
        B;NULL;EUR;;NULL;;"""
    depot.load(table, KEY)
    depot.load("sku,name,deleted\nA,Mug,TRUE\nB,Cup,false", "catalog.web")

    assert (in_force(at="2031-01-10T12:00"), in_force(at="2031-01-11")) == (["9.90"], ["5"])
    assert in_force(at="2040-01-01", price_list="gold", quantity=20) == ["8.50"]
    assert [(row.sku, row.attributes) for row in get_products()] == [("B", {})]
    with pytest.raises(BadInput, match='lacks "price"'):
        depot.load("sku,price,currency\nA,,EUR", KEY)


@embedded_only
def test_a_dry_run_shows_prices_that_are_not_in_force(depot):
    changes = []
    rehearse("pricing", "paris.wh_1", [depot.read(price("8", price_list="gold"), KEY)], changes.extend)
    assert [(each.key["price_list"], each.before, each.after) for each in changes] == [("gold", None, "8")]


def test_a_promotion_is_announced_once_when_it_begins_and_when_it_ends(depot, clock):
    depot.send(price("12.50"), price("9.90", **PROMOTION), key=KEY)
    for day in ("02", "08", "09", "20", "21"):  # No worker ran on the 4th or the 11th.
        clock.go_to(f"2031-01-{day}T00:00:00Z")

    assert clock.prices_told() == [(None, "12.50"), ("12.50", "9.90"), ("9.90", "12.50")]


@embedded_only
def test_a_replay_gives_the_announced_price_which_later_events_build_on(depot, clock):
    def replayed():
        return [data["after"] for table in replay.TABLES for _, data in table.page(None)[0]]

    depot.send(price("12.50"), price("9.90", **PROMOTION), price("8", price_list="gold"), key=KEY)
    depot.send({"sku": "A", "name": "Mug"}, {"sku": "A", "deleted": True}, key="catalog.web")
    clock.go_to("2031-01-05T00:00:00Z", worker_runs=False)
    assert (replayed(), in_force()) == (["12.50"], ["9.90"])
    clock.go_to("2031-01-05T00:00:10Z")
    assert replayed() == ["9.90"]


def test_ended_prices_are_forgotten_and_no_late_message_brings_one_back(depot, clock):
    def send(*bodies, to="wh_1"):
        return depot.send(
            *(delivery(body, "pricing.paris.all") for body in bodies), key=f"pricing.paris.{to}"
        )

    endless, cancelled = price("1", 1, valid_from="2030-06-01"), price("2", 1, valid_from="2030-07-01")
    daily = [
        price("3", 2, valid_from=f"2031-01-{day:02}", valid_to=f"2031-01-{day:02}") for day in range(1, 9)
    ]
    ends = [endless | {"valid_to": "2030-06-02", "at": at(3)}, cancelled | {"price": None, "at": at(3)}]
    assert send(price("12.50", valid_from="2030-01-01"), *daily, *ends) == {}
    clock.go_to("2031-01-25T00:00:00Z")
    assert send(endless, cancelled) == {} and Price.select().count() == 11

    clock.go_to("2031-03-01T00:00:00Z")
    assert Price.select().count() == Shared.select().count() == 2
    storing.inherit_shared(depot.topology.queues.values(), 60)
    for location in ("wh_1", "wh_3"):
        assert send(*daily, *ends, to=location) == {}
        assert ["long ago" in each for each in send(endless, cancelled, to=location).values()] == [True, True]
    assert in_force() == ["12.50", "12.50"] and Price.select().count() == 4
    assert send(endless | {"at": at(4)}) == {} and in_force(location="wh_1") == ["1"]


@embedded_only
def test_updates_without_a_time_delete_and_restore_in_their_order(depot):
    mug, gone = {"sku": "A", "name": "Mug", "gtin": "1"}, {"sku": "A", "deleted": True}
    depot.send(mug, gone, key="catalog.web")
    assert (get_products().count(), find_skus("A", 9)) == (0, [])
    depot.send(mug, gone, {"sku": "A", "colour": "red"}, key="catalog.web")
    assert [(row.name, row.attributes) for row in get_products()] == [(None, {"colour": "red"})]


@embedded_only
def test_a_deletion_under_the_old_name_removes_older_fields_under_the_new_one(depot):
    depot.configure(builders={"catalog": {"per": "location"}})
    depot.send({"sku": "A", "deleted": True, "at": at(2)}, key="catalog.paris.wh_3")
    fields = [{"sku": "A", "name": "Mug", "at": at(1)}, {"sku": "A", "colour": "red", "at": at(3)}]
    depot.send(*fields, key="catalog.paris.wh_1")
    rename("paris.wh_3", "paris.wh_1", lambda kind: None)

    assert [(row.name, row.attributes) for row in get_products()] == [(None, {"colour": "red"})]


@embedded_only
def test_a_merge_fills_gaps_and_overrides_no_price(depot, clock):
    depot.send(price("5"), key=KEY)
    theirs = [price("1", valid_from="2030-01-01"), price("2", price_list="gold"), price("3", sku="B")]
    depot.send(*theirs, price(None, 9), key="pricing.paris.wh_3")
    merge("paris.wh_3", "paris.wh_1", lambda kind: None)

    assert (in_force(), get_prices("A", price_list="gold").first().price) == (["5", "3"], Decimal(2))
