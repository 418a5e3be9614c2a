"""Quorum queues, and queues that somebody else has declared."""

import dramatiq
import pytest

from bundlehub.brokers import build_broker, build_exchange
from bundlehub.brokers.rabbitmq.broker import MOST_RETURNS
from bundlehub.brokers.topics import Route
from bundlehub.models.installation import Alert
from bundlehub.models.queues.unrouted import Kept
from bundlehub.settings import get_settings
from tests.support import servers
from tests.support.hub import wait_for

pytestmark = servers.only_on_servers

QUORUM = {"x-queue-type": "quorum"}


@pytest.fixture
def amqp(hub):
    with servers.connect_to_rabbitmq() as connection:
        yield connection


def return_messages(amqp, queue, times):
    """As consumers that keep dying do. Returns the delivery count that the oldest message had last."""
    for _ in range(times):
        with amqp.channel() as channel:
            channel.basic_qos(prefetch_count=1)
            _, properties, _ = next(channel.consume(queue))
    return (properties.headers or {}).get("x-delivery-count", 0)


@pytest.mark.parametrize(
    "arguments", [QUORUM, {"x-dead-letter-exchange": "dead"}], ids=["quorum", "dead-letters"]
)
def test_a_queue_that_exists_is_consumed_as_it_is_by_one_worker_at_a_time(hub, warehouse, amqp, arguments):
    queue = warehouse.key()
    warehouse.configure("wh_1", builders={"inventory": {"handler": "handlers:record"}})
    theirs = amqp.channel()
    theirs.queue_declare(queue, durable=True, arguments=arguments)
    theirs.basic_qos(prefetch_count=1)
    held = theirs.consume(queue)
    hub.run("publish", queue, '{"n": 0}')
    next(held)
    warehouse.send(queue, *({"n": n, "do": "hang" if n == 10 else None} for n in range(1, 30)))

    first = hub.worker()
    assert "another program consumes it" in str(wait_for(Alert.standing))
    hub.worker()
    theirs.close()
    warehouse.lines("inventory.jsonl", 11)
    assert warehouse.state(queue).consumers == 1
    first.kill()
    warehouse.lines("inventory.jsonl", 12)
    hub.write("mended", "")

    seen = warehouse.lines("inventory.jsonl", 31)
    assert [line["body"]["n"] for line in seen] == [*range(11), *range(10, 30)]
    assert seen[10]["id"] == seen[11]["id"]
    amqp.channel().queue_declare(queue, durable=True, arguments=arguments)


def test_our_quorum_queues_have_no_delivery_limit_and_can_be_shared(hub, warehouse, amqp):
    warehouse.configure("wh_1", queue_type="quorum")
    hub.run("queues")
    for queue in (f"{hub.namespace}.requests", f"{hub.namespace}.unrouted"):
        amqp.channel().basic_publish("", queue, b"")
        assert return_messages(amqp, queue, 22) == 21
        amqp.channel().queue_delete(queue)
    warehouse.send(warehouse.key(), {"sku": "A", "quantity": 5})
    assert return_messages(amqp, warehouse.key(), 25) == 24

    exchange = build_exchange(get_settings())
    subscription = exchange.open(warehouse.key(), 10, lambda: None)
    wait_for(lambda: subscription.peek(1))
    assert subscription.probe()[1]  # It cannot see who waits, so a flooded worker must offer it.
    exchange.close()
    hub.worker()
    assert warehouse.drain() == {"A": 5}


def test_messages_near_a_delivery_limit_wait_in_the_database_in_their_order(hub, warehouse, amqp):
    queue = warehouse.key()
    warehouse.configure("wh_1", builders={"inventory": {"handler": "handlers:record"}})
    amqp.channel().queue_declare(queue, durable=True, arguments=QUORUM | {"x-delivery-limit": 4})
    hub.run("queues")
    warehouse.send(queue, {"n": 0, "do": "hang"}, {"n": 1})
    return_messages(amqp, queue, 3)
    for tries in (1, 2, 3):
        worker = hub.worker()
        warehouse.lines("inventory.jsonl", tries)
        worker.kill()
    hub.write("mended", "")
    hub.worker()

    seen = warehouse.lines("inventory.jsonl", 5)
    assert [line["body"]["n"] for line in seen] == [0, 0, 0, 0, 1]
    assert len({line["id"] for line in seen}) == 2
    wait_for(lambda: not Kept.awaited_queues())


def test_a_dramatiq_message_outlives_the_delivery_limit_of_its_queue(hub, amqp):
    queue = f"{hub.namespace}.requests"
    amqp.channel().queue_declare(
        queue, durable=True, arguments=QUORUM | {"x-delivery-limit": MOST_RETURNS + 2}
    )
    broker = build_broker(get_settings())
    sent = broker.enqueue(dramatiq.Message(queue, "actor", (), {}, {}))
    for _ in range(MOST_RETURNS + 5):
        consumer = broker.consume(queue, timeout=100)
        assert wait_for(consumer.__next__, 20).message_id == sent.message_id
        consumer.close()
    broker.close()


def test_a_queue_is_bound_to_a_foreign_exchange_once_that_exists(hub, warehouse, amqp):
    erp, exchange, channel = f"{hub.namespace}.erp", build_exchange(get_settings()), amqp.channel()
    route = Route(warehouse.key(), (warehouse.key(),), foreign=((erp, "theirs"),))
    hub.queues.add(route.queue)
    hub.exchanges.add(erp)
    assert exchange.declare([route]).missing == {erp}
    channel.exchange_declare(erp, "direct")
    assert not exchange.declare([route]).missing and not exchange.find_deleted([erp])
    channel.confirm_delivery()
    channel.basic_publish(erp, "theirs", b"1")
    exchange.unbind(route.queue, "theirs", erp)
    channel.basic_publish(erp, "theirs", b"2")
    assert warehouse.state(route.queue).depth == 1
    channel.exchange_delete(erp)
    assert exchange.find_deleted([erp]) == [erp]
