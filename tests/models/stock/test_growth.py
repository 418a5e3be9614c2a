"""Folding and history, where there are more locations or movements than are taken at a time."""

import threading
import time

import pytest

from bundlehub.clock import stamp_now
from bundlehub.models.database import engine, transaction
from bundlehub.models.sql import lock_place
from bundlehub.models.stock import folding, movements
from bundlehub.models.stock.history import history, read_history
from bundlehub.models.stock.movements import Movement
from bundlehub.models.stock.place import PlaceContext
from bundlehub.runtime.periodic import MORE_TO_DO, Periodic, Task
from tests.support.depot import Depot, counted, move
from tests.support.hub import wait_for
from tests.support.servers import embedded_only, only_on_servers

LOCATIONS = ["wh_1", "wh_2", "wh_3"]


@pytest.fixture
def depot(database):
    depot = Depot(locations={"paris": LOCATIONS})
    for number, name in enumerate(LOCATIONS, 1):
        depot.send(move(1, 7), counted(2, 100), move(3, number), move(4, 10), key=f"inventory.paris.{name}")
    return depot


def test_each_location_keeps_its_own_sum_when_many_are_folded_together(depot, monkeypatch):
    monkeypatch.setattr(folding, "PLACES_AT_A_TIME", 2)
    before = stamp_now() + 1
    assert Movement.fold(before, 100) == 9
    folded = [(entry["location"], entry["quantity"]) for entry in history("A") if entry["kind"] == "folded"]
    assert folded == [("wh_1", 111), ("wh_2", 112), ("wh_3", 113)]
    assert {PlaceContext("inventory", f"paris.{name}").marks.folded_before for name in LOCATIONS} == {before}


@only_on_servers
def test_folding_waits_for_a_busy_location_without_holding_up_the_others(depot):
    def fold():
        Movement.fold(stamp_now() + 1, 100)
        engine().close()

    with transaction():
        lock_place("inventory", "paris.wh_2")
        (folder := threading.Thread(target=fold)).start()
        wait_for(lambda: {row.place for row in Movement.select()} == {"paris.wh_2"}, 20)
        lock_place("inventory", "paris.wh_1")
    folder.join()
    assert not Movement.select().exists()


@embedded_only
def test_a_task_with_more_to_do_goes_on_before_its_next_interval(database):
    rounds = [None, None, MORE_TO_DO, MORE_TO_DO]
    periodic, deadline = Periodic([Task(rounds.pop, 600, first_seconds=0)], 600), time.monotonic() + 20
    while (seconds := periodic.step()) < 1 and time.monotonic() < deadline:
        time.sleep(seconds)
    assert rounds == [None]


def test_a_history_is_the_same_in_pages_of_any_size_and_from_either_end(depot, monkeypatch):
    depot.send(*(move(3, 1, name) for name in "edcba"))
    whole = list(history("A"))
    own = [entry["quantity"] for entry in whole if entry["location"] == "wh_1"]
    assert own == [7, 100, 101, 102, 103, 104, 105, 106, 116]
    assert [entry["at"] for entry in whole] == sorted(entry["at"] for entry in whole)

    monkeypatch.setattr(movements, "MOVEMENTS_PER_PAGE", 2)
    with read_history("A", newest_first=True) as entries:
        assert (entries.count(), entries[0:5] + entries[5:50]) == (17, whole[::-1])
