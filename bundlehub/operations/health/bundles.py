"""How the bundle index is doing: its nights, its sources and GitHub's quota."""

from datetime import timedelta
from typing import Any

from ...clock import iso, now
from ...models.bundles import lookups
from ...models.bundles.nights import Night, Source
from ...models.bundles.quota import Quota
from ...models.bundles.service_health import troubles
from ...settings import Settings

NIGHT_OVERDUE = timedelta(hours=26)
NIGHT_TOO_LONG = timedelta(hours=12)
STALE = timedelta(days=3)

UNKNOWN: dict[str, Any] = {"quota": [], "night": None, "sources": [], "stalest": [], "bundles": {}}


def _index(problems: list[str], settings: Settings) -> dict[str, Any]:
    problems += troubles()
    night, scheduled, stalest = Night.last(), Night.last(scheduled=True), lookups.stalest(5)
    if night and not night.finished_at and now() - night.started_at > NIGHT_TOO_LONG:
        problems.append(f"the night that began at {iso(night.started_at)} has not finished")
    if night and scheduled and now() - night.started_at > NIGHT_OVERDUE:
        problems.append(f"no night has run since {iso(night.started_at)}; is `bundlehub schedule` running?")
    elif scheduled and scheduled.finished_at and stalest:
        last = stalest[0].succeeded_at or stalest[0].bundle.added_at
        if now() - last > STALE:
            problems.append(f"{stalest[0].bundle} has not been refreshed since {iso(last)}")
    return {
        "bundles": lookups.counts(),
        "quota": [_quota(quota) for quota in Quota.known(settings)],
        "night": night and _night(night),
        "sources": [
            {"name": each.name, "finished_at": iso(each.finished_at), "new": each.found, "error": each.error}
            for each in Source.by_name()
        ],
        "stalest": [{"name": run.bundle.name, **lookups.freshness(run)} for run in stalest],
    }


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
    return {"day": night.day, **times, **(night.summary or lookups.tally(night.started_at))}


CHECKS = (_index,)
