"""One actor for each location or channel in the settings, and the upkeep of what they store."""

import time
from contextlib import suppress

from ..clock import DAY, HOUR, stamp_now
from ..errors import SettingsError
from ..models.queues.arrivals import Receipt
from ..models.queues.unrouted import Kept
from ..models.stock.movements import Movement
from ..models.stock.snapshots import Part
from ..runtime.app import app
from ..runtime.ordered.actor import KeepOffHostQueues
from ..stock.queues.declaring import Declarer
from ..stock.queues.location_actor import LocationActor, check_layout, declare_actors
from ..stock.queues.storing import inherit_shared, report_stalled_snapshots
from ..stock.queues.supervisor import Supervisor
from ..stock.queues.topology import topology_of

ROWS_AT_A_TIME = 2000
LONGEST_SECONDS = 5  # The other periodic tasks wait for this one.

app.broker.add_middleware(KeepOffHostQueues())
app.check(lambda: check_layout(topology_of(app.settings).queues))
app.boot_checks.append(lambda: Declarer(topology_of(app.settings), app.broker).refuse_if_taken())
app.companions.append(lambda worker: Supervisor(worker, topology_of(app.settings)))
with suppress(SettingsError):  # Whatever first needs the layout reports the error, such as a starting worker.
    declare_actors(topology_of(app.settings).queues)


def find_actor(name: str) -> LocationActor | None:
    if not name.endswith("Worker"):
        return None
    declare_actors(topology_of(app.settings).queues)  # If the settings are wrong, this raises the cause.
    actor = app.broker.actors.get(name)
    return actor if isinstance(actor, LocationActor) else None


@app.periodic()
def fold_movements() -> None:
    """Sum old movements into their stock levels and delete other old rows, so that the tables stay small."""
    moment, deadline = stamp_now(), time.monotonic() + LONGEST_SECONDS
    before = moment - int(app.settings.movement_days * DAY)
    Kept.drop_markers(moment - HOUR)
    report_stalled_snapshots(topology_of(app.settings), moment - HOUR)
    Part.forget(before)
    while time.monotonic() < deadline:
        if not Movement.fold(before, ROWS_AT_A_TIME) + Receipt.forget(moment - DAY, ROWS_AT_A_TIME):
            break


@app.periodic()
def inherit_prices() -> None:
    """Copy to a new place the shared prices and catalog entries that were still queued when it was added."""
    inherit_shared(topology_of(app.settings).queues.values(), LONGEST_SECONDS)
