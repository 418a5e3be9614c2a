"""A night's work: every source, and then a refresh of every bundle."""

from datetime import date

from ..bundles.discovery.sources import send_sources, sources
from ..bundles.pipeline.add_update_remove import open_all
from ..bundles.pipeline.run_queues import DISCOVERY
from ..models.bundles.nights import Night, Source
from ..models.database import transaction
from ..runtime.actor import log
from ..runtime.app import app
from .update import fan_out


def start_night(day: date | None = None) -> Night | None:
    """Start the nightly job for a day, unless it has already started. Without a day, start an extra one."""
    if night := Night.claim(day):
        log.info("night %s: started", day or "by hand")
        advance_nights.send()
    return night


@app.actor(DISCOVERY)
def advance_nights() -> None:
    """Move each unfinished night into its next phase, if that is due. Safe to send at any time."""
    for night in Night.unfinished():
        if night.discovering_at is None:
            names = [each.source for each in sources()]
            with transaction():
                states = Source.request(names) if night.enter("discovering_at", sources=names) else []
            send_sources(states)
            night = night.reloaded()
        if night.refreshing_at is None and night.discovery_is_over():
            with transaction():
                # What discovery has just brought in needs no second look.
                since = night.enter("refreshing_at") and open_all(before=night.started_at)
            if since:
                fan_out.send(since)
        night.finish_if_done()


@app.periodic()
def keep_nights_moving() -> None:
    if Night.unfinished():
        advance_nights.send()
