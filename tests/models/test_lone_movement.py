import json
import threading
from decimal import Decimal
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bundlehub.models.database import engine, transaction
from bundlehub.models.stock import Arrival, Movement, QueueLog, Stock
from bundlehub.models.stock.bulk import lock_key, lock_place
from bundlehub.models.stock.lone import move_alone
from bundlehub.settings import get_settings
from bundlehub.stock.bodies import Reader
from bundlehub.stock.stamps import stamp_now
from tests.support.hub import wait_for
from tests.support.warehouse import only_on_servers

pytestmark = [only_on_servers, pytest.mark.usefixtures("database")]
places = (f"paris.wh_{number}" for number in count())


def update(minute, **fields):
    body = {"sku": "A", "at": None if minute is None else f"2020-01-01T08:{minute:02}:00Z", **fields}
    return Reader(get_settings()).update("inventory", json.dumps(body).encode(), None)


def in_a_batch(place, each):
    with transaction():
        return Stock.apply(place, [each])


def alone(place, move, epoch=None):
    epoch, lock = epoch or QueueLog.claim(place), lock_key("inventory", place)
    return move_alone(place, move, queue=place, epoch=epoch, digest=b"d" * 12, prefetch=100, lock=lock)


def stored(place):
    levels = Stock.select().where(Stock.place == place)
    moves = Movement.select().where(Movement.place == place).order_by(Movement.id)
    return (
        [(*map(Decimal, (s.counted, s.moved, s.baseline)), s.counted_at, s.moved_at) for s in levels],
        [(m.id, m.change, m.stamp, m.dated) for m in moves],
    )


steps = st.tuples(
    st.sampled_from(["move", "move", "move", "count", "fold"]),
    st.integers(0, 6),
    st.sampled_from(["1", "-2.50", "1e2", "999999999999999999.000000000000000001"]),
    st.sampled_from("abcdef"),
)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(steps, min_size=1, max_size=12))
def test_it_stores_what_a_batch_would(steps):
    quick, usual = next(places), next(places)
    for kind, minute, number, name in steps:
        if kind == "fold":
            Movement.fold(stamp_now() + 1, 1000)
            continue
        each = update(minute, change=number, id=name) if kind == "move" else update(minute, quantity=number)
        refusal = in_a_batch(usual, each)
        assert ({} if kind == "move" and alone(quick, each) else in_a_batch(quick, each)) == refusal
        assert stored(quick) == stored(usual)


def test_it_records_one_arrival_and_stamps_an_undated_movement_with_it():
    place, move = next(places), update(None, change=5, id="a")
    stamp = alone(place, move)
    assert alone(place, move) is None
    assert stored(place)[1] == [("a", "5", stamp, 0)]
    assert Arrival.recent(place) == ([b"d" * 12], [stamp], 100)
    assert QueueLog.get(QueueLog.queue == place).stamp == stamp


def test_an_overtaken_consumer_stores_nothing():
    place = next(places)
    old, _ = QueueLog.claim(place), QueueLog.claim(place)
    assert alone(place, update(1, change=5, id="a"), epoch=old) is None
    assert stored(place) == ([], [])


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
