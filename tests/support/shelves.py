"""Stores stock, prices and products as a worker would, with no broker."""

import json

from bundlehub.models.database import transaction
from bundlehub.models.stock import Price, Product, Stock
from bundlehub.settings import get_settings
from bundlehub.stock.bodies import Reader

AT = "2020-01-01T08:00:00+00:00"


def put(routing_key, *bodies):
    kind, _, place = routing_key.partition(".")
    reader = Reader(get_settings())
    updates = [reader.update(kind, json.dumps({"at": AT, **body}).encode(), None) for body in bodies]
    with transaction():
        {"inventory": Stock, "pricing": Price, "catalog": Product}[kind].apply(place, updates)


def stock_up(place, **quantities):
    put(f"inventory.{place}", *({"sku": sku, "quantity": each} for sku, each in quantities.items()))
