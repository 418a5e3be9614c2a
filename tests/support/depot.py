"""Stores messages and files in this process, by the worker's own path but with no queue between."""

import io
import json
from decimal import Decimal
from pathlib import Path

import yaml

from bundlehub.brokers.exchange import Delivery
from bundlehub.clock import stamp_now
from bundlehub.models.database import transaction
from bundlehub.models.stock.decimals import EXACT
from bundlehub.models.stock.levels import Stock
from bundlehub.models.stock.prices import Price
from bundlehub.models.stock.products import Product
from bundlehub.settings import get_settings
from bundlehub.stock.files.importing import Destination, Options, Shipment
from bundlehub.stock.queues.intake import Intake
from bundlehub.stock.queues.storing import store
from bundlehub.stock.queues.topology import topology_of

KEY = "inventory.paris.wh_1"


def at(minute):
    return f"2020-01-01T08:{minute:02}:00Z"


def move(minute, change, name=None, sku="A"):
    return {"sku": sku, "change": change, "id": name or f"m{minute}", "at": at(minute)}


def counted(minute, quantity, sku="A"):
    return {"sku": sku, "quantity": quantity, "at": at(minute)}


def snapshot(minute, more=(), **quantities):
    items = [{"sku": sku, "quantity": quantity} for sku, quantity in quantities.items()]
    return {"snapshot": True, "at": at(minute), "items": items, **dict(more)}


def delivery(body, key=KEY, **more):
    return Delivery(key, body if isinstance(body, bytes) else json.dumps(body).encode(), **more)


class Depot:
    def __init__(self, **settings):
        self.last_stamp = 0
        self.configure(**settings)

    def configure(self, **settings):
        defaults = {"locations": {"paris": ["wh_1", "wh_3"]}, "channels": ["web"], "timezone": "Europe/Paris"}
        Path("bundlehub.yml").write_text(yaml.safe_dump(defaults | settings))
        get_settings.cache_clear()
        self.topology = topology_of(get_settings())

    def intake(self, key=KEY):
        return Intake(self.topology, self.topology.queues[key])

    def read(self, body, key=KEY, message_id=None):
        return self.intake(key).read(delivery(body, key, message_id=message_id), 0)

    def send(self, *bodies, key=KEY):
        """One batch. Returns the reason for each refused index."""
        deliveries = [each if isinstance(each, Delivery) else delivery(each, key) for each in bodies]
        first = max(stamp_now(), self.last_stamp + 1)
        self.last_stamp = first + len(deliveries)
        stamps = [each.stamp or first + i for i, each in enumerate(deliveries)]
        with transaction():
            return store(self.intake(key), dict(enumerate(deliveries)), stamps)

    def pack(self, data, key=KEY, **options):
        """The routing key and body of each message that the file becomes."""
        Path("file").write_bytes(data.encode() if isinstance(data, str) else data)
        to = Destination(self.topology, key)
        packer = Shipment(to, Path("file"), Options(**options), io.BytesIO()).packer
        return [(to.key_of(parcel.place), body) for parcel, body in packer.bodies()]

    def items(self, data, key=KEY, **options):
        return [item for _, body in self.pack(data, key, **options) for item in json.loads(body)["items"]]

    def load(self, data, key=KEY, **options):
        for queue, body in self.pack(data, key, **options):
            assert self.send(body, key=queue) == {}

    def stock(self, location="wh_1"):
        rows = Stock.select().where(Stock.place == f"paris.{location}")
        return {row.sku: EXACT.add(Decimal(row.counted), Decimal(row.moved)) for row in rows}

    def prices(self, location="wh_1"):
        rows = Price.select().where(Price.place == f"paris.{location}")
        return {(row.sku, row.currency): row.price for row in rows}

    def product(self, sku="A", channel="web"):
        fields = json.loads(Product.get(sku=sku, place=channel).fields)
        return {name: json.loads(value[1]) for name, value in fields.items()}
