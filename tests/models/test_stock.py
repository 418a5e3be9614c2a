import json
from decimal import Decimal
from itertools import count, permutations

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bundlehub.clock import stamp_now
from bundlehub.models.arrivals import QueueLog
from bundlehub.models.database import transaction
from bundlehub.models.stock import Movement, Price, Product, Stock
from bundlehub.settings import get_settings
from bundlehub.stock.bodies import Reader
from tests.support.warehouse import model_stock

pytestmark = pytest.mark.usefixtures("database")
places = count()


def at(minute):
    return f"2020-01-01T08:{minute:02}:00Z"


def apply(*bodies, place="paris.wh_1", kind="inventory"):
    updates = [Reader(get_settings()).update(kind, json.dumps(body).encode(), None) for body in bodies]
    with transaction():
        return {"inventory": Stock, "pricing": Price, "catalog": Product}[kind].apply(place, updates)


def stock(location="wh_1"):
    return {row["sku"]: row["quantity"] for row in Stock.rows(city="paris", location=location)}


def move(minute, change, name=None):
    return {"sku": "A", "change": change, "id": name or f"m{minute}", "at": at(minute)}


def counted(minute, quantity):
    return {"sku": "A", "quantity": quantity, "at": at(minute)}


events = st.tuples(
    st.sampled_from(["007", "7"]), st.booleans(), st.integers(0, 6), st.decimals(-9, 9, places=2)
)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(events, min_size=1, max_size=25), st.randoms(use_true_random=True))
def test_any_order_batching_and_repeats_give_the_models_stock(events, chance):
    bodies = [
        {"sku": sku, "at": at(minute), **({"quantity": str(n)} if counts else {"change": str(n), "id": i})}
        for i, (sku, counts, minute, n) in enumerate(events)
    ]
    sent, location = bodies + chance.choices(bodies, k=len(bodies)), f"wh_{next(places)}"
    chance.shuffle(sent)
    while sent:
        size = chance.randint(1, 6)
        assert apply(*sent[:size], place=f"paris.{location}") == {}
        del sent[:size]
    assert stock(location) == model_stock(bodies)


def test_a_known_id_with_another_body_is_refused():
    assert list(apply(move(1, 5, "x"), move(1, "5.0", "x"), move(1, 6, "x"))) == [2]
    assert "another body" in apply(move(2, 5, "x"))[0]
    assert stock() == {"A": 5}


def test_the_widest_numbers_add_up_exactly():
    apply(counted(0, "999999999999999999.000000000000000001"), move(1, "0.000000000000000001"))
    assert stock() == {"A": Decimal("999999999999999999.000000000000000002")}


def test_folding_keeps_the_stock_and_refuses_what_it_made_undecidable():
    apply(move(5, 100), counted(10, 50), move(20, 1), move(30, 2))
    assert Movement.fold(stamp_now() + 1, 100) == 3
    assert not Movement.select().exists()
    assert apply(move(40, 4), move(50, 8), move(5, 100), counted(1, 0)) == {}
    assert stock() == {"A": 65}

    assert sorted(apply(move(20, 1), counted(25, 0), move(30, 2))) == [0, 1, 2]
    assert apply(counted(10, 40)) == {}
    assert stock() == {"A": 55}
    assert apply(counted(45, 1000)) == {}
    assert stock() == {"A": 1008}


def test_a_count_at_the_last_folded_movement_includes_it():
    apply(move(20, 1))
    Movement.fold(stamp_now() + 1, 100)
    assert apply(move(21, 5), counted(20, 10)) == {}
    assert stock() == {"A": 15}


def test_recent_movements_are_not_folded():
    before = stamp_now()
    apply(move(1, 1))
    assert Movement.fold(before, 100) == 0


def test_the_newest_price_per_currency_wins_in_any_order():
    quotes = [("9", "USD", 1), ("13", "USD", 2), ("12.50", "usd", 2), ("11.00", "EUR", 0)]
    for n, order in enumerate(permutations(quotes)):
        for price, currency, minute in order:
            apply({"sku": n, "price": price, "currency": currency, "at": at(minute)}, kind="pricing")
        assert [(row["currency"], row["price"]) for row in Price.rows(str(n))] == [
            ("EUR", "11.00"),
            ("USD", "12.50"),
        ]


def test_partial_catalog_updates_keep_the_other_fields_in_any_order():
    entries = [
        {"name": "Old", "description": "Nul \0 é", "images": ["a.jpg"], "at": at(1)},
        {"name": "New", "at": at(2)},
        {"images": None, "packaging": [{"name": "case", "units": 12}], "at": at(3)},
    ]
    for n, order in enumerate(permutations(entries)):
        for entry in order:
            apply({"sku": n, **entry}, place="web", kind="catalog")
        (row,) = Product.rows(str(n))
        assert (row["channel"], row["name"], row["description"]) == ("web", "New", "Nul \0 é")
        assert (row["images"], row["packaging"]) == ([], [{"name": "case", "units": 12}])


def test_stock_is_summarised_and_paged_by_location():
    apply(*({"sku": sku, "quantity": 1, "at": at(1)} for sku in "ABC"))
    apply(move(2, 1), place="paris.wh_2")
    assert [(row["location"], row["skus"]) for row in Stock.by_location()] == [("wh_1", 3), ("wh_2", 1)]
    assert [row["sku"] for row in Stock.rows(city="paris", location="wh_1", offset=1, limit=1)] == ["B"]


def test_stamps_rise_and_an_overtaken_consumer_gets_none():
    old, new = QueueLog.claim("q"), QueueLog.claim("q")
    with transaction():
        assert QueueLog.advance("q", old, bytes(12), 1, "q") is None
        first, second = (QueueLog.advance("q", new, bytes(12 * 50_000), 1, "q") for _ in range(2))
    assert len(first) == 50_000
    assert first[-1] < second[0]
