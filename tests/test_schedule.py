import json
from datetime import UTC, date, datetime, timedelta

import pytest

from bundlehub.models.bundles.nights import Night
from tests.support.hub import wait_for
from tests.support.servers import embedded_only

# Steps through the job's real trigger, and prints when each night would first be claimed.
REHEARSAL = """
    import json
    from datetime import datetime, timedelta
    from apscheduler.schedulers.background import BackgroundScheduler
    from bundlehub.schedule import add_nightly_job, due_night

    trigger = add_nightly_job(BackgroundScheduler(timezone="UTC")).trigger
    moment = start = datetime.fromisoformat({start!r})
    firsts = {{}}
    while moment < start + timedelta(days=3):
        firsts.setdefault(due_night(moment).isoformat(), moment.timestamp())
        later = datetime.fromtimestamp(moment.timestamp() + 1, start.tzinfo)
        moment = trigger.get_next_fire_time(None, later)
    print(json.dumps(firsts))
"""


@embedded_only
@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("2026-03-27T12:00Z", ["03-28 01:30", "03-29 01:00", "03-30 00:30"]),  # 02:30 is skipped.
        ("2026-10-23T12:00Z", ["10-24 00:30", "10-25 00:30", "10-26 01:30"]),  # 02:30 comes twice.
    ],
)
def test_each_night_falls_due_once_across_a_clock_change(hub, start, expected):
    hub.write_settings(schedule={"at": "02:30", "timezone": "Europe/Paris"})

    firsts = json.loads(hub.python(REHEARSAL.format(start=start)))

    times = [f"{datetime.fromtimestamp(second, UTC):%m-%d %H:%M}" for second in firsts.values()]
    assert times[1:] == expected


def test_a_night_can_be_claimed_once_and_never_after_a_later_one(database):
    days = [date(2026, 10, day) for day in (25, 25, 24, 26)]
    assert [Night.claim(day) is not None for day in days] == [True, False, False, True]


def test_two_schedulers_that_start_late_run_the_missed_night_once(hub, world):
    missed = datetime.now(UTC) - timedelta(hours=5)
    hub.write_settings(schedule={"at": f"{missed:%H:%M}", "timezone": "UTC"})
    world.bundle()
    if hub.on_servers:
        hub.worker()

    schedulers = [hub.start("-m", "bundlehub", "schedule") for _ in range(2)]

    wait_for(lambda: all("running each night" in scheduler.log for scheduler in schedulers))
    assert wait_for(lambda: hub.json("list"))[0]["name"] == "acme/FooBundle"
    assert [scheduler.stop() for scheduler in schedulers] == [0, 0]
    assert [night.day for night in Night.select()] == [missed.date().isoformat()]
    assert [request.args.get("type") for request in world.packagist.requests].count("symfony-bundle") == 1
