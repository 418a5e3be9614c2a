"""What the site remembers of its visitors, for all its processes: rate limits and the outcomes of forms."""

import uuid
from collections.abc import Callable
from datetime import datetime

from ..clock import now
from .database import engine, transaction
from .leases import Lease
from .rows import tuples

Uses = dict[str, datetime]  # What an allowance was used for, and until when that counts.
LONGEST_TEXT = 600  # It is stored in a key, and PostgreSQL limits those to about 2,700 bytes.


def spent_until(allowance: str, limit: int, counted: Callable[[Uses], Uses] = dict) -> datetime | None:
    """When the allowance has room again, or None if it has some now. `counted` picks the uses that count."""
    prefix = f"{allowance}#"
    leases = Lease.select(Lease.name, Lease.until).where(Lease.name.startswith(prefix), Lease.until > now())
    ends = sorted(counted({name.removeprefix(prefix): until for name, until in tuples(leases)}).values())
    return ends[-limit] if len(ends) >= limit else None


def spend(
    allowance: str, limit: int, seconds: float, use: str = "", counted: Callable[[Uses], Uses] = dict
) -> datetime | None:
    """Take one of `limit` turns for so many seconds, or else return when the next is free.

    The same `use` again takes no further turn.
    """
    with transaction():
        engine().lock(allowance)
        if (until := spent_until(allowance, limit, counted)) is None:
            Lease.renew(f"{allowance}#{use or uuid.uuid4().hex}", seconds)
        return until


def give_back(allowance: str, use: str) -> None:
    Lease.release(f"{allowance}#{use}")


def remember(key: str, text: str, seconds: float) -> None:
    Lease.renew(f"{key}#{text[:LONGEST_TEXT]}", seconds)


def recall(key: str) -> str | None:
    name = Lease.select(Lease.name).where(Lease.name.startswith(f"{key}#"), Lease.until > now()).scalar()
    return None if name is None else str(name).partition("#")[2]
