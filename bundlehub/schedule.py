"""The nightly APScheduler job. It only sends a message; workers do the work."""

from datetime import date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

import tzlocal
from apscheduler.job import Job
from apscheduler.schedulers.base import BaseScheduler
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

from .clock import now
from .halves import require_bundles
from .runtime.app import app
from .settings import Settings

require_bundles("bundlehub.schedule")

from .actors.night import start_night  # noqa: E402 - importing it declares the bundle actors

__all__ = ["add_nightly_job"]


def add_nightly_job(scheduler: BaseScheduler) -> Job:
    """Add the job to a scheduler, yours or ours. Any number of schedulers may run it."""
    at, zone = timetable(app.settings)
    nightly = CronTrigger(hour=at.hour, minute=at.minute, timezone=zone)
    # The job also runs every ten minutes, and does nothing if the night has started. That starts a night
    # whose hour was missed: the clocks skipped it, the machine slept, or the database was down.
    catch_up = CronTrigger(minute="*/10", second=30, timezone="UTC")
    return scheduler.add_job(
        start_due_night,
        OrTrigger([nightly, catch_up]),
        id="bundlehub.night",
        name="bundlehub's night",
        next_run_time=now(),
        misfire_grace_time=None,
        coalesce=True,
        replace_existing=True,
    )


def start_due_night() -> None:
    start_night(due_night(now()))


def due_night(moment: datetime) -> date:
    """The day whose night is due: today once `schedule.at` has passed, and until then yesterday."""
    at, zone = timetable(app.settings)
    local = moment.astimezone(zone)
    return local.date() if local.time() >= at else local.date() - timedelta(days=1)


def timetable(settings: Settings) -> tuple[time, tzinfo]:
    zone = settings.schedule.timezone or settings.timezone
    hour, minute = map(int, settings.schedule.at.split(":"))
    return time(hour, minute), ZoneInfo(zone) if zone else tzlocal.get_localzone()
