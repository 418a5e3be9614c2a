import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

import psycopg
import pytest

import bundlehub
from bundlehub import get_prices, get_products, get_stock, get_totals
from bundlehub.errors import BadInput
from bundlehub.models.stock import reads
from bundlehub.models.stock.sku_search import find_skus
from bundlehub.settings import get_settings
from bundlehub.stock import read as reading
from tests.support.servers import embedded_only, only_on_servers
from tests.support.shelves import AT, put, stock_up


@pytest.fixture(autouse=True)
def shelves(database, monkeypatch):
    """Pages are tiny here, so that every list crosses several."""
    monkeypatch.setattr(reading, "STOCK", replace(reads.STOCK, page_size=4))
    monkeypatch.setattr(reads, "SKUS_PER_STATEMENT", 2)
    stock_up("paris.wh_1", A="0.10", B=5, a=7, É=1)
    stock_up("paris.whX1", A="0.20", C=0)
    stock_up("paris2.wh_1", A=100, B=-2)


def found(rows):
    return [f"{row.sku} {row.city}.{row.location} {row.quantity}" for row in rows]


def test_a_row_is_typed_and_frozen():
    row = get_stock("A", location="paris.wh_1").first()

    assert row == bundlehub.Stock("A", "paris", "wh_1", None, Decimal("0.1"), datetime.fromisoformat(AT))
    assert {type(each.quantity) for each in get_stock()} == {Decimal}
    with pytest.raises(AttributeError):
        row.quantity = 1


def test_filters_match_whole_names_and_combine():
    assert found(get_stock("A", city="paris")) == ["A paris.whX1 0.2", "A paris.wh_1 0.1"]
    assert found(get_stock("A", location="wh_1")) == ["A paris.wh_1 0.1", "A paris2.wh_1 100"]
    assert found(get_stock(city="paris2", location="wh_1")) == ["A paris2.wh_1 100", "B paris2.wh_1 -2"]
    assert found(get_stock(sku_prefix="a")) == ["a paris.wh_1 7"]
    for nothing in (get_stock([]), get_stock(""), get_stock("\0"), get_stock(city=[])):
        assert (list(nothing), nothing.count(), bool(nothing)) == ([], 0, False)


def test_places_may_be_lists():
    assert found(get_stock("B", city=["paris", "paris2"])) == ["B paris.wh_1 5", "B paris2.wh_1 -2"]
    assert found(get_stock("A", location={"whX1", "paris2.wh_1"})) == [
        "A paris.whX1 0.2",
        "A paris2.wh_1 100",
    ]


def test_a_name_that_is_no_place_is_an_error(configure):
    for filters, message in [
        ({"city": "Paris"}, "there is no city 'Paris'; did you mean 'paris'?"),
        ({"city": ["paris", "rome"]}, "there is no city 'rome'; choose from paris, paris2"),
        ({"location": "paris2.whX1"}, "there is no location 'paris2.whX1'"),
        ({"location": "1"}, "there is no location '1'"),
        ({"channel": "web"}, "there is no channel 'web'"),
    ]:
        with pytest.raises(BadInput, match=re.escape(message)):
            get_prices(**filters)

    configure(locations="{rome: [empty]}")
    assert not get_stock(city="rome", location="empty")
    assert found(get_stock("C", city="paris")) == ["C paris.whX1 0"]


def test_a_shortage_in_one_warehouse_takes_nothing_from_what_is_available():
    assert [(each.quantity, each.available) for each in get_totals(["B", "C"])] == [(3, 5), (0, 0)]


def test_skus_are_found_in_any_letter_case_and_by_no_pattern():
    stock_up("paris.wh_1", **dict.fromkeys(["ÄPFEL-1", "ΦΩΣ", "x[^*]?.%_\\y"], 1))

    assert find_skus("äpfel", 9) == ["ÄPFEL-1"]
    assert find_skus("φως", 9) == ["ΦΩΣ"]
    for text in ("X[^*]?.%_\\Y", *"[^*]?.%_\\"):
        assert find_skus(text, 9) == ["x[^*]?.%_\\y"]


def test_many_skus_come_in_order_and_once_each():
    rows = get_stock(iter(["É", "B", " C ", "B", "missing", "a"]))

    assert [row.sku for row in rows] == [row.sku for row in rows] == ["B", "B", "C", "a", "É"]
    assert (rows.count(), [row.sku for row in rows[1:3]]) == (5, ["B", "C"])


def test_totals_are_exact_over_the_selected_locations():
    totals = [(each.sku, str(each.quantity), each.locations) for each in get_totals()]

    assert totals == [("A", "100.3", 3), ("B", "3", 2), ("C", "0", 1), ("a", "7", 1), ("É", "1", 1)]
    assert get_totals("A", city="paris").first().quantity == Decimal("0.3")
    assert get_totals().count() == 5


@pytest.mark.parametrize("read", [get_stock, get_totals, lambda: get_stock(["É", "A", "B", "C"])])
def test_a_write_between_pages_makes_no_row_repeat_or_go_missing(read):
    before, seen, cursor = list(read()), [], None
    for n in range(len(before)):
        page = read().page(1, cursor)
        seen, cursor = [*seen, *page.rows], page.next
        stock_up("paris.wh_1", **{f"0{n}": 1})

    assert (seen, cursor) == (before, None)


@pytest.mark.parametrize("cursor", ["?", "é", "e30", "WzFd", "WyJBIl0"])
@embedded_only
def test_a_cursor_from_elsewhere_is_refused(cursor):
    with pytest.raises(BadInput, match="cursor"):
        get_stock().page(cursor=cursor)


def test_prices_and_products_keep_their_exact_values():
    put("pricing.paris.wh_1", *({"sku": "A", "price": "12.50", "currency": each} for each in ("EUR", "USD")))
    put("catalog.web", {"sku": "A", "name": "Mug", "packaging": [{"name": "case", "units": 0.1}]})

    (price,), (product,) = get_prices("A", currency="usd"), get_products(channel="web")
    assert (price.price, price.as_json()["price"], price.location) == (Decimal("12.5"), "12.50", "wh_1")
    assert (product.name, product.images, product.packaging[0]["units"]) == ("Mug", (), Decimal("0.1"))
    assert not get_products("B", channel="web")


def test_one_iterator_can_pass_from_thread_to_thread():
    rows, seen = iter(get_stock()), []
    for _ in range(get_stock().count()):
        with ThreadPoolExecutor(1) as pool:
            seen.append(pool.submit(next, rows).result())

    assert seen == list(get_stock())


def test_a_child_process_reads_on_and_leaves_the_parents_connection_alone():
    expected, rows = list(get_stock()), iter(get_stock())
    first = next(rows)
    if not (child := os.fork()):
        try:
            os._exit(0 if [first, *rows] == expected else 1)
        finally:
            os._exit(2)

    assert [first, *rows] == expected
    assert os.waitpid(child, 0)[1] == 0


@only_on_servers
def test_a_read_outlasts_the_end_of_its_idle_connection():
    with psycopg.connect(get_settings().database_url) as other:
        other.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid != pg_backend_pid()"
        )

    assert get_stock("C").first().quantity == 0


@embedded_only
def test_reading_imports_neither_the_actors_nor_dramatiq(hub):
    hub.fresh = True
    code = """
        import sys, bundlehub
        print(bundlehub.get_totals("B").first().quantity, bundlehub.get_bundle("a/b"))
        list(bundlehub.find_bundles("pdf"))
        print([name for name in ("dramatiq", "pika", "bundlehub.actors") if name in sys.modules])
    """
    assert hub.python(code, env={"BUNDLEHUB_BROKER_URL": "amqp://127.0.0.1:9"}) == "3 None\n[]\n"


@embedded_only
def test_the_command_takes_the_same_filters(hub):
    assert hub.json("stock", "A", "B", "--city", "paris", "--total") == [
        {"sku": "A", "quantity": 0.3, "available": 0.3, "locations": 2, "at": AT},
        {"sku": "B", "quantity": 5, "available": 5, "locations": 1, "at": AT},
    ]
