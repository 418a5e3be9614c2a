"""The present moment, always in UTC.

A stamp is a moment in whole microseconds since 1970, which every database stores and orders exactly.
"""

import time
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
NEVER = -1

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STEP = timedelta(microseconds=1)


def now() -> datetime:
    return datetime.now(UTC)


def in_seconds(seconds: float) -> datetime:
    return now() + timedelta(seconds=seconds)


def iso(moment: datetime | None) -> str | None:
    return None if moment is None else moment.isoformat(timespec="seconds")


def stamp_now() -> int:
    return time.time_ns() // 1000


def to_stamp(moment: datetime) -> int:
    return (moment - _EPOCH) // _STEP


def to_moment(stamp: int) -> datetime:
    return _EPOCH + stamp * _STEP
