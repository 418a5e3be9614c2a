"""One actor for each location or channel in the settings, and the upkeep of what they store."""

from contextlib import suppress

from ..clock import DAY, HOUR, stamp_now
from ..errors import SettingsError
from ..models.queues.arrivals import Receipt
from ..models.queues.unrouted import Kept
from ..models.stock.dated_prices import announce_changes, forget_ended
from ..models.stock.movements import Movement
from ..models.stock.snapshots import Part
from ..runtime.app import app
from ..runtime.ordered.actor import KeepOffHostQueues
from ..runtime.periodic import MORE_TO_DO
from ..stock.queues.declaring import Declarer
from ..stock.queues.events import watcher
from ..stock.queues.location_actor import LocationActor, check_layout, declare_actors
from ..stock.queues.silence import announce_silence
from ..stock.queues.storing import inherit_shared, report_stalled_snapshots
from ..stock.queues.supervisor import Supervisor
from ..stock.queues.topology import topology_of

ROWS_AT_A_TIME = 10_000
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
def fold_movements() -> object:
    """Sum old movements into their stock levels, for as long as there are any."""
    before = stamp_now() - int(app.settings.movement_days * DAY)
    return MORE_TO_DO if Movement.fold(before, ROWS_AT_A_TIME) >= ROWS_AT_A_TIME else None


@app.periodic()
def forget_receipts() -> object:
    """A day after a message came, a repeat of it is no longer recognised by its id."""
    return MORE_TO_DO if Receipt.forget(stamp_now() - DAY, ROWS_AT_A_TIME) >= ROWS_AT_A_TIME else None


@app.periodic()
def clear_away_parts() -> None:
    """Report the snapshots whose parts have stopped coming, and delete old parts and markers."""
    moment = stamp_now()
    Kept.drop_markers(moment - HOUR)
    report_stalled_snapshots(topology_of(app.settings), moment - HOUR)
    Part.forget(moment - int(app.settings.movement_days * DAY))


@app.periodic()
def notice_silence() -> None:
    """Tell subscribers of the locations that have missed `expect_every`, and of those that are back."""
    if queues := topology_of(app.settings).queues:
        announce_silence(queues.values())


@app.periodic()
def inherit_prices() -> None:
    """Copy to a new place the shared prices and catalog entries that were still queued when it was added."""
    inherit_shared(topology_of(app.settings).queues.values(), LONGEST_SECONDS)


@app.periodic(seconds=10)
def announce_prices() -> object:
    """Record `price.changed` for the dated prices that have begun or ended."""
    return MORE_TO_DO if announce_changes(watcher) else None


@app.periodic()
def forget_prices() -> object:
    """Delete the dated prices that ended more than `movement_days` ago."""
    before = stamp_now() - int(app.settings.movement_days * DAY)
    return MORE_TO_DO if forget_ended(before, watcher) else None
