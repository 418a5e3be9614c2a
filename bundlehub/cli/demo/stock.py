"""Sends a morning's warehouse messages, shuffled and repeated, through the real location actors."""

import random
import time
from datetime import timedelta
from typing import Any

from ...clock import now
from ...errors import Unavailable
from ...settings import get_settings
from ...stock.queues.publishing import publish
from ...stock.queues.topology import topology_of
from ...stock.read import get_stock

SETTINGS: dict[str, Any] = {
    "locations": {"san_fransisco": ["wh_2", "wh_3"], "san_jose": ["wh_1"]},
    "channels": ["web"],
}
WAIT_SECONDS = 60


def run() -> list[dict[str, Any]]:
    """Needs SETTINGS in force and a worker running. Returns the stock."""

    def at(minutes: int) -> Any:
        return opening + timedelta(minutes=minutes)

    opening = now().replace(minute=0, second=0, microsecond=0) - timedelta(hours=3)
    messages: list[tuple[str, dict[str, Any]]] = [
        ("inventory.san_fransisco.wh_2", {"sku": "A-1", "quantity": 12, "at": at(0)}),
        ("inventory.san_fransisco.wh_2", {"sku": "A-1", "change": -2, "id": "pick-77", "at": at(5)}),
        ("inventory.san_fransisco.wh_2", {"sku": "007", "change": 40, "id": "delivery-3", "at": at(10)}),
        ("inventory.san_fransisco.wh_3", {"sku": "A-1", "change": -5, "id": "pick-78", "at": at(15)}),
        ("inventory.san_fransisco.wh_3", {"sku": "A-1", "quantity": 30, "at": at(20)}),
        ("inventory.san_jose.wh_1", {"sku": "007", "quantity": 8, "at": at(0)}),
        ("inventory.san_jose.wh_1", {"sku": "007", "change": -3, "id": "pick-79", "at": at(45)}),
        ("pricing.san_jose.wh_1", {"sku": "A-1", "price": "12.50", "currency": "USD", "at": at(0)}),
        ("catalog.web", {"sku": "A-1", "name": "Example mug", "at": at(0)}),
    ] * 2
    random.shuffle(messages)
    for routing_key, body in messages:
        publish(routing_key, body)

    deadline = time.monotonic() + WAIT_SECONDS
    while any(state.depth for state in topology_of(get_settings()).queue_states()):
        if time.monotonic() > deadline:
            raise Unavailable("the sample stock messages were not applied; see the log above")
        time.sleep(0.05)
    return [row.as_json() for row in get_stock()]
