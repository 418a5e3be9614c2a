"""A night's work: every source, and then a refresh of every bundle."""

from datetime import date

from ...models.bundles.nights import Night, Source
from ...models.database import transaction
from ...settings import get_settings
from ..base import log
from ..middleware.chores import chore
from ..wiring import actor
from .discovery import send_sources, sources
from .lanes import DISCOVERY, DISCOVERY_PRIORITY
from .updates import fan_out, request_all


def start_night(day: date | None = None) -> Night | None:
    """Claim a day's night and tell the workers, unless it is claimed. With no day, start an extra one."""
    if night := Night.claim(day):
        log.info("night %s: started", day or "by hand")
        advance_nights.send()
    return night


@actor(queue_name=DISCOVERY, priority=DISCOVERY_PRIORITY)
def advance_nights() -> None:
    """Move each unfinished night into its next phase, if that is due. Safe to send at any time."""
    for night in Night.unfinished():
        if night.discovering_at is None:
            names = [each.source for each in sources()]
            with transaction():
                states = Source.request(names) if night.enter("discovering_at", sources=names) else []
            send_sources(states)
            night = Night.get_by_id(night.id)
        if night.refreshing_at is None and night.discovery_is_over():
            with transaction():
                # What discovery has just brought in needs no second look.
                since = night.enter("refreshing_at") and request_all(before=night.started_at)
            if since:
                fan_out.send(since)
        night.finish_if_done()


@chore(get_settings().sweep_seconds)
def keep_nights_moving() -> None:
    if Night.unfinished():
        advance_nights.send()
