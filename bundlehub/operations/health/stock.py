"""How the location queues are doing, and which messages have no queue."""

from typing import Any

from ...brokers.exchange import Taken
from ...clock import iso, to_moment
from ...models.queues.arrivals import QueueLog
from ...models.queues.unrouted import Kept
from ...models.stock.feeds import Feed
from ...runtime.app import app
from ...settings import Settings
from ...stock.queues.declaring import Declarer
from ...stock.queues.silence import is_silent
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
    if unrouted := Kept.summary():
        keys = first_few([each["routing_key"] for each in unrouted])
        problems.append(f"messages are kept for routing keys that have no queue: {keys}")
    if retired := [state.queue for state in topology_of(settings).retired_queues() if state.depth]:
        names = first_few(retired)
        problems.append(f"messages wait in queues that left the settings: {names}; see: bundlehub queues")
    if left_over := topology_of(settings).left_over():
        names = first_few([f"{binding} to {queue}" for queue, binding in left_over])
        problems.append(
            f"bindings that these settings do not have still deliver: {names};"
            " once every worker and publisher has the newest settings, run: bundlehub queues --prune"
        )
    extra = [{"queue": queue, "binding": binding} for queue, binding in left_over]
    return {"unrouted": unrouted, "left_over": extra}


def _feeds(problems: list[str], settings: Settings) -> dict[str, Any]:
    messages, updates = QueueLog.last_messages(), Feed.last_updates()
    rows = [
        {
            "queue": name,
            "last_message": iso(messages.get(name)),
            "last_update": iso(to_moment(updates[name])) if name in updates else None,
            "silent": is_silent(queue, updates),
        }
        for name, queue in topology_of(settings).queues.items()
    ]
    if silent := [f"{row['queue']} ({row['last_update'] or 'never'})" for row in rows if row["silent"]]:
        problems.append(
            f"the last applied update is older than expect_every for {first_few(silent)}; see to the senders"
        )
    return {"locations": rows}


CHECKS = (_ownership, _feeds, _locations)
