"""Renaming, merging, accepting a snapshot and moving kept messages lose nothing."""

import json

import pytest

from bundlehub.clock import stamp_now
from bundlehub.errors import BadInput
from bundlehub.models.database import transaction
from bundlehub.models.queues.failures import Failure
from bundlehub.models.queues.unrouted import Kept
from bundlehub.models.stock.snapshots import Part
from bundlehub.runtime.ordered.processors import set_aside
from bundlehub.stock.queues.publishing import as_retry, publish
from bundlehub.stock.queues.rename import accept_snapshot
from bundlehub.stock.queues.unrouted import keys_to_move_to, move_kept
from tests.support.depot import KEY, Depot, counted, delivery, move, snapshot
from tests.support.hub import Hub
from tests.support.servers import embedded_only

OLD = "inventory.paris.wh_3"
ADAPTER = """
    import json, os, sqlite3

    def adapt(data, origin):
        path = os.path.join(os.environ["BUNDLEHUB_HOME"], "bundlehub.sqlite3")
        other_writer = sqlite3.connect(path, timeout=2)
        other_writer.execute("BEGIN IMMEDIATE")
        other_writer.close()
        yield json.loads(data)
"""


@pytest.fixture
def depot(database):
    return Depot()


@pytest.fixture
def commands(database, tmp_path):
    """On either database, with the embedded broker."""
    return Hub(tmp_path, "bundlehub", on_servers=False)


def part(number, minute=10, **quantities):
    return snapshot(minute, {"part": number, "parts": 2}, **quantities)


def retire_old(depot, **settings):
    depot.configure(locations={"paris": ["wh_1"]}, **settings)


def hold(depot, body):
    (reason,) = depot.send(body).values()
    set_aside(KEY, delivery(body), depot.last_stamp, reason)


def test_a_rename_joins_parts_and_sets_aside_what_the_two_names_disagree_on(depot, commands):
    same = move(21, 1, sku="B")
    depot.send(part(1, A=100), move(20, -2, "order-7"), same, part(1, 30, A=1), part(1, 40, C=3), key=OLD)
    depot.send(part(2, B=200), move(20, -5, "order-7"), same, part(1, 30, A=2))
    retire_old(depot)

    assert "2 set aside" in commands.run("location", "rename", "paris.wh_3", "paris.wh_1").stderr

    assert depot.stock() == {"A": 95, "B": 201}
    other_part, movement = Failure.oldest_first()
    assert "known with other counts" in other_part.reason
    assert (movement.queue, json.loads(bytes(movement.body))["change"]) == (KEY, "-2")
    depot.send(as_retry(movement))
    assert depot.stock()["A"] == 95
    depot.send(part(2, 40, A=1, B=2))
    assert depot.stock() == {"A": 1, "B": 2, "C": 3}


def test_a_merge_keeps_the_parts_of_an_incomplete_snapshot(depot, commands):
    depot.send(counted(0, 7), part(1, A=100), key=OLD)
    retire_old(depot)
    commands.run("location", "merge", "paris.wh_3", "paris.wh_1")
    assert depot.stock() == {"A": 7}

    (kept,) = Kept.show(OLD)
    depot.configure()
    assert depot.send(kept["body"].encode(), part(2, B=1), key=OLD) == {}
    assert depot.stock("wh_3") == {"A": 100, "B": 1}


def test_a_held_snapshot_can_be_accepted_however_long_it_has_waited(depot):
    depot.send(snapshot(0, **dict.fromkeys("ABCDEFGHIJ", 5)), part(1, A=1))
    hold(depot, part(2, B=2))
    Part.forget(stamp_now() + 1)

    accept_snapshot(depot.topology, "paris.wh_1")

    assert {sku: n for sku, n in depot.stock().items() if n} == {"A": 1, "B": 2}
    Part.forget(stamp_now() + 1)
    assert (Failure.total(), Part.select().count()) == (0, 0)


@embedded_only
def test_a_held_snapshot_whose_parts_are_gone_is_not_reported_as_applied(depot):
    depot.send(snapshot(0, **dict.fromkeys("ABCDEFGHIJ", 5)), part(1, A=1))
    hold(depot, part(2, B=2))
    Part.delete().execute()
    with pytest.raises(BadInput, match="nothing was applied"):
        accept_snapshot(depot.topology, "paris.wh_1")
    assert Failure.total() == 1


@embedded_only
def test_a_commands_adapter_runs_while_others_can_write(depot, commands):
    depot.send(snapshot(0, **dict.fromkeys("ABCDEFGHIJ", 5)))
    hold(depot, snapshot(10, A=1))
    publish(OLD, counted(20, 3, sku="K"))
    commands.write("erp.py", ADAPTER)
    retire_old(depot, builders={"inventory": {"adapter": "erp:adapt"}})

    commands.run("location", "accept-snapshot", "paris.wh_1")
    commands.run("location", "rename", "paris.wh_3", "paris.wh_1")

    assert {sku: n for sku, n in depot.stock().items() if n} == {"A": 1, "K": 3}


@embedded_only
@pytest.mark.parametrize("key", ["inventory.paris.wh1", "inventroy.paris.wh_1"])
def test_a_kept_count_cannot_be_moved_to_a_catalog(depot, key):
    with transaction():
        Kept.keep([(delivery(counted(0, 7), key), 1), (delivery({"sku": "A", "name": "Mug"}, "katalog"), 2)])

    with pytest.raises(BadInput, match="holds inventory messages"):
        move_kept(key, "catalog.web")

    assert (move_kept(key, KEY), move_kept("katalog", "catalog.web")) == (1, 1)
    assert keys_to_move_to(depot.topology, "inventory.x") == [KEY, OLD]
