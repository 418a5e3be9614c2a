"""How the installation is doing, and what needs a person.

A check adds its problems to a list, and returns its keys of the report. Each half has a module here with its
`CHECKS`, and with `UNKNOWN`: what its keys hold while a server is down.
"""

from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

from dramatiq.errors import BrokerConnectionError

from ...brokers import capabilities
from ...clock import now
from ...errors import DatabaseUnavailable
from ...halves import parts_of
from ...models.installation import Alert, is_read_only
from ...models.leases import Lease
from ...models.queues.events import Subscription
from ...models.queues.failures import Failure
from ...redaction import printable, redact
from ...runtime.app import app
from ...runtime.periodic import SIGN_OF_LIFE
from ...settings import Settings
from ...stock.queues.declaring import DELETED
from ...stock.queues.topology import topology_of
from .wording import first_few

EVENTS_OVERDUE = timedelta(minutes=5)


def report() -> dict[str, Any]:
    """What `bundlehub status --json` prints. A server that is down is a problem, not an error."""
    problems: list[str] = []
    found: dict[str, Any] = {"queues": [], "failures": None, "subscribers": []}
    checks = [_queues, _alerts, _failures]
    for half in parts_of(__name__, app.settings):
        found |= deepcopy(half.UNKNOWN)
        checks += half.CHECKS
    for check in (*checks, _subscribers):
        try:
            found |= check(problems, app.settings)
        except (BrokerConnectionError, DatabaseUnavailable) as error:
            problems.append(printable(redact(str(error))))
    return {"healthy": not problems, "problems": list(dict.fromkeys(problems)), **found}


def _queues(problems: list[str], settings: Settings) -> dict[str, Any]:
    states = (
        capabilities(app.broker).queue_states(sorted(app.broker.get_declared_queues()))
        + topology_of(settings).queue_states()
    )
    # On the embedded broker commands do their own work, so a queue needs a worker only while messages wait.
    idle = [
        each.queue
        for each in states
        if not each.consumers and (each.depth or not capabilities(app.broker).runs_local_workers)
    ]
    if idle:
        problems.append(f"no worker serves {first_few(idle)}; start: dramatiq bundlehub.actors")
    with suppress(DatabaseUnavailable):  # The other checks report that.
        if any(each.depth and each.consumers for each in states) and not Lease.is_held(SIGN_OF_LIFE):
            problems.append(
                "messages wait, and no worker has written to the database for a minute; see that its disk is"
                " not full, and restart the workers"
            )
    return {"queues": [asdict(state) for state in states]}


def _alerts(problems: list[str], settings: Settings) -> dict[str, Any]:
    if is_read_only():  # A worker cannot report this, since it would have to write its alert.
        problems.append(
            "the database is read-only, so nothing is stored; see that database_url leads to the primary,"
            " and that its disk is not full"
        )
    for key, text in Alert.standing().items():
        problems.append(f"{text}, then run: bundlehub queues" if key.startswith(DELETED) else text)
    return {}


def _failures(problems: list[str], settings: Settings) -> dict[str, Any]:
    if failures := Failure.total():
        problems.append(f"{failures} set aside; see: bundlehub failures")
    return {"failures": failures}


def _subscribers(problems: list[str], settings: Settings) -> dict[str, Any]:
    rows = Subscription.summary()
    for row in rows:
        if row["since"] and now() - datetime.fromisoformat(row["since"]) > EVENTS_OVERDUE:
            name = row["subscriber"]
            away = f"no worker runs it; start one, or run: bundlehub subscribers --forget {name}"
            cause = "it is slow or failing; see its worker's log" if row["served"] else away
            problems.append(f"events have waited for {name} since {row['since']}: {cause}")
    return {"subscribers": rows}
