import json
import threading
from decimal import Decimal
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bundlehub.clock import HOUR, stamp_now, to_moment
from bundlehub.models.arrivals import Arrival, QueueLog, Receipt
from bundlehub.models.database import engine, transaction
from bundlehub.models.sql import lock_key, lock_place
from bundlehub.models.stock import Movement, Price, Stock
from bundlehub.models.stock.lone import apply_alone
from bundlehub.settings import get_settings
from bundlehub.stock.bodies import PriceUpdate, Reader
from tests.support.hub import wait_for
from tests.support.servers import only_on_servers

pytestmark = [only_on_servers, pytest.mark.usefixtures("database")]
places = (f"paris.wh_{number}" for number in count())


def update(minute, **fields):
    body = {"sku": "A", "at": None if minute is None else f"2020-01-01T08:{minute:02}:00Z", **fields}
    kind = "pricing" if "price" in fields else "inventory"
    return Reader(get_settings()).update(kind, json.dumps(body).encode(), None)


def in_a_batch(place, each):
    with transaction():
        return (Price if isinstance(each, PriceUpdate) else Stock).apply(place, [each])


def alone(place, each, epoch=None, receipt=None):
    epoch, lock = epoch or QueueLog.claim(place), lock_key("inventory", place)
    return apply_alone(
        place, each, receipt, queue=place, epoch=epoch, digest=b"d" * 12, prefetch=100, lock=lock
    )


def stored(place):
    levels = Stock.select().where(Stock.place == place)
    moves = Movement.select().where(Movement.place == place).order_by(Movement.id)
    prices = Price.select().where(Price.place == place).order_by(Price.currency)
    return (
        [(*map(Decimal, (s.counted, s.moved, s.baseline)), s.counted_at, s.moved_at) for s in levels],
        [(m.id, m.change, m.stamp, m.dated) for m in moves],
        [(p.currency, p.price, p.stamp) for p in prices],
    )


steps = st.tuples(
    st.sampled_from(["move", "move", "move", "count", "count", "price", "price", "fold"]),
    st.integers(0, 6),
    st.sampled_from(["1", "-2.50", "1e2", "999999999999999999.000000000000000001"]),
    st.sampled_from("abcdef"),
)


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(steps, min_size=4, max_size=16))
def test_it_stores_what_a_batch_would(steps):
    quick, usual = next(places), next(places)
    for kind, minute, number, name in steps:
        if kind == "fold":
            Movement.fold(stamp_now() + 1, 1000)
            continue
        price = {"price": number.lstrip("-"), "currency": "EUR" if name < "e" else "USD"}
        fields = {"move": {"change": number, "id": name}, "count": {"quantity": number}, "price": price}
        each = update(minute, **fields[kind])
        refusal = in_a_batch(usual, each)
        assert ({} if alone(quick, each) else in_a_batch(quick, each)) == refusal
        assert stored(quick) == stored(usual)


def test_it_records_one_arrival_and_stamps_an_undated_movement_with_it():
    place, move = next(places), update(None, change=5, id="a")
    stamp = alone(place, move)
    assert alone(place, move) is None
    assert stored(place)[1] == [("a", "5", stamp, 0)]
    assert Arrival.recent(place) == ([b"d" * 12], [stamp], 100)
    assert QueueLog.get(QueueLog.queue == place).stamp == stamp


@pytest.mark.parametrize("fields", [{"quantity": 5}, {"price": 5, "currency": "EUR"}])
def test_a_message_with_a_receipt_is_taken_once(fields):
    place, each = next(places), update(None, **fields)
    stamp = alone(place, each, receipt=place)
    before = stored(place)
    assert alone(place, each, receipt=place) is None
    assert (Receipt.get_by_id(place).stamp, stored(place)) == (stamp, before)
    assert alone(place, each) > stamp


def test_a_count_that_is_left_to_a_batch_leaves_no_trace():
    place = next(places)
    ahead = update(None, change=5, id="a", at=to_moment(stamp_now() + HOUR // 2).isoformat())
    stamp = alone(place, ahead)
    assert alone(place, update(None, quantity=1), receipt=place) is None
    assert (Receipt.get_or_none(key=place), Arrival.recent(place)[1]) == (None, [stamp])


@pytest.mark.parametrize(
    "fields", [{"change": 5, "id": "a"}, {"quantity": 5}, {"price": 5, "currency": "EUR"}]
)
def test_an_overtaken_consumer_stores_nothing(fields):
    place = next(places)
    old, _ = QueueLog.claim(place), QueueLog.claim(place)
    assert alone(place, update(1, **fields), epoch=old) is None
    assert stored(place) == ([], [], [])


def test_a_repeat_that_waits_for_a_fold_does_not_count_twice():
    place, move, stamps = next(places), update(1, change=5, id="a"), []
    assert alone(place, move)

    def repeat():
        stamps.append(alone(place, move))
        engine().close()

    waiting = (
        "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    )
    with transaction():
        lock_place("inventory", place)
        (thread := threading.Thread(target=repeat)).start()
        wait_for(lambda: engine().execute_sql(waiting).fetchone()[0])
        assert Movement.fold(stamp_now() + 1, 10) == 1
    thread.join()
    assert stamps == [None]
    assert [row["quantity"] for row in Stock.rows()] == [5]
