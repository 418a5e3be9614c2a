"""RabbitMQ as it is run elsewhere: with limits, consumer timeouts, and an earlier version's labels."""

import json
import re
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from pika import spec

from bundlehub import get_stock, publish
from bundlehub.brokers.exchange import Delivery, Refused
from bundlehub.brokers.rabbitmq.admin import Admin
from bundlehub.brokers.rabbitmq.exchange import RabbitExchange
from bundlehub.brokers.topics import OWNERS, Route
from tests.faults.servers import RabbitMQ, missing_programs
from tests.support import servers
from tests.support.amqp_proxy import AmqpProxy
from tests.support.hub import wait_for


class Installations:
    def __init__(self, admin, proxy):
        self.admin, self.proxy, self.city = admin, proxy, servers.unique_name()
        self.exchanges, self.queues = [], set()

    def exchange(self, name="production", url=servers.BROKER_URL, queue_type=None):
        self.exchanges.append(RabbitExchange(url, f"{self.city}_{name}", queue_type))
        return self.exchanges[-1]

    def routes(self, count):
        queues = [f"inventory.{self.city}.wh_{number}" for number in range(count)]
        self.queues.update(queues)
        return [Route(queue, (queue,)) for queue in queues]

    def label_as_version_3_did(self, queue, exchange):
        channel, label = self.admin.channel, f"{queue}.owner"
        channel.queue_declare(queue, durable=True, arguments={"x-single-active-consumer": True})
        arguments = {"alternate-exchange": f"{label}={exchange.name}"}
        channel.exchange_declare(label, "fanout", False, True, True, True, arguments)
        channel.queue_bind(queue, label)

    def labels(self):
        return [queue for queue in self.queues if self.admin.has_label(queue)]

    def close(self):
        for each in self.exchanges:
            each.close()
            names = [each.name, f"{each.name}.claims", each.unrouted]
            servers.delete_queues([*self.queues, each.unrouted], names)


@pytest.fixture
def host():
    servers.require_servers()
    with (
        servers.connect_to_rabbitmq() as connection,
        closing(AmqpProxy()) as proxy,
        closing(Installations(Admin(connection), proxy)) as installations,
    ):
        yield installations


def receiving(exchange, route):
    receiver = exchange.open(route.queue, 10, lambda: None)
    wait_for(lambda: receiver.consuming, 20)
    return receiver


def bodies(receiver):
    return [delivery.body for delivery in receiver.peek(10)]


@pytest.mark.parametrize("queue_type", ["classic", "quorum"])
def test_a_consumer_that_timed_out_lets_go_of_its_messages(host, queue_type):
    slow, other = host.exchange(url=host.proxy.url, queue_type=queue_type), host.exchange()
    (route,) = host.routes(1)
    slow.publish([Delivery(route.queue, body) for body in (b"1", b"2")], [route])
    first = receiving(slow, route)
    wait_for(lambda: len(bodies(first)) == 2, 20)
    second = receiving(other, route)
    second.probe()

    host.proxy.time_out(route.queue)

    wait_for(lambda: len(bodies(second)) == 2 and not bodies(first), 20)
    assert not first.alive


def test_the_messages_of_a_deleted_queue_are_still_processed(host):
    exchange, (route,) = host.exchange(), host.routes(1)
    exchange.publish([Delivery(route.queue, b"1")], [route])
    receiver = receiving(exchange, route)
    wait_for(lambda: bodies(receiver), 20)
    host.admin.channel.queue_delete(route.queue)
    wait_for(lambda: receiver.deleted, 20)

    assert (receiver.probe(), bodies(receiver)) == ((0, 0), [b"1"])
    receiver.ack(1)
    wait_for(lambda: not receiver.connection.users, 20)


def test_every_queue_is_consumed_however_few_channels_a_connection_may_have(host):
    exchange, routes = host.exchange(url=f"{servers.BROKER_URL}?channel_max=4"), host.routes(7)
    for route in routes:  # Queues that others have declared take two channels each.
        host.admin.channel.queue_declare(route.queue, durable=True)
    exchange.publish([Delivery(route.queue, b"1") for route in routes], routes)
    receivers = [exchange.open(route.queue, 10, lambda: None) for route in routes]
    wait_for(lambda: all(map(bodies, receivers)), 20)


def test_queues_have_owners_and_no_exchange_of_their_own(host):
    production, staging, routes = host.exchange(), host.exchange("staging"), host.routes(3)
    names = [route.queue for route in routes]
    assert production.declare(routes[:2]).taken == []
    assert staging.declare(routes).taken == staging.find_taken(names) == names[:2]
    assert production.find_taken(names) == names[2:]
    assert host.labels() == []

    staging.take_over(names[:1])
    host.admin.channel.queue_delete(names[2])  # A claim goes with its queue.
    assert production.declare(routes).taken == names[:1]
    assert staging.find_taken(names) == names[1:]
    for exchange, name in [(staging, names[0]), (production, names[2])]:
        exchange.delete(name)


def test_the_claims_of_version_3_carry_over_and_its_exchanges_are_deleted(host):
    production, staging, routes = host.exchange(), host.exchange("staging"), host.routes(2)
    names = [route.queue for route in routes]
    for name in names:
        host.label_as_version_3_did(name, production)

    assert staging.declare(routes).taken == staging.find_taken(names) == names
    assert production.declare(routes).taken == []
    assert host.labels() == []
    assert staging.declare(routes).taken == staging.find_taken(names) == names


def test_an_installation_whose_labels_used_up_the_exchanges_makes_room(host):
    production, routes = host.exchange(url=host.proxy.url), host.routes(2)
    for route in routes:
        host.label_as_version_3_did(route.queue, production)
    host.proxy.refuses = lambda declaration: (
        getattr(declaration, "exchange", "") == OWNERS
        and host.labels()
        and f"cannot declare exchange '{OWNERS}' in vhost '/': exchange limit of 500 is reached"
    )
    assert production.declare(routes).taken == []
    assert len(host.exchange("staging").find_taken(host.queues)) == 2


def test_a_limit_of_exchanges_is_named_and_not_taken_for_another_owner(host):
    exchange = host.exchange(url=host.proxy.url)
    exchange.declare([])
    host.proxy.refuses = lambda declaration: (
        isinstance(declaration, spec.Exchange.Declare)
        and "cannot declare it: exchange limit of 500 is reached"
    )
    with pytest.raises(Refused, match=r"^RabbitMQ refuses: .*exchange limit of 500 is reached"):
        exchange.label(exchange.unrouted, "a database")


def test_a_queue_past_the_limit_is_named_and_the_others_are_declared(host):
    exchange, (first, second) = host.exchange(url=host.proxy.url), host.routes(2)
    reason = f'cannot declare queue "{first.queue}": queue limit in vhost "/" (20) is reached'
    host.proxy.refuses = lambda declaration: getattr(declaration, "queue", "") == first.queue and reason

    assert exchange.declare([first, second]).refused == {first.queue: f"PRECONDITION_FAILED - {reason}"}
    exchange.publish([Delivery(second.queue, b"1")], [second])
    with pytest.raises(Refused, match="queue limit in vhost"):
        exchange.publish([Delivery(first.queue, b"1")], [first])


@contextmanager
def own_server(*configuration):
    if missing := missing_programs():
        servers.skip_or_fail(f"{missing} are not installed")
    with tempfile.TemporaryDirectory() as folder, closing(RabbitMQ(Path(folder, "rabbitmq"))) as server:
        Path(folder).chmod(0o711)
        server.configure(*configuration)
        server.start()
        yield server


@pytest.mark.long
def test_owners_cause_no_dead_letters_and_hold_for_an_account_with_few_rights():
    first, second = ([Route(queue, (queue,))] for queue in ("inventory.a", "inventory.b"))
    with own_server() as server, server.connect() as connection:
        server.run("rabbitmqctl", "set_policy", "dead", "^(?!dead$)", '{"dead-letter-exchange": "dead"}')
        server.run("rabbitmqctl", "add_user", "shop", "guest")
        server.run("rabbitmqctl", "set_permissions", "shop", *["^(shop|inventory)"] * 3)
        channel = connection.channel()
        channel.exchange_declare("dead", "fanout")
        channel.queue_declare("dead", durable=True)
        channel.queue_bind("dead", "dead")
        staging, restricted = RabbitExchange(server.url(), "staging"), server.url().replace("guest:", "shop:")
        shop, successor = RabbitExchange(restricted, "shop"), RabbitExchange(restricted, "shop2")

        assert staging.declare(first).taken == staging.declare(first).taken == []
        assert shop.declare(second).taken == shop.declare(second).taken == []
        assert staging.declare(second).taken == successor.declare(second).taken == ["inventory.b"]
        successor.take_over(["inventory.b"])
        assert (shop.declare(second).taken, successor.declare(second).taken) == (["inventory.b"], [])
        assert channel.queue_declare("dead", passive=True).method.message_count == 0


@pytest.mark.long
@servers.embedded_only
def test_a_worker_serves_what_it_can_on_a_server_with_real_limits(hub, configure):
    locations = [f"wh_{number}" for number in range(40)]
    with own_server("channel_max = 16") as server:
        configure(broker_url=server.url())
        hub.write_settings(locations={"paris": locations}, builders={"inventory": {}})
        hub.worker().stop()
        with server.connect() as connection:
            admin = Admin(connection)
            queues = 40 + sum(map(admin.has_queue, [*hub.queues, "bundlehub.unrouted"]))
        server.run("rabbitmqctl", "set_vhost_limits", json.dumps({"max-queues": queues + 1}))
        hub.write_settings(locations={"paris": [*locations, "last", "extra"]}, builders={"inventory": {}})

        assert "queue limit in vhost" in hub.run("queues", status=1).stderr
        hub.worker()
        for location in (*locations, "last"):
            publish(f"inventory.paris.{location}", {"sku": "A", "quantity": 1})
        wait_for(lambda: get_stock("A").count() == 41)
        problems = "".join(hub.json("status", status=1)["problems"])
        assert re.search("RabbitMQ refuses: .*inventory.paris.extra.*queue limit in vhost", problems)
