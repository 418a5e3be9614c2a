from decimal import Decimal
from itertools import permutations

import pytest

from bundlehub.clock import SECOND, stamp_now
from bundlehub.models.database import engine, transaction
from bundlehub.models.queues.arrivals import QueueLog
from bundlehub.models.queues.failures import Failure
from bundlehub.models.stock.history import history
from bundlehub.models.stock.levels import Stock
from bundlehub.models.stock.movements import Movement
from bundlehub.stock.queues import storing
from tests.support.depot import Depot, at, counted, delivery, move, snapshot
from tests.support.servers import only_on_servers

PRICING = "pricing.paris.wh_1"


@pytest.fixture
def depot(database):
    return Depot()


def test_a_correction_stands_and_a_repeat_of_what_it_corrected_changes_nothing(depot):
    for quantity, price, name in [(12, "1.25", "Mgu"), (120, "12.50", "Mug"), (12, "1.25", "Mgu")]:
        depot.send(counted(0, quantity))
        depot.send({"sku": "A", "price": price, "currency": "USD", "at": at(0)}, key=PRICING)
        depot.send({"sku": "A", "name": name, "at": at(0)}, key="catalog.web")
    assert (depot.stock(), depot.prices(), depot.product()) == (
        {"A": 120},
        {("A", "USD"): "12.50"},
        {"name": "Mug"},
    )


@pytest.mark.parametrize(("meaning", "stock"), [("closing", 70), ("opening", 35)])
def test_a_count_with_only_a_date_is_at_one_end_of_its_day(depot, meaning, stock):
    depot.configure(builders={"inventory": {"counted": meaning}})
    moves = [move(0, -30), {"sku": "A", "change": -5, "id": "x", "at": "2020-01-01"}]
    assert depot.send(*moves, {"sku": "A", "quantity": 70, "at": "2020-01-01"}) == {}
    assert depot.stock() == {"A": stock}


@pytest.mark.parametrize("count_first", [True, False])
@pytest.mark.parametrize("ours", [True, False])
def test_within_one_second_the_queues_order_decides(depot, count_first, ours):
    second = stamp_now() // SECOND - 60
    when = {"headers": {"sent": str(second * SECOND + 300)}} if ours else {"timestamp": second * 1000}
    count, pick = {"sku": "A", "quantity": 100 if count_first else 95}, {"sku": "A", "change": -5, "id": "x"}
    first, then = (count, pick) if count_first else (pick, count)
    assert depot.send(delivery(first, **when), then | {"at": second}, then | {"at": second}) == {}
    assert depot.stock() == {"A": 95}


def test_messages_with_no_time_keep_their_order_whoever_sent_them(depot):
    long_ago = {"timestamp": stamp_now() // SECOND - 600}
    picks = [delivery({"sku": "A", "change": -1, "id": n}, **long_ago) for n in range(3)]
    depot.send({"sku": "A", "quantity": 10}, picks[0])
    depot.send(*picks, [{"sku": "B", "quantity": 5}, {"sku": "B", "change": -1, "id": "x"}])
    assert depot.stock() == {"A": 7, "B": 4}
    depot.send(
        *(delivery({"sku": "A", "price": n, "currency": "USD"}, **long_ago) for n in (1, 2, 1)), key=PRICING
    )
    assert depot.prices() == {("A", "USD"): "1"}


def test_a_count_with_yesterdays_amqp_timestamp_keeps_todays_movements(depot):
    today = stamp_now() // SECOND
    depot.send({"sku": "A", "change": -5, "id": "x", "at": today})
    depot.send(delivery({"sku": "A", "quantity": 100}, timestamp=today - 86_400))
    assert depot.stock() == {"A": 95}


def test_a_retried_count_cannot_undo_one_that_was_sent_after_it(depot):
    sent = stamp_now() - SECOND
    depot.send(delivery({"sku": "A", "quantity": 2}, headers={"sent": str(sent + 10)}))
    depot.send(
        delivery({"sku": "A", "quantity": 1}, stamp=stamp_now(), headers={"sent": str(sent), "retried": "1"})
    )
    assert depot.stock() == {"A": 2}


def test_a_known_id_with_another_body_is_refused(depot):
    assert list(depot.send(move(1, 5, "x"), move(1, "5.0", "x"), move(1, 6, "x"))) == [2]
    assert "another body" in depot.send(move(2, 5, "x"))[0]
    assert depot.stock() == {"A": 5}


def test_the_updates_of_a_message_stand_or_fall_together(depot):
    refused = depot.send(
        move(1, 5, "x"), [counted(0, 9, "B"), move(1, 6, "x")], [move(2, 1), counted(0, 3, "C")]
    )
    assert list(refused) == [1] and refused[1].startswith("item 2: the id 'x'")
    assert depot.stock() == {"A": 6, "C": 3}


def test_a_row_of_a_file_is_set_aside_alone(depot):
    depot.send(move(1, 5, "x"))
    depot.load(f"sku,change,id,at\nB,1,y,{at(1)}\nA,6,x,{at(1)}\n")
    (failure,) = Failure.select()
    assert depot.stock() == {"A": 5, "B": 1}
    assert [update.change for update in depot.read(bytes(failure.body)).updates] == [6]


def test_the_widest_numbers_add_up_exactly(depot):
    depot.send(counted(0, "999999999999999999.000000000000000001"), move(1, "0.000000000000000001"))
    assert depot.stock() == {"A": Decimal("999999999999999999.000000000000000002")}


def test_folding_keeps_the_stock_and_refuses_what_it_made_undecidable(depot):
    depot.send(move(5, 100), counted(10, 50), move(20, 1), move(30, 2))
    assert Movement.fold(stamp_now() + 1, 100) == 3
    assert not Movement.select().exists()
    assert depot.send(move(40, 4), move(50, 8), move(5, 100), counted(1, 0)) == {}
    assert depot.stock() == {"A": 65}
    kinds = [(entry["kind"], entry["quantity"]) for entry in history("A")]
    assert kinds == [("count", 50), ("folded", 53), ("movement", 57), ("movement", 65)]

    assert sorted(depot.send(move(20, 1), counted(25, 0), move(30, 2), snapshot(25, B=1))) == [0, 1, 2, 3]
    assert depot.send(counted(10, 40)) == {}
    assert depot.stock() == {"A": 55}
    assert depot.send(counted(45, 1000)) == {}
    assert depot.stock() == {"A": 1008}
    assert [entry["quantity"] for entry in history("A")] == [1000, 1008]


def test_a_count_at_the_last_folded_movement_includes_it(depot):
    depot.send(move(20, 1))
    Movement.fold(stamp_now() + 1, 100)
    assert depot.send(move(21, 5), counted(20, 10)) == {}
    assert depot.stock() == {"A": 15}


def test_recent_movements_are_not_folded(depot):
    before = stamp_now()
    depot.send(move(1, 1))
    assert Movement.fold(before, 100) == 0


@pytest.mark.parametrize("case", ["both are old", "only the first is old", "its id was never read"])
def test_a_retry_after_folding_does_not_apply_a_movement_twice(depot, case):
    depot.send(counted(0, 100), move(1, -10, "x"))
    between = stamp_now() + 1
    assert depot.send(move(2, -10, "x") | ({"uom": "case"} if case == "its id was never read" else {}))
    arrival = depot.last_stamp
    Failure.record(key="x", kind="location", queue="q", reason="", body=b"")
    Movement.fold(between if case == "only the first is old" else stamp_now() + 10, 100)
    assert depot.send(delivery(move(2, -10, "x"), stamp=arrival, headers={"retried": "1"}))
    assert depot.stock() == {"A": 90}

    Failure.delete().execute()
    Movement.fold(stamp_now() + SECOND, 100)
    assert not Movement.select().exists()


def test_history_is_bounded_and_a_count_that_changes_nothing_adds_nothing(depot):
    depot.send(counted(0, 12), move(1, -5, "pick"), counted(2, 7), counted(3, 7))
    where = {"city": "paris", "location": "wh_1"}
    assert list(history("A")) == [
        {
            **where,
            "at": "2020-01-01T08:00:00+00:00",
            "kind": "count",
            "id": None,
            "change": 12,
            "quantity": 12,
        },
        {
            **where,
            "at": "2020-01-01T08:01:00+00:00",
            "kind": "movement",
            "id": "pick",
            "change": -5,
            "quantity": 7,
        },
    ]
    depot.send(*(counted(minute, minute) for minute in range(10, 60)))
    assert [entry["quantity"] for entry in history("A")] == list(range(50, 60))


def test_the_newest_price_per_currency_wins_in_any_order(depot):
    quotes = [("9", "USD", 1), ("12.50", "usd", 2), ("11.00", "EUR", 0)]
    for n, order in enumerate(permutations(quotes)):
        for price, currency, minute in order:
            depot.send({"sku": n, "price": price, "currency": currency, "at": at(minute)}, key=PRICING)
        assert (depot.prices()[str(n), "EUR"], depot.prices()[str(n), "USD"]) == ("11.00", "12.50")


def test_partial_catalog_updates_keep_the_other_fields_in_any_order(depot):
    packaging = [{"name": "case", "units": 12}]
    entries = [
        {"name": "Old", "description": "Nul \0 é", "images": ["a.jpg"], "gtin": "04", "at": at(1)},
        {"name": "New", "allergens": ["nuts"], "at": at(2)},
        {"images": None, "packaging": packaging, "gtin": "05", "at": at(3)},
    ]
    for n, order in enumerate(permutations(entries)):
        depot.send(*({"sku": n, **entry} for entry in order), key="catalog.web")
        assert depot.product(str(n)) == {
            "name": "New",
            "description": "Nul \0 é",
            "images": None,
            "packaging": packaging,
            "gtin": "05",
            "allergens": ["nuts"],
        }


def test_a_new_warehouse_has_its_citys_prices_until_it_gets_its_own(depot):
    def send(price, sku, key, queue=PRICING):
        assert depot.send(delivery({"sku": sku, "price": price, "currency": "USD"}, key), key=queue) == {}

    depot.configure(
        builders={"pricing": {"bindings": ["pricing.{city}.all"]}},
        locations={"paris": "wh_1, new", "lyon": "a"},
    )
    for price, sku, key in [(1, "A", "pricing.paris.all"), (2, "B", "pricing.paris.all"), (3, "A", PRICING)]:
        send(price, sku, key)
    storing.inherit_shared(depot.topology.queues.values(), 60)
    assert depot.prices("new") == {("A", "USD"): "1", ("B", "USD"): "2"}

    send(4, "A", "pricing.paris.new", "pricing.paris.new")
    for sku in "AB":  # These were sent before the new queue was bound, and are stored only now.
        send(5, sku, "pricing.paris.all")
    storing.inherit_shared(depot.topology.queues.values(), 60)
    assert depot.prices("new") == {("A", "USD"): "4", ("B", "USD"): "5"}


def test_one_key_for_all_warehouses_is_routed_by_the_field_that_names_one(depot):
    depot.configure(builders={"inventory": {"bindings": ["erp.stock"]}})
    body = [counted(0, 1) | {"warehouse": "wh_1"}, counted(0, 3) | {"warehouse": "wh_3"}]
    for name in ("wh_1", "wh_3"):
        assert depot.send(delivery(body, "erp.stock"), key=f"inventory.paris.{name}") == {}
    assert (depot.stock(), depot.stock("wh_3")) == ({"A": 1}, {"A": 3})


def test_stock_is_summarised_by_location(depot):
    depot.send(*(counted(1, 1, sku) for sku in "ABC"))
    depot.send(move(2, 1), key="inventory.paris.wh_3")
    assert [(row["location"], row["skus"]) for row in Stock.by_location()] == [("wh_1", 3), ("wh_3", 1)]


def test_stamps_rise_and_an_overtaken_consumer_gets_none(database):
    old, new = QueueLog.claim("q"), QueueLog.claim("q")
    with transaction():
        assert QueueLog.advance("q", old, bytes(12), 1, "lock") is None
        first, second = (QueueLog.advance("q", new, bytes(12 * 50_000), 1, "lock") for _ in range(2))
    assert len(first) == 50_000
    assert first[-1] < second[0]


@only_on_servers
def test_a_batch_has_postgresql_compile_no_query(database):
    with transaction():
        QueueLog.advance("q", QueueLog.claim("q"), bytes(12), 1, "lock")
        plan = (
            engine().execute_sql("EXPLAIN SELECT subscriber, events FROM bundlehub_subscription").fetchall()
        )
    assert plan and not [line for (line,) in plan if "JIT" in line]
