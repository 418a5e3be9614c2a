"""A snapshot with no time counts as of its first import."""

import pytest

from bundlehub.clock import stamp_now, to_moment
from tests.support.depot import Depot
from tests.support.servers import embedded_only

PICK = {"sku": "A", "change": -60, "id": "order-1"}


def export(quantity, others=0):
    return f"sku,quantity\nA,{quantity}\n" + "".join(f"B-{n},1\n" for n in range(others))


@pytest.mark.parametrize("others", [0, 100], ids=["one part", "several parts"])
def test_importing_the_same_file_again_does_not_undo_a_pick(database, others):
    depot = Depot(limits={"message_kb": 1})
    depot.load(export(100, others), snapshot=True)
    depot.send(PICK)
    for _ in range(2):
        depot.load(export(100, others), snapshot=True)
        assert depot.stock()["A"] == 40


@embedded_only
def test_stock_may_return_to_what_an_earlier_file_had(database):
    depot = Depot()
    for quantity in (100, 90, 100):
        depot.load(export(quantity), snapshot=True)
        assert depot.stock() == {"A": quantity}


@embedded_only
def test_the_same_file_with_a_time_is_a_new_count(database):
    depot = Depot()
    depot.load(export(100), snapshot=True)
    depot.send(PICK)
    depot.load(export(100), snapshot=True, at=to_moment(stamp_now()).isoformat())
    assert depot.stock() == {"A": 100}
