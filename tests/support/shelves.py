"""Stores stock, prices and products as a worker would, with no broker."""

import json
from decimal import Decimal

from bundlehub.models.database import transaction
from bundlehub.models.stock.place import PlaceContext
from bundlehub.models.stock.writing import apply
from bundlehub.stock.messages.bodies import read_message
from bundlehub.stock.messages.location_names import Places
from bundlehub.stock.messages.row_format import RowFormat
from bundlehub.stock.queues.storing import watcher

AT = "2020-01-01T08:00:00+00:00"


def put(routing_key, *bodies):
    kind, _, place = routing_key.partition(".")
    form = RowFormat(kind, Places([place], {}))
    parsed = (json.loads(json.dumps({"at": AT, **body}), parse_float=Decimal) for body in bodies)
    messages = dict(enumerate(read_message(form, body, place, None) for body in parsed))
    with transaction():
        assert apply(PlaceContext(kind, place, watcher(kind)), messages) == {}


def stock_up(place, **quantities):
    put(f"inventory.{place}", *({"sku": sku, "quantity": each} for sku, each in quantities.items()))
