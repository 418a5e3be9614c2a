"""How the installation is doing, and what needs a person."""

from contextlib import suppress
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

from dramatiq.errors import BrokerConnectionError

from ...brokers import capabilities
from ...brokers.exchange import Taken
from ...clock import now
from ...errors import DatabaseUnavailable
from ...models.bundles import catalogue
from ...models.bundles.catalogue import iso
from ...models.bundles.nights import Night, Source
from ...models.bundles.quota import Quota
from ...models.bundles.services import troubles
from ...models.installation import Alert, is_read_only
from ...models.leases import Lease
from ...models.queues.arrivals import QueueLog
from ...models.queues.events import Subscription
from ...models.queues.failures import Failure
from ...models.queues.unrouted import Kept
from ...redaction import printable, redact
from ...runtime.app import app
from ...runtime.periodic import SIGN_OF_LIFE
from ...settings import Settings
from ...stock.queues.declaring import DELETED, Declarer
from ...stock.queues.topology import topology_of

NIGHT_OVERDUE = timedelta(hours=26)
NIGHT_TOO_LONG = timedelta(hours=12)
STALE = timedelta(days=3)
EVENTS_OVERDUE = timedelta(minutes=5)


def report() -> dict[str, Any]:
    """What `bundlehub status --json` prints. A server that is down is a problem, not an error."""
    problems: list[str] = []
    found: dict[str, Any] = {"queues": [], "quota": [], "night": None, "sources": [], "stalest": []}
    found |= {
        "bundles": {},
        "failures": None,
        "locations": [],
        "unrouted": [],
        "left_over": [],
        "subscribers": [],
    }
    for part in (_queues, _alerts, _bundles, _locations, _subscribers):
        try:
            found |= part(problems, app.settings)
        except (BrokerConnectionError, DatabaseUnavailable) as error:
            problems.append(printable(redact(str(error))))
    return {"healthy": not problems, "problems": list(dict.fromkeys(problems)), **found}


def _queues(problems: list[str], settings: Settings) -> dict[str, Any]:
    states = (
        capabilities(app.broker).queue_states(sorted(app.broker.get_declared_queues()))
        + topology_of(settings).queue_states()
    )
    # With the embedded broker, commands do their own work, so no worker is only wrong if work is waiting.
    idle = [
        each.queue
        for each in states
        if not each.consumers and (each.depth or not capabilities(app.broker).runs_local_workers)
    ]
    if idle:
        problems.append(f"no worker serves {_some(idle)}; start: dramatiq bundlehub.actors")
    with suppress(DatabaseUnavailable):  # The other parts report that.
        if any(each.depth and each.consumers for each in states) and not Lease.is_held(SIGN_OF_LIFE):
            problems.append(
                "messages wait, and no worker has written to the database for a minute; see that its disk is"
                " not full, and restart the workers"
            )
    return {"queues": [asdict(state) for state in states]}


def _alerts(problems: list[str], settings: Settings) -> dict[str, Any]:
    if is_read_only():  # No worker can say so, since an alert is a write too.
        problems.append(
            "the database is read-only, so nothing is stored; see that database_url leads to the primary,"
            " and that its disk is not full"
        )
    for key, text in Alert.standing().items():
        problems.append(f"{text}, then run: bundlehub queues" if key.startswith(DELETED) else text)
    try:  # The owner's consumers would otherwise pass for ours.
        Declarer(topology_of(settings), app.broker).check_database()
    except Taken as error:
        problems.append(str(error))
    return {}


def _bundles(problems: list[str], settings: Settings) -> dict[str, Any]:
    if failures := Failure.total():
        problems.append(f"{failures} set aside; see: bundlehub failures")
    problems += troubles()
    night, scheduled, stalest = Night.last(), Night.last(scheduled=True), catalogue.stalest(5)
    if night and not night.finished_at and now() - night.started_at > NIGHT_TOO_LONG:
        problems.append(f"the night that began at {iso(night.started_at)} has not finished")
    if night and scheduled and now() - night.started_at > NIGHT_OVERDUE:
        problems.append(f"no night has run since {iso(night.started_at)}; is `bundlehub schedule` running?")
    elif scheduled and scheduled.finished_at and stalest:
        last = stalest[0].succeeded_at or stalest[0].bundle.added_at
        if now() - last > STALE:
            problems.append(f"{stalest[0].bundle} has not been refreshed since {iso(last)}")
    return {
        "bundles": catalogue.counts(),
        "failures": failures,
        "quota": [_quota(quota) for quota in Quota.known(settings)],
        "night": night and _night(night),
        "sources": [
            {"name": each.name, "finished_at": iso(each.finished_at), "new": each.found, "error": each.error}
            for each in Source.by_name()
        ],
        "stalest": [{"name": run.bundle.name, **catalogue.freshness(run)} for run in stalest],
    }


def _locations(problems: list[str], settings: Settings) -> dict[str, Any]:
    last, unrouted = QueueLog.last_messages(), Kept.summary()
    if unrouted:
        keys = _some([each["routing_key"] for each in unrouted])
        problems.append(f"messages are kept for routing keys that have no queue: {keys}")
    if retired := [state.queue for state in topology_of(settings).retired_queues() if state.depth]:
        names = _some(retired)
        problems.append(f"messages wait in queues that left the settings: {names}; see: bundlehub queues")
    rows = [{"queue": queue, "last_message": iso(last.get(queue))} for queue in topology_of(settings).queues]
    if left_over := topology_of(settings).left_over():
        names = _some([f"{binding} to {queue}" for queue, binding in left_over])
        problems.append(
            f"bindings that these settings do not have still deliver: {names};"
            " once every worker and publisher has the newest settings, run: bundlehub queues --prune"
        )
    extra = [{"queue": queue, "binding": binding} for queue, binding in left_over]
    return {"locations": rows, "unrouted": unrouted, "left_over": extra}


def _subscribers(problems: list[str], settings: Settings) -> dict[str, Any]:
    rows = Subscription.summary()
    for row in rows:
        if row["since"] and now() - datetime.fromisoformat(row["since"]) > EVENTS_OVERDUE:
            name = row["subscriber"]
            away = f"no worker runs it; start one, or run: bundlehub subscribers --forget {name}"
            cause = "it is slow or failing; see its worker's log" if row["served"] else away
            problems.append(f"events have waited for {name} since {row['since']}: {cause}")
    return {"subscribers": rows}


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")


def _quota(quota: Quota) -> dict[str, Any]:
    renewed = quota.reset_at is not None and quota.reset_at <= now()
    return {
        "resource": quota.resource,
        "limit": quota.limit,
        "remaining": quota.limit if renewed else quota.remaining,
        "reset_at": None if renewed else iso(quota.reset_at),
        "closed_until": iso(quota.closed_until(urgent=True)),
    }


def _night(night: Night) -> dict[str, Any]:
    times = {"started_at": iso(night.started_at), "finished_at": iso(night.finished_at)}
    return {"day": night.day, **times, **(night.summary or catalogue.tally(night.started_at))}
