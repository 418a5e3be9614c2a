"""Feeds and warehouses that change, through real queues, workers and commands."""

import json
import threading
from itertools import count

import pytest
from click.testing import CliRunner
from dramatiq.errors import ConnectionFailed
from pika.exceptions import UnroutableError

from bundlehub import publish
from bundlehub.cli import main
from bundlehub.clock import now
from bundlehub.models.queues.failures import Failure
from bundlehub.models.queues.unrouted import Kept
from bundlehub.models.stock.prices import Price
from bundlehub.settings import get_settings
from bundlehub.stock.files import importing
from bundlehub.stock.queues.topology import topology_of
from bundlehub.stock.queues.unrouted import hand_over_kept
from tests.support.hub import wait_for
from tests.support.servers import connect_to_rabbitmq, embedded_only, only_on_servers

ADAPTER = """
    from xml.etree import ElementTree

    def prices(data, origin):
        for row in ElementTree.fromstring(data):
            yield {"sku": row.get("item"), "price": float(row.text), "currency": "USD"}
"""


def prices(place):
    return {row.sku: row.price for row in Price.select().where(Price.place == place)}


def test_an_erps_feed_is_taken_as_it_comes(hub, warehouse):
    city, key = warehouse.city, warehouse.key()
    hub.write("erp.py", ADAPTER)
    builders = {
        "inventory": {"fields": {"sku": "ItemCode"}},
        "pricing": {"adapter": "erp:prices", "bindings": ["pricing.{city}.all"]},
    }
    warehouse.configure("wh_1", builders=builders)

    # With no worker up, these wait, and one pair is also kept under a misspelt key.
    for sku, to in (("A", key), ("B", f"{key}x")):
        publish(to, {"ItemCode": sku, "quantity": 100})
        publish(to, {"ItemCode": sku, "change": -5, "id": "pick", "at": now()})
    publish(f"pricing.{city}.all", b'<prices><p item="A">1.25</p><p item="B">2.5</p></prices>')
    publish(f"pricing.{city}.all", b"<prices")
    hub.worker()
    (failure,) = warehouse.failures(1)
    assert "the adapter erp:prices failed" in failure.reason
    failure.drop()
    kept = wait_for(lambda: hub.json("queues", "--show-kept", f"{key}x"))
    assert json.loads(kept[0]["body"]) == {"ItemCode": "B", "quantity": 100}
    assert "no queue either" in hub.run("queues", "--move-kept", f"{key}x", f"{key}y", status=1).stderr
    hub.run("queues", "--move-kept", f"{key}x", key)
    assert warehouse.drain() == {"A": 95, "B": 95}
    assert [(row["kind"], row["quantity"]) for row in hub.json("stock", "A", "--history")] == [
        ("count", 100),
        ("movement", 95),
    ]

    warehouse.configure("wh_1", "wh_2", builders=builders)
    wait_for(lambda: prices(f"{city}.wh_2") == {"A": "1.25", "B": "2.5"})

    hub.write(
        "whole.csv", "ItemCode,qty,site\n" + "".join(f"{sku},95,wh_1\n" for sku in "ACDEFG") + "A,1,wh_2\n"
    )
    whole = ("publish", "inventory", "--file", "whole.csv", "--snapshot")
    differences = {
        (row["location"], row["sku"]): (row["before"], row["after"]) for row in hub.json(*whole, "--dry-run")
    }
    assert differences == {("wh_1", "B"): (95, 0), ("wh_2", "A"): (None, 1)} | {
        ("wh_1", sku): (None, 95) for sku in "CDEFG"
    }
    assert warehouse.drain() == {"A": 95, "B": 95}
    assert hub.json(*whole)["published"] == 7
    assert warehouse.drain() == {"B": 0} | dict.fromkeys("ACDEFG", 95)

    assert (
        "cut off"
        in hub.run("publish", key, "--file", "-", "--snapshot", input="sku,qty\nA,9", status=1).stderr
    )
    publish(key, {"snapshot": True, "items": [{"ItemCode": "A", "quantity": 9}]})
    warehouse.failures(1)
    publish(key, {"ItemCode": "C", "change": 2, "id": "return"})
    assert warehouse.drain()["C"] == 97
    hub.run("location", "accept-snapshot", f"{city}.wh_1")
    assert warehouse.drain() == dict.fromkeys("BDEFG", 0) | {"A": 9, "C": 2}
    assert not Failure.select().exists()


def test_locations_are_renamed_merged_and_dropped_under_traffic(hub, warehouse):
    old, new, small, gone = (f"{warehouse.city}.{name}" for name in ("old", "new", "small", "gone"))
    warehouse.configure("old", "small", "gone")
    hub.worker()
    for place, quantity in ((old, 1000), (small, 7), (gone, 1)):
        publish(f"inventory.{place}", {"sku": "A", "quantity": quantity})
        publish(f"pricing.{place}", {"sku": place, "price": quantity, "currency": "USD"})
    assert "still in" in hub.run("location", "drop", gone, status=1).stderr
    picks, stop = count(), threading.Event()

    def pick():
        while not stop.wait(0.01):
            warehouse.send(f"inventory.{old}", {"sku": "A", "change": -1, "id": next(picks)})

    (traffic := threading.Thread(target=pick)).start()
    try:
        warehouse.configure("new")
        hub.run("location", "rename", old, new)
    finally:
        stop.set()
        traffic.join()
    publish(f"inventory.{small}", {"sku": "A", "change": 1, "id": "late"})
    hub.run("location", "merge", small, new)
    assert "add --yes" in hub.run("location", "drop", gone, status=1, input="y\n").stderr
    assert warehouse.stock("gone") == {"A": 1}
    hub.run("location", "drop", gone, "--yes")
    expected = 1008 - next(picks)
    topology = topology_of(get_settings())  # Workers hand over what was kept too, but only twice a minute.
    wait_for(lambda: hand_over_kept(topology) or warehouse.stock("new") == {"A": expected})
    assert [row["location"] for row in hub.json("stock")] == ["new"]
    assert prices(new) == {old: "1000", small: "7"} and Price.select().count() == 2
    assert "left the settings" not in hub.run("queues").stderr
    assert "nothing is stored" in hub.run("location", "drop", gone, status=1).stderr


@embedded_only
@pytest.mark.parametrize("fault", [ConnectionFailed("the broker has gone"), KeyboardInterrupt()])
def test_an_interrupted_file_says_how_far_it_got(hub, warehouse, monkeypatch, fault):
    warehouse.configure("wh_1", "wh_2")
    hub.write("two.csv", "sku,quantity,location\nA,1,wh_1\nB,1,wh_1\nA,2,wh_2\n")
    send = importing.send

    def send_once(*arguments):
        monkeypatch.setattr(importing, "send", fail)
        send(*arguments)

    def fail(*arguments):
        raise fault

    monkeypatch.setattr(importing, "send", send_once)
    monkeypatch.setattr(importing, "BYTES_PER_SEND", 1)
    done = CliRunner().invoke(main, ["publish", "inventory", "--file", "two.csv"])
    assert done.exit_code == 1
    assert "after 2 of 3 updates" in done.stderr and "Add --at 20" in done.stderr


@only_on_servers
def test_an_erps_own_exchange_feeds_a_location_through_a_rename(hub, warehouse):
    hub.exchanges.add(erp := f"{warehouse.city}-erp")
    builders = {"inventory": {"exchange": erp, "bindings": ["stock.{location}"]}}
    with connect_to_rabbitmq() as connection:
        channel = connection.channel()
        channel.exchange_declare(erp, "direct")
        channel.confirm_delivery()
        warehouse.configure("old", builders=builders)
        hub.run("queues")
        channel.basic_publish(erp, "stock.old", '{"sku": "A", "quantity": 10}', mandatory=True)
        warehouse.configure("new", builders=builders)
        hub.run("location", "rename", f"{warehouse.city}.old", f"{warehouse.city}.new")
        channel.basic_publish(erp, "stock.old", '{"sku": "A", "change": -1, "id": 1}', mandatory=True)
    hub.worker()
    assert warehouse.drain("new") == {"A": 9}


@only_on_servers
def test_what_an_erp_sends_for_a_merged_or_dropped_location_is_kept_until_it_is_pruned(hub, warehouse):
    def send(key, sku):
        channel.basic_publish(erp, key, f'{{"sku": "{sku}", "quantity": 1}}', mandatory=True)

    hub.exchanges.add(erp := f"{warehouse.city}-erp")
    builders = {"inventory": {"exchange": erp, "bindings": ["stock.{location}", "everywhere.#"]}}
    with connect_to_rabbitmq() as connection:
        channel = connection.channel()
        channel.exchange_declare(erp, "topic")
        channel.confirm_delivery()
        warehouse.configure("main", "small", "gone", builders=builders)
        hub.run("queues")
        warehouse.configure("main", builders=builders)
        hub.run("location", "merge", f"{warehouse.city}.small", f"{warehouse.city}.main")
        hub.run("location", "drop", f"{warehouse.city}.gone", "--yes")
        send("stock.small", "A")
        send("stock.gone", "B")
        send("everywhere.all", "C")

        warehouse.configure("main", "gone", builders=builders)
        hub.run("queues")
        send("stock.gone", "D")
        assert warehouse.state(f"{warehouse.city}.unrouted").depth == 2
        hub.worker()
        assert (warehouse.drain("main"), warehouse.drain("gone")) == ({"C": 1}, {"B": 1, "D": 1})
        assert [(kept["routing_key"], kept["messages"]) for kept in Kept.summary()] == [("stock.small", 1)]

        notes = hub.run("queues", "--prune").stderr
        assert f"stock.small from {erp} is unbound" in notes and "left the settings" not in notes
        with pytest.raises(UnroutableError):
            send("stock.small", "E")
