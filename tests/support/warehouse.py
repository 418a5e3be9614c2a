"""An installation with location queues, and a publisher that knows nothing of bundlehub on RabbitMQ."""

import json
from decimal import Decimal

import pika

from bundlehub import get_stock
from bundlehub.brokers import build_exchange
from bundlehub.brokers.exchange import Delivery
from bundlehub.models.queues.failures import Failure
from bundlehub.settings import get_settings
from bundlehub.stock.layout import build_layout
from tests.support import servers
from tests.support.hub import wait_for


def model_stock(bodies):
    """The rules of stock for one location, over bodies in order of arrival that have `at` in one format."""
    updates = [{**body, **item} for body in bodies for item in body.get("items", [{}])]
    stock = {}
    for sku in {update["sku"] for update in updates}:
        counts, moves = [], {}
        for body in bodies:
            own = [{**body, **item} for item in body.get("items", [{}]) if {**body, **item}["sku"] == sku]
            for update in own or ([{**body, "quantity": 0}] if body.get("snapshot") else []):
                if "quantity" in update:
                    counts.append((update["at"], Decimal(update["quantity"])))
                else:
                    moves[update["id"]] = update["at"], Decimal(update["change"])
        latest = max((at for at, _ in counts), default="")
        *_, count = [0, *dict.fromkeys(quantity for at, quantity in counts if at == latest)]
        stock[sku] = count + sum(change for at, change in moves.values() if at > latest)
    return stock


class Warehouse:
    """Queue names are global to a RabbitMQ, so `city` and `channel` are unique to the test."""

    def __init__(self, hub):
        self.hub, self.city, self.channel = hub, hub.namespace, hub.namespace

    def configure(self, *locations, **more):
        self.hub.write_settings(**{"exchange": self.city, "locations": {self.city: list(locations)}, **more})
        self.hub.queues |= set(build_layout(get_settings()))

    def key(self, location="wh_1", kind="inventory"):
        return f"{kind}.{self.city}.{location}"

    def send(self, routing_key, *bodies):
        self.send_all([(routing_key, body) for body in bodies])

    def send_all(self, messages):
        messages = [(key, b if isinstance(b, bytes) else json.dumps(b).encode()) for key, b in messages]
        if not self.hub.on_servers:
            exchange = build_exchange(get_settings())
            exchange.publish([Delivery(key, body) for key, body in messages], [])
            return
        with servers.connect_to_rabbitmq() as connection:
            channel = connection.channel()
            channel.exchange_declare(self.city, "topic", durable=True)
            channel.tx_select()
            for key, body in messages:
                channel.basic_publish(self.city, key, body, pika.BasicProperties(delivery_mode=2))
            channel.tx_commit()

    def state(self, queue):
        return build_exchange(get_settings()).queue_states([queue])[0]

    def wait_for_consumers(self, queue, count=1):
        wait_for(lambda: self.state(queue).consumers == count)

    def stock(self, location="wh_1"):
        return {row.sku: row.quantity for row in get_stock(city=self.city, location=location)}

    def drain(self, location="wh_1"):
        """The location's stock, once all that was sent to it has been applied."""
        mark = servers.unique_name()
        self.send(self.key(location), {"sku": mark, "quantity": 0})
        wait_for(lambda: mark in self.stock(location))
        return {sku: quantity for sku, quantity in self.stock(location).items() if "bhtest" not in sku}

    def failures(self, count):
        wait_for(lambda: Failure.select().count() >= count)
        return list(Failure.oldest_first())

    def lines(self, name, count):
        """The JSON lines that a handler has written, once there are so many."""
        path = self.hub.folder / name
        wait_for(lambda: path.exists() and path.read_text().count("\n") >= count)
        return [json.loads(line) for line in path.read_text().splitlines()]
