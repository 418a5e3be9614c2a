"""Whether a bundle is still looked after. Several rules, and the score as a whole, go by this."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache

from ..composer.symfony import is_long_term, maintained, major_of
from .facts import Facts

YEAR = 365
CLOCK_SKEW = timedelta(days=1)
DORMANT_AFTER = 2 * YEAR


def standing(bundle: Facts) -> tuple[float, str | None]:
    """The share of its points that a bundle keeps, and the reason if that is less than all."""
    kept, why = _upkeep(bundle)
    if not (names := [each["cve"] or each["id"] for each in bundle.advisories if each["open"]]):
        return kept, why
    flaws = f"{names[0]} and {len(names) - 1} more are" if names[1:] else f"{names[0]} is"
    return 0.75 * kept, "; ".join(filter(None, (why, f"{flaws} open against {bundle.latest}")))


def _upkeep(bundle: Facts) -> tuple[float, str | None]:
    """Reduce the score of an abandoned or dormant bundle, whose stars and docs no longer show its worth."""
    if bundle.abandoned:
        return 0.4, "abandoned"
    day = last_commit_day(bundle)
    if day is None or not is_dormant(day, bundle.symfony, bundle.today):
        return 1, None
    return 0.4 + 0.6 * fading((bundle.today - day).days, DORMANT_AFTER, 4 * YEAR), "dormant"


def is_dormant(last_commit_at: date | None, symfony: Sequence[str], today: date) -> bool:
    """No commit for two years, and no stable release for a maintained Symfony."""
    day = last_commit_at.date() if isinstance(last_commit_at, datetime) else last_commit_at
    return day is not None and (today - day).days > DORMANT_AFTER and not support(symfony, today)


def last_commit_day(bundle: Facts) -> date | None:
    if day := past_day(bundle.last_commit_at, bundle.today):
        return day
    past = [day for day in bundle.activity if day <= bundle.today.isoformat()]
    return date.fromisoformat(max(past)) if past else None


def past_day(time: datetime | None, today: date) -> date | None:
    """The day of a time, or None for a time in the future, which comes from a wrong clock."""
    return None if time is None or time.date() > today + CLOCK_SKEW else time.date()


def support(minors: Sequence[str], today: date) -> float:
    """How well these minors cover the maintained ones, from 0 to 1."""
    current = maintained_minors(today)
    supported = [minor for minor in current if minor in minors]
    if not supported:
        return 0
    long_term = next(filter(is_long_term, reversed(current)), current[-1])
    recent = current.index(supported[-1]) >= current.index(long_term)
    newest_major = major_of(supported[-1]) == major_of(current[-1])
    return (4 + 3 * recent + 2 * newest_major + (long_term in supported)) / 10


@lru_cache(maxsize=8)
def maintained_minors(today: date) -> tuple[str, ...]:
    return tuple(maintained(today))


def fading(days: int, full_until: int, none_from: int) -> float:
    return min(1, max(0, (none_from - days) / (none_from - full_until)))
