"""An accent may be one character with its letter or a second one. Both spellings are one SKU."""

import pytest

from bundlehub import get_prices, get_products, get_stock, get_totals
from bundlehub.clock import stamp_now
from bundlehub.models.database import engine, transaction
from bundlehub.models.migrations import composed_skus
from bundlehub.models.stock.history import history
from bundlehub.models.stock.movements import Movement
from bundlehub.models.stock.sku_search import find_skus
from tests.support.depot import Depot, at, counted, move, snapshot
from tests.support.servers import embedded_only

COMPOSED, DECOMPOSED = "Caf\u00e9-1", "Cafe\u0301-1"
OLD = "old"  # What is sent under this name is then stored as a release stored the decomposed SKU.
PRICING, CATALOG = "pricing.paris.wh_1", "catalog.web"


@pytest.fixture
def depot(database):
    return Depot()


def upgrade():
    with transaction():
        for table in ("stock", "movement", "price", "product", "shared"):
            engine().execute_sql(f"UPDATE bundlehub_{table} SET sku = '{DECOMPOSED}' WHERE sku = '{OLD}'")
        engine().execute_sql(f"UPDATE bundlehub_part SET counts = replace(counts, '{OLD}', '{DECOMPOSED}')")
        composed_skus.migrate(engine())


@embedded_only
def test_messages_files_and_filters_agree_on_one_sku(depot):
    depot.load(f"sku,quantity,at\n{DECOMPOSED},10,{at(1)}\n", snapshot=True)
    depot.send(move(2, -1, sku=COMPOSED), move(3, -2, sku=DECOMPOSED))
    depot.send({"sku": DECOMPOSED, "price": 2, "currency": "EUR"}, key=PRICING)
    depot.send({"sku": DECOMPOSED, "name": "Coffee"}, key=CATALOG)
    assert depot.stock() == {COMPOSED: 7}
    for sku in (COMPOSED, DECOMPOSED):
        for read in (get_stock, get_totals, get_prices, get_products):
            assert [row.sku for row in (*read(sku), *read(sku_prefix=sku[:-1]))] == [COMPOSED] * 2
        assert find_skus(sku[1:], 5) == [COMPOSED]
        assert [entry["quantity"] for entry in history(sku)] == [10, 9, 7]


def test_rows_that_a_release_stored_are_found_and_updated(depot):
    depot.send(counted(1, 10, OLD), move(2, -1, sku=OLD), snapshot(5, {"part": 1, "parts": 2}, **{OLD: 4}))
    depot.send({"sku": OLD, "price": 2, "currency": "EUR"}, key=PRICING)
    depot.send({"sku": OLD, "name": "Coffee"}, key=CATALOG)
    upgrade()
    assert depot.send(move(2, -1, sku=DECOMPOSED), move(3, -2, sku=DECOMPOSED)) == {}
    assert depot.stock() == {COMPOSED: 7}
    assert depot.prices() == {(COMPOSED, "EUR"): "2"}
    assert depot.product(COMPOSED) == {"name": "Coffee"}
    parts = [
        snapshot(5, {"part": 1, "parts": 2}, **{DECOMPOSED: 4}),
        snapshot(5, {"part": 2, "parts": 2}, B=1),
    ]
    assert depot.send(*parts) == {}
    assert depot.stock() == {COMPOSED: 4, "B": 1}


def test_prices_and_entries_of_both_spellings_keep_the_newest_values(depot):
    for minute, sku, price in ((2, OLD, 5), (1, COMPOSED, 4)):
        depot.send({"sku": sku, "price": price, "currency": "EUR", "at": at(minute)}, key=PRICING)
    depot.send({"sku": OLD, "name": "Old", "description": "Dark", "at": at(1)}, key=CATALOG)
    depot.send({"sku": COMPOSED, "name": "New", "at": at(2)}, key=CATALOG)
    upgrade()
    assert depot.prices() == {(COMPOSED, "EUR"): "5"}
    assert [(row.name, row.description) for row in get_products()] == [("New", "Dark")]


@pytest.mark.parametrize(
    ("messages", "stock"),
    [
        ([counted(1, 50, OLD), move(2, -1, sku=OLD), counted(3, 10, COMPOSED), move(4, -2, sku=OLD)], 8),
        ([counted(1, 5, COMPOSED), snapshot(2, **{OLD: 100}), move(3, -1, sku=COMPOSED)], 99),
        ([counted(1, 10, OLD), counted(1, 10, COMPOSED), move(2, -1, sku=OLD), move(2, -1, sku=COMPOSED)], 9),
        ([move(2, -1, sku=OLD), move(2, -5, sku=COMPOSED)], -6),
    ],
)
def test_stock_of_both_spellings_is_joined_as_if_it_had_been_one(depot, messages, stock):
    assert depot.send(*messages) == {}
    upgrade()
    assert depot.stock() == {COMPOSED: stock}
    assert list(history(COMPOSED))[-1]["quantity"] == stock


@embedded_only
def test_folded_movements_that_cannot_be_placed_are_reported(depot, caplog):
    depot.send(move(1, -1, sku=OLD), counted(2, 10, COMPOSED), move(3, -2, sku=OLD))
    Movement.fold(stamp_now(), 10)
    upgrade()
    assert depot.stock() == {COMPOSED: 10}
    assert "send a new count" in caplog.text
