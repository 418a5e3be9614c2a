"""Events on their way from real workers to subscribers."""

import json
from contextlib import nullcontext
from itertools import pairwise
from types import SimpleNamespace

import pytest

import bundlehub
from bundlehub.clock import in_seconds
from bundlehub.models.database import transaction
from bundlehub.models.queues.events import DECLARED, EventBatch, Subscription, record
from bundlehub.runtime.events.outboxes import SubscriberOutbox
from tests.support import servers
from tests.support.hub import wait_for
from tests.support.servers import embedded_only, only_on_servers
from tests.support.warehouse import Warehouse

PRELUDE = """
import json, os, time, bundlehub, dramatiq
from pathlib import Path

def note(name, event, **more):
    with open(name, "a") as notes:
        notes.write(json.dumps({"id": event.id, **event.data, **more}, default=float) + "\\n")
"""


@pytest.fixture
def warehouse(hub):
    hub.queues |= {f"{hub.namespace}.events{end}" for end in ("", ".DQ", ".XQ")}
    return Warehouse(hub)


def subscribe(hub, code):
    hub.write("reactions.py", PRELUDE + hub.write("reactions.py", code).read_text())


def test_events_come_after_their_commit_in_order_and_a_failing_one_is_set_aside(hub, warehouse):
    warehouse.configure("wh_1")
    subscribe(
        hub,
        """
        @bundlehub.on("stock.changed")
        def ledger(event):
            note("ledger", event, read=bundlehub.get_stock(event.data["sku"]).first().quantity)

        @bundlehub.on("stock.back", max_retries=2, min_backoff=10)
        def fussy(event):
            note("tries", event)
            if event.data["sku"] == "S0" and not Path("mended").exists():
                raise ValueError("not that one")
        """,
    )
    hub.worker("reactions", processes=2)

    for number in range(60):
        bundlehub.publish(warehouse.key(), {"sku": f"S{number % 3}", "change": 1, "id": number})
    wait_for(lambda: sum(line["after"] == 20 for line in warehouse.lines("ledger", 3)) == 3)

    ledger = warehouse.lines("ledger", 3)
    assert all(line["read"] >= line["after"] for line in ledger)
    for sku in ("S0", "S1", "S2"):
        own = [line for line in ledger if line["sku"] == sku]
        assert all(earlier["after"] == later["before"] for earlier, later in pairwise(own))
    assert [line["sku"] for line in warehouse.lines("tries", 5)] == ["S0", "S0", "S0", "S1", "S2"]
    (failure,) = hub.json("failures")
    assert failure["reason"] == "fussy: stock.back: ValueError: not that one (tried 3 times)"
    assert "in fussy" in failure["traceback"]

    hub.write("mended", "")
    hub.run("failures", "retry", failure["id"])
    tries = warehouse.lines("tries", 6)
    assert tries[5] == tries[0] and tries[0]["id"] == json.loads(failure["body"])["id"]
    wait_for(lambda: not EventBatch.select().exists())


@embedded_only
def test_events_wait_for_a_subscriber_that_is_away_until_it_is_forgotten(hub, warehouse):
    warehouse.configure("wh_1")
    subscribe(hub, "bundlehub.on('stock.changed', actor_name='shop')(lambda event: note('seen', event))")
    assert hub.worker("reactions").stop() == 0
    hub.worker()

    warehouse.send(warehouse.key(), {"sku": "A", "quantity": 1})
    wait_for(warehouse.stock)
    (row,) = hub.json("subscribers")
    assert (row["subscriber"], row["served"], row["waiting"]) == ("shop", False, 1)
    with transaction():
        EventBatch.update(recorded_at=in_seconds(-600)).execute()
    assert "events have waited for shop" in " ".join(hub.json("status", status=1)["problems"])
    assert 'bundlehub_events_waiting{subscriber="shop"} 1.0' in hub.run("metrics").stdout

    worker = hub.worker("reactions")
    assert warehouse.lines("seen", 1)[0]["sku"] == "A"
    worker.stop()
    hub.run("subscribers", "--forget", "shop")
    warehouse.drain()
    assert not EventBatch.select().exists()


@embedded_only
def test_subscribers_and_handlers_that_hang_hold_up_neither_stock_nor_another_subscriber(hub, warehouse):
    subscribe(
        hub,
        """
        def hang(*arguments):
            with open("hanging", "a") as notes:
                notes.write("1\\n")
            time.sleep(300)

        for number in range(10):
            bundlehub.on("stock.changed", actor_name=f"slow{number}")(hang)
        bundlehub.on("stock.changed", actor_name="quick")(lambda event: note("seen", event))
        """,
    )
    locations = [f"wh_{number}" for number in range(9)]
    orders = {"per": "location", "handler": "reactions:hang"}
    warehouse.configure(*locations, builders={"inventory": None, "orders": orders})
    hub.worker("reactions", threads=1)
    warehouse.send_all((warehouse.key(each, "orders"), {}) for each in locations)
    warehouse.drain()
    warehouse.lines("hanging", 10 + 8)  # Every subscriber, and every thread of the handler's builder.

    warehouse.send(warehouse.key(), {"sku": "A", "quantity": 1})
    assert warehouse.lines("seen", 2)[1]["sku"] == "A"


@embedded_only
def test_an_event_that_kills_its_worker_is_set_aside_and_the_others_go_on(hub, warehouse):
    warehouse.configure("wh_1")
    subscribe(
        hub,
        """
        from bundlehub.runtime.events import dispatcher
        from bundlehub.runtime import guards
        dispatcher.LEASE_SECONDS, dispatcher.RENEW_SECONDS, guards.MOST_CRASHES = 1, 0.2, 2

        @bundlehub.on("stock.changed")
        def fragile(event):
            if event.data["sku"] == "B":
                os._exit(1)
            note("seen", event)
        """,
    )
    warehouse.send(warehouse.key(), *({"sku": sku, "quantity": 1} for sku in "ABC"))
    hub.run("queues")

    work = "import reactions, time; from bundlehub.actors import app\nwith app.local_worker(): time.sleep(99)"
    for _ in range(2):
        assert hub.start("-c", work).popen.wait(60) == 1
    hub.start("-c", work)

    assert "its worker died" in warehouse.failures(1)[0].reason
    wait_for(lambda: not EventBatch.select().exists())
    seen = {line["id"]: line["sku"] for line in warehouse.lines("seen", 2)}
    assert sorted(seen.values()) == ["A", "C"]


@embedded_only
def test_middleware_sees_each_event_and_a_pause_and_a_time_limit_hold(hub, warehouse):
    hub.write_settings(locations={"paris": ["wh_1"]})
    code = """
        import time, bundlehub, dramatiq
        from bundlehub import actors

        class Watcher(dramatiq.Middleware):
            def after_process_message(self, broker, message, *, result=None, exception=None):
                print(message.actor_name, type(exception).__name__)

        actors.broker.add_middleware(Watcher())
        seen = []

        @bundlehub.on("stock.changed", time_limit=100)
        def slow(event):
            while event.data["sku"] == "endless":
                time.sleep(0.01)
            seen.append(event.data["sku"])

        worker = dramatiq.Worker(actors.broker, queues={slow.queue_name}, worker_timeout=50)
        worker.start()
        worker.pause()
        for sku in ("endless", "B"):
            actors.InventoryParisWh1Worker(dict(sku=sku, quantity=1))
        time.sleep(0.4)
        print("resuming")
        worker.resume()
        while not seen:
            time.sleep(0.02)
        worker.stop()
    """

    assert hub.python(code) == "resuming\nslow TimeLimitExceeded\nslow NoneType\n"
    assert "time limit" in warehouse.failures(1)[0].reason


@only_on_servers
def test_other_languages_get_events_on_an_exchange(hub, warehouse):
    warehouse.configure("wh_1", events=True)
    exchange = f"{warehouse.city}.events"
    hub.exchanges.add(exchange)
    hub.worker()
    with servers.connect_to_rabbitmq() as connection:
        channel = connection.channel()
        queue = channel.queue_declare("", exclusive=True).method.queue
        channel.queue_bind(queue, exchange, "stock.back")
        warehouse.send(warehouse.key(), {"sku": "A", "quantity": "0.10"})
        method, properties, body = next(channel.consume(queue, inactivity_timeout=60))

    event = json.loads(body, parse_float=str)
    assert (method.routing_key, properties.message_id) == (event["name"], event["id"])
    assert event["data"] == {
        "sku": "A",
        "city": warehouse.city,
        "location": "wh_1",
        "before": None,
        "after": "0.1",
    }


def test_an_event_is_rolled_back_with_its_change_and_costs_nothing_unless_wanted(database, monkeypatch):
    record(["stock.out"], lambda: 1 / 0)
    monkeypatch.setitem(DECLARED, "shop", frozenset(["stock.out"]))
    record(["price.changed"], lambda: 1 / 0)

    with pytest.raises(KeyError), transaction():
        record(["stock.out"], lambda: [("stock.out", {})] * 1200)
        assert Subscription.summary()[0]["waiting"] == 1200
        raise KeyError
    assert not EventBatch.select().exists()


def test_a_subscriber_whose_code_changes_gets_only_the_events_that_it_names(database, monkeypatch):
    heard = []
    actor = SimpleNamespace(actor_name="shop", policy=SimpleNamespace(time_limit=1000), fn=heard.append)
    monkeypatch.setattr("bundlehub.runtime.ordered.user_code.time_limit", lambda *_: nullcontext())
    outbox = SubscriberOutbox(actor)
    outbox.tenure.until = float("inf")

    def happen(*names):
        with transaction():
            record(names, lambda: [(name, {}) for name in names])

    # A newer worker has widened the subscription, while this one still holds it.
    Subscription.create(subscriber="shop", events="stock.back stock.out")
    monkeypatch.setitem(DECLARED, "shop", frozenset(["stock.out"]))
    happen("stock.back", "stock.out")
    assert outbox.deliver_some() > 0
    assert (heard, Subscription.summary()[0]["waiting"]) == ([], 2)

    # The change is rolled back.
    Subscription.enrol("shop")
    outbox.deliver_some()
    assert [event.name for event in heard] == ["stock.out"]
    assert outbox.deliver_some() is None
