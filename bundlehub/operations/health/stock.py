"""How the location queues are doing, and which messages have no queue."""

from typing import Any

from ...brokers.exchange import Taken
from ...models.bundles.lookups import iso
from ...models.queues.arrivals import QueueLog
from ...models.queues.unrouted import Kept
from ...runtime.app import app
from ...settings import Settings
from ...stock.queues.declaring import Declarer
from ...stock.queues.topology import topology_of
from .wording import first_few

UNKNOWN: dict[str, Any] = {"locations": [], "unrouted": [], "left_over": []}


def _ownership(problems: list[str], settings: Settings) -> dict[str, Any]:
    """If another installation owns the queues, its consumers would make ours look served."""
    try:
        Declarer(topology_of(settings), app.broker).check_database()
    except Taken as error:
        problems.append(str(error))
    return {}


def _locations(problems: list[str], settings: Settings) -> dict[str, Any]:
    last, unrouted = QueueLog.last_messages(), Kept.summary()
    if unrouted:
        keys = first_few([each["routing_key"] for each in unrouted])
        problems.append(f"messages are kept for routing keys that have no queue: {keys}")
    if retired := [state.queue for state in topology_of(settings).retired_queues() if state.depth]:
        names = first_few(retired)
        problems.append(f"messages wait in queues that left the settings: {names}; see: bundlehub queues")
    rows = [{"queue": queue, "last_message": iso(last.get(queue))} for queue in topology_of(settings).queues]
    if left_over := topology_of(settings).left_over():
        names = first_few([f"{binding} to {queue}" for queue, binding in left_over])
        problems.append(
            f"bindings that these settings do not have still deliver: {names};"
            " once every worker and publisher has the newest settings, run: bundlehub queues --prune"
        )
    extra = [{"queue": queue, "binding": binding} for queue, binding in left_over]
    return {"locations": rows, "unrouted": unrouted, "left_over": extra}


CHECKS = (_ownership, _locations)
