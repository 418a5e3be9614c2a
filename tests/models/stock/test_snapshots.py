from itertools import permutations

import pytest

from bundlehub.clock import stamp_now
from bundlehub.models.queues.failures import Failure
from bundlehub.models.stock.rename import drop
from bundlehub.stock.queues.storing import report_stalled_snapshots, store_now
from tests.support.depot import Depot, counted, delivery, move, snapshot

TEN = dict.fromkeys("ABCDEFGHIJ", 5)


@pytest.fixture
def depot(database):
    return Depot()


def part(number, minute=10, **quantities):
    return snapshot(minute, {"part": number, "parts": 3}, **quantities)


def test_nothing_of_a_snapshot_shows_until_its_last_part_in_any_order(depot):
    for first, second, last in permutations([part(1, A=1), part(2, B=2), part(3, D=4)]):
        drop("paris.wh_1", lambda kind: None)
        depot.send(snapshot(0, A=9, B=9, C=9), move(20, 3, sku="C"))
        assert depot.send(first, second, first) == {}
        assert depot.stock() == {"A": 9, "B": 9, "C": 12}
        assert depot.send(last, second) == {}
        assert depot.stock() == {"A": 1, "B": 2, "C": 3, "D": 4}


def test_on_a_shared_key_another_warehouses_snapshot_is_no_part_of_this_ones(depot):
    depot.configure(builders={"inventory": {"bindings": ["erp.stock"]}})
    bodies = [
        snapshot(0, {"warehouse": "wh_1"}, A=1, B=2, C=3),
        snapshot(5, {"warehouse": "wh_3", "force": True}),
        part(1, A=9) | {"warehouse": "wh_3"},
        part(2, B=2) | {"warehouse": "wh_1"},
        part(3, C=3) | {"warehouse": "wh_1"},
    ]
    assert depot.send(*(delivery(body, "erp.stock") for body in bodies)) == {}
    assert depot.stock() == {"A": 1, "B": 2, "C": 3}


def test_parts_that_contradict_each_other_are_refused(depot):
    assert "other counts" in depot.send(part(1, A=1), part(1, A=2))[1]
    assert "two of its parts" in depot.send(part(2, B=1), part(3, A=1))[1]
    assert depot.stock() == {}


@pytest.mark.parametrize(
    "rest", [{}, {"A": 1}, dict.fromkeys("abcdefghij", 5)], ids=["empty", "cut", "renamed"]
)
def test_a_snapshot_that_would_zero_most_changes_nothing(depot, rest):
    depot.send(snapshot(0, **TEN))
    assert "accept-snapshot paris.wh_1" in depot.send(snapshot(10, **rest))[0]
    assert depot.send(counted(5, 1, "new")) == {}
    assert depot.stock() == TEN | {"new": 1}


def test_skus_that_were_sold_out_already_do_not_hold_a_snapshot(depot):
    depot.send(snapshot(0, **dict.fromkeys(TEN, 0), K=1))
    assert depot.send(snapshot(10, K=2)) == {}


def test_a_snapshot_that_stays_incomplete_is_reported_once_unless_a_later_one_came(depot):
    depot.send(part(1, minute=5, A=1), snapshot(7, A=2), part(1, A=3), part(2, B=3))
    for _ in range(2):
        report_stalled_snapshots(depot.topology, stamp_now() + 1)
    (failure,) = Failure.select()
    assert "only 2 of a snapshot's 3 parts" in failure.reason
    assert depot.send(bytes(failure.body), part(3)) == {}
    assert depot.stock() == {"A": 3, "B": 3}


def test_a_file_larger_than_a_message_is_one_snapshot(depot):
    depot.configure(limits={"message_kb": 1})
    depot.send(counted(0, 7, "gone"))
    messages = depot.pack("sku,quantity\n" + "".join(f"{n},{n}\n" for n in range(100)), snapshot=True)
    assert len(messages) > 3
    assert depot.send(*(body for _, body in messages)) == {}
    assert depot.stock() == {"gone": 0} | {str(n): n for n in range(100)}


def test_a_held_snapshot_in_parts_is_held_again_on_a_retry_until_it_is_accepted(depot):
    depot.send(snapshot(0, **TEN))
    assert list(depot.send(part(1, A=1), part(2, B=2), part(3))) == [2]
    retry = delivery(part(3), stamp=depot.last_stamp, headers={"retried": "1"})
    assert "would zero 8 of the 10" in depot.send(retry)[0]
    store_now(depot.intake(), retry, force=True)
    assert depot.stock() == dict.fromkeys(TEN, 0) | {"A": 1, "B": 2}
