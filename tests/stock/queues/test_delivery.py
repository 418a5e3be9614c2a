import json
import random
import time
from itertools import islice

import pika
import pytest

from bundlehub.clock import now
from bundlehub.models.queues.arrivals import Arrival, QueueLog
from bundlehub.models.queues.unrouted import Kept
from bundlehub.models.stock.movements import Movement
from bundlehub.settings import get_settings
from bundlehub.stock.layout import build_layout
from tests.support import servers
from tests.support.hub import wait_for
from tests.support.servers import only_on_servers
from tests.support.warehouse import model_stock

AUDIT = {"per": "once", "handler": "handlers:record"}


def with_audit(warehouse):
    names = {"queue": f"audit.{warehouse.city}", "bindings": ["inventory.#"]}
    return {"inventory": {}, "audit": AUDIT | names}


def test_shuffled_repeated_and_broken_messages_leave_the_right_stock(hub, warehouse):
    locations, chance = ["wh_1", "01234", "NO"], random.Random(3)
    warehouse.configure(*locations)
    hub.worker(processes=2)
    wait_for(lambda: warehouse.state(warehouse.key("NO")).consumers)  # A quorum queue counts only one.

    def body(n):
        sku, at = f"{chance.randrange(12):03}", f"2020-01-01T08:{chance.randrange(60):02}:00Z"
        if chance.random() < 0.05:
            return {"sku": sku, "quantity": chance.randrange(100), "at": at}
        return {"sku": sku, "change": f"{chance.randrange(-99, 99) / 10}", "id": f"m{n}", "at": at}

    sent = {location: [body(n) for n in range(1000)] for location in locations}
    broken = [b"\xff\x00{", b"[1]", b'{"sku": "000"}', b'{"sku": "000", "change": 1}', b"[" * 9999]
    messages = [
        (warehouse.key(location), each)
        for location, bodies in sent.items()
        for each in (*bodies, *chance.sample(bodies, 300), *broken)
    ]
    chance.shuffle(messages)
    warehouse.send_all(messages)

    for location in locations:
        assert warehouse.drain(location) == model_stock(sent[location])
    assert sorted(bytes(failure.body) for failure in warehouse.failures(15)) == sorted(broken * 3)
    assert set(QueueLog.last_messages()) >= {warehouse.key(location) for location in locations}


def test_unstamped_messages_keep_their_order_through_killed_workers(hub, warehouse):
    warehouse.configure("wh_1")
    hub.run("queues")
    bodies = []
    for n in range(6000):
        bodies += [{"sku": f"S{n}", "quantity": 10}, {"sku": f"S{n}", "change": -1, "id": "pick"}]
    warehouse.send(warehouse.key(), *bodies)
    for _ in range(2):
        before, worker = QueueLog.last_messages().get(warehouse.key()), hub.worker(wait=False)
        while (
            QueueLog.last_messages().get(warehouse.key()) == before and warehouse.state(warehouse.key()).depth
        ):
            time.sleep(0.005)
        worker.kill()
    hub.worker(processes=2)
    assert warehouse.drain() == {f"S{n}": 9 for n in range(6000)}


DIES_BEFORE_ITS_ACK = """
    import os, signal, dramatiq

    class Die(dramatiq.Middleware):
        def before_ack(self, broker, message):
            if "pick" in message.args[0]:
                os.killpg(0, signal.SIGKILL)

    dramatiq.get_broker().add_middleware(Die())
"""


def test_a_count_redelivered_after_its_commit_erases_no_movement(hub, warehouse):
    warehouse.configure("wh_1")
    hub.run("queues")
    hub.write("dying.py", DIES_BEFORE_ITS_ACK)
    count = {"sku": "A", "quantity": 10}
    warehouse.send(warehouse.key(), count, {"sku": "A", "change": -2, "id": "pick"})
    hub.worker("dying", wait=False).popen.wait(60)
    assert warehouse.stock() == {"A": 8}

    hub.worker()
    assert warehouse.drain() == {"A": 8}
    warehouse.send(warehouse.key(), count)
    assert warehouse.drain() == {"A": 10}


@only_on_servers
def test_a_count_sent_again_on_purpose_applies_although_it_is_marked_redelivered(hub, warehouse):
    warehouse.configure("wh_1")
    hub.run("queues")
    count = {"sku": "A", "quantity": 10}
    warehouse.send(warehouse.key(), count, {"sku": "A", "change": -2, "id": "pick"})
    worker = hub.worker()
    wait_for(lambda: warehouse.stock() == {"A": 8})
    worker.stop()
    warehouse.send(warehouse.key(), count)
    with servers.connect_to_rabbitmq() as connection:
        assert next(connection.channel().consume(warehouse.key()))

    hub.worker()
    assert warehouse.drain() == {"A": 10}
    wait_for(lambda: not Arrival.recent(warehouse.key())[0])


FEW_AT_A_TIME = """
    from bundlehub.stock.queues import supervisor
    from bundlehub.runtime.ordered import journal
    supervisor.MOST_PREFETCH, journal.SETTLE_SECONDS = 10, 600
"""


@only_on_servers
@pytest.mark.parametrize("replay", [True, False], ids=["brought back", "sent again"])
def test_more_counts_than_the_prefetch_are_told_from_a_replay_by_what_follows(hub, warehouse, replay):
    """A classic queue that crashes brings back thousands of messages that were acknowledged."""
    key, skus = warehouse.key(), [f"S{n}" for n in range(30)]
    warehouse.configure("wh_1", queue_type="classic")
    hub.write("few.py", FEW_AT_A_TIME)
    counts = [{"sku": sku, "quantity": 10} for sku in skus]
    picks = [{"sku": sku, "change": -1, "id": "pick"} for sku in skus]
    worker = hub.worker("few")
    warehouse.send(key, *counts, *picks)
    wait_for(lambda: warehouse.stock() == dict.fromkeys(skus, 9))
    worker.stop()
    warehouse.send(key, *(again := counts + picks if replay else counts))
    with servers.connect_to_rabbitmq() as connection:  # Closing it marks them as redelivered.
        list(islice(connection.channel().consume(key), len(again)))

    hub.worker("few")
    assert warehouse.drain() == dict.fromkeys(skus, 9 if replay else 10)


def test_an_added_location_gets_its_kept_messages_first_and_a_listener_gets_them_once(hub, warehouse):
    warehouse.configure("wh_1", builders=with_audit(warehouse))
    hub.run("queues")
    warehouse.send(warehouse.key("new"), {"sku": "A", "quantity": 10}, {"sku": "B", "quantity": 1})
    worker = hub.worker(processes=2)
    warehouse.send(warehouse.key("new"), {"sku": "A", "change": -2, "id": "pick"})
    wait_for(lambda: [kept["messages"] for kept in Kept.summary()] == [3])

    warehouse.configure("wh_1", "new", builders=with_audit(warehouse))
    warehouse.send(warehouse.key("new"), {"sku": "B", "quantity": 2})
    assert warehouse.drain("new") == {"A": 8, "B": 2}
    assert [line["body"]["sku"] for line in warehouse.lines("audit.jsonl", 5)][:-1] == ["A", "B", "A", "B"]
    assert not Kept.select().where(Kept.routing_key == warehouse.key("new")).exists()
    assert "Traceback" not in worker.log


def test_kept_messages_are_delivered_even_if_nothing_follows_them(hub, warehouse):
    warehouse.configure("wh_1")
    assert "kept" in hub.run("publish", warehouse.key("new"), '{"sku": "007", "quantity": 1.50}').stderr
    warehouse.configure("wh_1", "new")
    hub.worker()
    assert wait_for(lambda: warehouse.stock("new")) == {"007": 1.5}


def test_a_broken_edit_is_reported_and_a_removed_location_keeps_its_queue(hub, warehouse):
    warehouse.configure("wh_1", "wh_2")
    worker = hub.worker()
    warehouse.wait_for_consumers(warehouse.key("wh_2"))
    hub.write("bundlehub.yml", f"exchange: {warehouse.city}\nlocations: {{paris: [a b]}}")
    wait_for(lambda: "locations.paris: 'a b' cannot" in worker.log)
    warehouse.configure("wh_1")
    warehouse.wait_for_consumers(warehouse.key("wh_2"), 0)

    warehouse.send(warehouse.key("wh_2"), {"sku": "A", "quantity": 1})
    assert warehouse.drain("wh_1") == {}
    assert warehouse.state(warehouse.key("wh_2")).depth == 1
    warehouse.configure("wh_1", "wh_2")
    assert warehouse.drain("wh_2") == {"A": 1}


def test_a_binding_prices_a_whole_city_until_it_is_removed(hub, warehouse):
    everywhere = warehouse.key("all", "pricing")
    warehouse.configure("wh_1", "wh_2", builders={"pricing": {"bindings": ["pricing.{city}.all"]}})
    hub.run("publish", everywhere, '{"sku": "A", "price": 12.50, "currency": "usd"}')
    warehouse.configure("wh_1", "wh_2", builders={"pricing": {}})
    hub.run("queues", "--prune")
    warehouse.send(everywhere, {"sku": "A", "price": "1", "currency": "USD"})
    hub.worker()

    wait_for(lambda: len(hub.json("prices")) == 2 and Kept.summary())
    assert [(row["location"], row["price"]) for row in hub.json("prices")] == [
        ("wh_1", "12.50"),
        ("wh_2", "12.50"),
    ]


def test_queues_option_picks_a_subset(hub, warehouse):
    warehouse.configure("wh_1", "wh_2")
    hub.worker("--queues", warehouse.key("wh_2"))
    warehouse.wait_for_consumers(warehouse.key("wh_2"))
    assert warehouse.state(warehouse.key("wh_1")).consumers == 0


@only_on_servers
def test_a_deleted_queue_comes_back_with_what_was_sent_meanwhile(hub, warehouse):
    warehouse.configure("wh_1")
    hub.worker()
    warehouse.wait_for_consumers(warehouse.key())
    servers.delete_queues([warehouse.key()])
    warehouse.send(warehouse.key(), {"sku": "A", "quantity": 5}, {"sku": "A", "change": 1, "id": "x"})
    assert warehouse.drain() == {"A": 6}


@only_on_servers
def test_cut_database_connections_set_nothing_aside(hub, warehouse):
    warehouse.configure("wh_1")
    hub.worker()
    warehouse.wait_for_consumers(warehouse.key())
    for n in range(5):
        warehouse.send(warehouse.key(), *({"sku": "A", "change": 1, "id": f"{n}-{i}"} for i in range(500)))
        QueueLog._meta.database.execute_sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
    assert warehouse.drain() == {"A": 2500}
    assert warehouse.failures(0) == []


@only_on_servers
def test_large_bodies_are_all_applied_with_a_narrower_prefetch(hub, warehouse):
    warehouse.configure("wh_1")
    hub.run("queues")
    padding = "x" * 200_000
    warehouse.send(
        warehouse.key(), *({"sku": "A", "change": 1, "id": n, "note": padding} for n in range(250))
    )
    hub.worker()
    assert warehouse.drain() == {"A": 250}


@only_on_servers
def test_a_timestamp_header_in_milliseconds_stops_no_queue(hub, warehouse, monkeypatch):
    warehouse.configure("wh_1")
    hub.worker()
    # pika would never send one, but other languages' clients do.
    monkeypatch.setattr("calendar.timegm", lambda moment: 1_796_112_000_000)
    properties = pika.BasicProperties(headers={"sent": now()})
    with servers.connect_to_rabbitmq() as connection:
        connection.channel().basic_publish(
            warehouse.city, warehouse.key(), '{"sku": "A", "quantity": 1}', properties
        )
    assert warehouse.drain() == {"A": 1}


@only_on_servers
def test_a_message_that_pika_discards_is_logged_and_shifts_no_acknowledgement(hub, warehouse, monkeypatch):
    warehouse.configure("wh_1")
    worker = hub.worker()
    monkeypatch.setattr("pika.data._MAX_FIELD_NESTING_DEPTH", 99)
    properties = pika.BasicProperties(headers=json.loads('{"a": ' * 40 + "1" + "}" * 40))
    with servers.connect_to_rabbitmq() as connection:
        connection.channel().basic_publish(warehouse.city, warehouse.key(), "{}", properties)
    warehouse.drain()
    worker.stop()
    assert "pika discarded a message" in worker.log
    assert "unknown delivery tag" not in worker.log


def test_a_replay_keeps_its_arrival_and_reaches_only_its_own_queue(hub, warehouse):
    warehouse.configure("wh_1", builders=with_audit(warehouse))
    hub.run("queues")
    count = {"sku": "A", "quantity": 10, "note": [[["too deep"]]]}
    warehouse.send(warehouse.key(), count, {"sku": "A", "change": -2, "id": "pick"})
    worker = hub.worker("--queues", warehouse.key(), env={"BUNDLEHUB_LIMITS_JSON_DEPTH": "2"})
    assert "limits.json_depth" in warehouse.failures(1)[0].reason
    assert warehouse.drain() == {"A": -2}
    worker.stop()

    hub.python("""
        from bundlehub.operations.retrying import retry_failures
        from bundlehub.models.queues.failures import Failure
        failure = Failure.get()
        retry_failures([failure])
        retry_failures([failure])
    """)
    assert warehouse.state(f"audit.{warehouse.city}").depth == 3
    hub.worker()
    assert warehouse.drain() == {"A": 8}


@pytest.mark.parametrize("send", ["actor.send(body)", "actor(body)", "publish(actor.queue_name, body)"])
def test_python_publishes_decimals_and_datetimes_before_any_worker_has_run(hub, warehouse, send):
    warehouse.configure("wh_1")
    name = build_layout(get_settings())[warehouse.key()].actor
    hub.python(f"""
        import datetime, decimal, threading, dramatiq
        from bundlehub import publish
        from bundlehub.actors import broker, {name} as actor
        assert isinstance(actor, dramatiq.Actor) and broker.get_actor(actor.actor_name) is actor
        assert actor.queue_name not in broker.get_declared_queues() and threading.active_count() == 1
        at = datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)
        body = dict(sku="007", change=decimal.Decimal("0.1"), at=at)
        {send}
        {send}
    """)
    hub.worker()
    assert str(warehouse.drain()["007"]) == "0.2"
    assert hub.json("stock", "007")[0]["at"] == "2020-01-01T00:00:00+00:00"


def test_a_count_published_again_under_its_message_id_erases_no_movement(hub, warehouse):
    warehouse.configure("wh_1")
    hub.python(f"""
        from bundlehub import publish
        publish("{warehouse.key()}", dict(sku="A", quantity=10), message_id="count-1")
        publish("{warehouse.key()}", dict(sku="A", change=-2))
        publish("{warehouse.key()}", dict(sku="A", quantity=10), message_id="count-1")
    """)
    hub.worker()
    assert warehouse.drain() == {"A": 8}


def test_prometheus_counts_location_messages(hub, warehouse, tmp_path):
    warehouse.configure("wh_1", prometheus=True)
    hub.run("queues")
    warehouse.send(warehouse.key(), {"sku": "A", "quantity": 1}, {"sku": "A", "quantity": 1}, b"broken")
    script = """
        import time
        from bundlehub.actors import broker
        from bundlehub.actors import app
        from bundlehub.models.queues.failures import Failure
        with app.local_worker():
            while not Failure.select().exists():
                time.sleep(0.05)
        from prometheus_client import CollectorRegistry, generate_latest, multiprocess
        multiprocess.MultiProcessCollector(registry := CollectorRegistry())
        print(generate_latest(registry).decode())
    """
    lines = hub.python(script, env={"dramatiq_prom_db": str(tmp_path / "metrics")}).splitlines()
    counts = {line.partition("{")[0]: line.rpartition(" ")[2] for line in lines if warehouse.key() in line}
    assert counts["dramatiq_messages_total"] == "3.0"
    assert counts["dramatiq_message_errors_total"] == counts["dramatiq_message_rejects_total"] == "1.0"


def test_workers_fold_old_movements_and_the_stock_stays(hub, warehouse):
    warehouse.configure("wh_1", movement_days=0.000001, sweep_seconds=0.2)
    hub.worker()
    warehouse.send(warehouse.key(), *({"sku": "A", "change": 2, "id": n} for n in range(20)))
    warehouse.drain()
    wait_for(lambda: not Movement.select().exists())
    assert warehouse.drain() == {"A": 40}


def test_a_running_publisher_does_not_put_a_removed_binding_back(hub, warehouse):
    everywhere = warehouse.key("all", "pricing")
    warehouse.configure("wh_1", builders={"pricing": {}})
    (hub.folder / "bundlehub.yml").rename(hub.folder / "next.yml")
    warehouse.configure("wh_1", builders={"pricing": {"bindings": [everywhere]}})
    hub.python(f"""
        import os
        from bundlehub import publish
        os.replace("next.yml", "bundlehub.yml")
        publish("{everywhere}", dict(sku="A", price=1, currency="USD"))
    """)
    assert warehouse.state(warehouse.key("wh_1", "pricing")).depth == 0
    assert warehouse.state(f"{warehouse.city}.unrouted").depth == 1
