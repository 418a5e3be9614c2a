"""Named senders, from Python, files, HTTP and AMQP."""

import json
from pathlib import Path

import pika
import pytest
from click.testing import CliRunner
from dramatiq.errors import ConnectionFailed

from bundlehub import get_prices, get_stock, publish
from bundlehub.brokers.exchange import Delivery
from bundlehub.cli import main
from bundlehub.errors import BadInput, SettingsError
from bundlehub.models.queues.failures import Failure
from bundlehub.models.queues.unrouted import Kept
from bundlehub.redaction import redact
from bundlehub.stock.queues.publishing import retry_shared
from bundlehub.web import create_app
from tests.support.depot import KEY, Depot, at, counted, delivery
from tests.support.hub import wait_for
from tests.support.servers import connect_to_rabbitmq, embedded_only

TOKEN = "till-token-0123456789"
TILL = {
    "token_env": "TILL_TOKEN",
    "inventory": {"fields": {"items": "data.counts", "sku": "article.code", "location": "shop"}},
}
SENDERS = {"till": TILL, "erp": {"pricing": {"constants": {"currency": "EUR"}}}}


def counts(**by_shop):
    rows = [{"article": {"code": "A"}, "qty": number, "shop": shop} for shop, number in by_shop.items()]
    return {"at": at(0), "data": {"counts": rows}}


class Hub(Depot):
    """Publishes to the embedded broker, and then stores what it holds in this process."""

    def work(self):
        file, refused = self.topology.exchange.file, []
        rows = file.read("SELECT queue, routing_key, body, message_id, stamp, headers FROM message")
        with file.write() as connection:
            connection.execute("DELETE FROM message")
        for queue, *fields, headers in rows:
            refused += self.send(Delivery(*fields, headers=json.loads(headers)), key=queue).values()
        return refused

    def both(self):
        assert self.work() == []
        return self.stock(), self.stock("wh_3")


@pytest.fixture
def depot(database, monkeypatch):
    monkeypatch.setenv("TILL_TOKEN", TOKEN)
    return Hub(senders=SENDERS, web={"sends_per_minute": 20})


@pytest.fixture
def post(depot):
    client = create_app().test_client()

    def post(key, body, sender="till", token=TOKEN, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body)
        headers = {"Authorization": f"Bearer {token}"} | {k.replace("_", "-"): v for k, v in headers.items()}
        return client.post(f"/api/senders/{sender}/{key}", data=data, headers=headers)

    return post


@embedded_only
def test_prices_are_dated_and_ended_over_http(depot, post):
    depot.configure(
        senders={"till": {"token_env": "TILL_TOKEN", "pricing": {"constants": {"currency": "EUR"}}}}
    )
    promotion = {"sku": "A", "price": "9.90", "valid_from": "2999-01-04", "valid_to": "2999-01-10"}
    for body in ([{"sku": "A", "price": "12.50"}, promotion], {"sku": "A", "price": None}):
        assert post("pricing.paris.wh_1", body).status_code == 202

    assert depot.work() == [] and not get_prices()
    assert str(get_prices(at="2999-01-10").first().price) == "9.90"


@embedded_only
@pytest.mark.parametrize("way", ["python", "file", "http"])
def test_one_mapping_reads_alike_by_every_way_and_routes_by_location(depot, post, way):
    body = counts(wh_1=1, WH_3=3)
    if way == "python":
        publish("inventory", body, sender="till")
    elif way == "http":
        assert post("inventory", body).status_code == 202
    else:
        Path("till.json").write_text(json.dumps(body))
        done = CliRunner().invoke(main, ["publish", "inventory", "--sender", "till", "--file", "till.json"])
        assert done.exit_code == 0, done.output
    assert depot.both() == ({"A": 1}, {"A": 3})


@embedded_only
def test_a_body_for_a_type_alone_must_name_a_location_in_each_update(depot):
    with pytest.raises(BadInput, match="item 2: it names no location"):
        publish("inventory", [counted(0, 1) | {"warehouse": "wh_1"}, counted(0, 1, "B")])
    with pytest.raises(BadInput, match="no mapping for the type of inventory"):
        publish("inventory", counts(wh_1=1), sender="erp")
    assert depot.both() == ({}, {})


@embedded_only
def test_an_unknown_app_id_gets_the_builders_mapping_but_an_unknown_sender_is_refused(depot):
    assert depot.send(delivery(counted(0, 1), headers={"app-id": "erp"})) == {}
    assert "no senders.gone.inventory" in depot.send(delivery(counted(1, 2), headers={"sender": "gone"}))[0]
    more = delivery(counts(wh_1=5) | {"till": 4}, headers={"app-id": "till"})
    assert "under senders.till.inventory" in depot.send(more)[0]
    assert depot.stock() == {"A": 1}


@embedded_only
def test_an_adapter_is_called_for_its_own_sender_alone(depot):
    Path("scale.py").write_text(
        "def read(data, origin):\n    yield {'sku': origin.sender, 'quantity': int(data)}"
    )
    depot.configure(senders={"scale": {"inventory": {"adapter": "scale:read"}}})
    publish(KEY, b"7", sender="scale")
    publish(KEY, counted(0, 1))
    assert depot.both() == ({"scale": 7, "A": 1}, {})


@embedded_only
def test_a_token_opens_only_its_own_senders_types(depot, post):
    price = {"sku": "A", "price": 1}
    answers = [
        post(KEY, counts(wh_1=1), token="wrong"),
        post("pricing.paris.wh_1", price, sender="erp"),
        post("pricing.paris.wh_1", price, sender="erp", token=""),
        post(KEY, counts(wh_1=1), sender="nobody"),
        *(post(key, price) for key in ("pricing.paris.wh_1", "pricing", "pricing.paris.new", "other")),
    ]
    assert [answer.status_code for answer in answers] == [401] * 4 + [403] * 4
    assert depot.both() == ({}, {}) and depot.prices() == {}
    assert redact(f"it was {TOKEN}") == "it was ***"


@embedded_only
def test_a_sender_cannot_skip_its_mapping_by_posting_a_body_as_checked(depot, post):
    depot.configure(senders=SENDERS, builders={"inventory": {}, "pricing": {"bindings": ["*.paris.wh_1"]}})
    assert post(KEY, b'{"bundlehub":1,"sku":"A","price":1,"currency":"EUR"}').status_code == 400
    assert depot.work() == [] and depot.prices() == {}


@embedded_only
def test_a_request_that_is_repeated_with_its_key_counts_once(depot, post):
    pick = {"sku": "A", "change": -1}
    for key in ("k1", "k1", "k2"):
        assert post(KEY, pick, Idempotency_Key=key).json == {"id": f"till:{key}", "kept": False}
    assert depot.both() == ({"A": -2}, {})


@embedded_only
def test_a_request_past_a_limit_or_without_a_broker_is_not_accepted(depot, post, monkeypatch):
    def fail(*arguments):
        raise ConnectionFailed("gone")

    answers = [
        post(KEY, b"{"),
        post(KEY, {}, Idempotency_Key="k" * 129),
        post("inventory.*", {}),
        post(KEY, b" " * 300_000),
        post(KEY, b"[" * 100 + b"]" * 100),
    ]
    assert [answer.status_code for answer in answers] == [400, 400, 400, 413, 413]
    monkeypatch.setattr(depot.topology.exchange, "publish", fail)
    statuses = [post(KEY, counts(wh_1=1)).status_code for _ in range(41)]
    assert (statuses[0], set(statuses)) == (503, {503, 429})


@embedded_only
@pytest.mark.parametrize("warehouse", ["", None, "north"])
def test_a_count_for_no_known_warehouse_on_a_shared_key_is_one_failure_that_can_be_retried(depot, warehouse):
    depot.configure(builders={"inventory": {"bindings": ["erp.stock"]}})
    body = counted(0, 7) | {"warehouse": warehouse, "note": "wh_3"}
    for name in ("wh_1", "wh_3"):
        depot.send(delivery(body, "erp.stock"), key=f"inventory.paris.{name}")
    (failure,) = Failure.select()
    assert (failure.queue, depot.both()) == ("erp.stock", ({}, {}))

    mapping = {"fields": {"location": "note"}, "ignore": "warehouse"}
    depot.configure(builders={"inventory": {"bindings": ["erp.stock"], **mapping}})
    retry_shared(depot.topology, failure)
    assert depot.both() == ({}, {"A": 7})


@pytest.mark.parametrize(
    ("senders", "problem"),
    [
        ({"till": {"inventroy": {}}}, "senders.till: unknown key .* did you mean 'inventory'"),
        ({"till": {"inventory": {"per": "once"}}}, "senders.till.inventory: unknown key 'per'"),
        ({"till": {"token_env": "s3cret", "inventory": {}}}, "token_env: write a variable's name"),
        ({"till": None}, "name the types"),
    ],
)
def test_a_mistake_in_a_sender_names_its_place(senders, problem):
    with pytest.raises(SettingsError, match=problem):
        Depot(senders=senders).intake()


def test_the_senders_name_survives_being_kept_renamed_set_aside_and_retried(hub, warehouse):
    def send(location, body):
        if not hub.on_servers:
            return publish(warehouse.key(location), body, sender="till")
        with connect_to_rabbitmq() as connection:
            channel = connection.channel()
            channel.confirm_delivery()
            properties = pika.BasicProperties(app_id="till")
            return channel.basic_publish(
                warehouse.city, warehouse.key(location), json.dumps(body), properties
            )

    def configure(location, **more):
        warehouse.configure(location, senders={"till": {"inventory": {"fields": {"sku": "code"}, **more}}})

    configure("old")
    hub.run("queues")
    send("old", {"code": "queued", "quantity": 1})
    send("typo", {"code": "kept", "quantity": 2, "merchant": "m"})
    configure("new")
    hub.run("location", "rename", f"{warehouse.city}.old", f"{warehouse.city}.new")
    worker = hub.worker()
    wait_for(Kept.summary)
    hub.run("queues", "--move-kept", warehouse.key("typo"), warehouse.key("new"))
    assert "under senders.till.inventory" in warehouse.failures(1)[0].reason
    configure("new", ignore="merchant")
    wait_for(lambda: "the settings changed" in worker.log)
    hub.run("failures", "retry")
    wait_for(lambda: {row.sku: row.quantity for row in get_stock()} == {"queued": 1, "kept": 2})
