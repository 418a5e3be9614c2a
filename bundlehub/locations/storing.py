"""The one way in which stock, prices and catalog entries are written."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any

from ..brokers.exchange import Delivery
from ..errors import Lasting
from ..models.arrivals import Receipt
from ..models.stock import Price, Product, Stock
from ..redaction import explain
from ..runtime.ordered.journal import digest
from ..stock.bodies import Move, Reader, Update
from ..stock.layout import Queue

_MODELS: dict[str, Any] = {"inventory": Stock, "pricing": Price, "catalog": Product}


def store(
    reader: Reader, queue: Queue, deliveries: Mapping[int, Delivery], stamps: Sequence[int]
) -> dict[int, str]:
    """Apply messages, in a transaction that holds the place's lock. Returns why each refused index was."""
    updates: dict[int, Update] = {}
    refused: dict[int, str] = {}
    for i, delivery in deliveries.items():
        try:
            updates[i] = reader.update(queue.type, delivery.body, delivery.message_id)
        except Lasting as error:
            refused[i] = explain(error)
    if updates:
        _stamp(queue, updates, deliveries, stamps)
        indexes, reasons = list(updates), _MODELS[queue.type].apply(queue.place, list(updates.values()))
        refused |= {indexes[i]: reason for i, reason in reasons.items()}
    return refused


def _stamp(
    queue: Queue, updates: dict[int, Update], deliveries: Mapping[int, Delivery], stamps: Sequence[int]
) -> None:
    """An update without `at` takes its arrival: the first one, if its message_id shows it to be a repeat."""
    keys: dict[int, str] = {}
    arrivals: dict[str, int] = {}
    for i, update in updates.items():
        if update.at is None:
            update.stamp = stamps[i]
            if key := _receipt(queue, deliveries[i], update):
                keys[i] = key
                arrivals.setdefault(key, stamps[i])
    if keys:
        arrivals = Receipt.first_stamps(arrivals)
        for i, key in keys.items():
            updates[i].stamp = arrivals[key]


def _receipt(queue: Queue, delivery: Delivery, update: Update) -> str | None:
    """The key of its `Receipt`, if it needs one. A movement's own id tells a repeat of it."""
    if delivery.message_id and type(update) is not Move:
        return blake2b(queue.queue.encode() + digest(delivery), digest_size=16).hexdigest()
    return None
