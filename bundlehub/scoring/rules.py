"""A bundle's score from 0 to 100: facts in, itemised points out. docs/score.md explains the rules."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Any

from ..composer.symfony import is_long_term, maintained, major_of
from ..errors import SettingsError

YEAR = 365
CLOCK_SKEW = timedelta(days=1)
FULL_MARKS = {"stars": 3000, "forks": 500, "downloads": 500_000}


@dataclass(frozen=True, slots=True)
class Facts:
    stars: int | None  # None is unknown, as it is off GitHub.
    forks: int | None
    monthly_downloads: int | None
    abandoned: bool
    last_commit_at: datetime | None
    activity: Mapping[str, int]  # Commits by people on each ISO day.
    authors: int
    latest_stable: str | None
    last_release: str | None  # The most recently dated stable tag.
    last_release_at: datetime | None
    stable_releases: int
    symfony: Sequence[str]  # The minors that stable releases declare.
    branch_symfony: Sequence[str]  # The minors that the default branch declares.
    readme_bytes: int
    docs: bool
    tests: bool
    ci: bool
    license: bool


@dataclass(frozen=True, slots=True)
class Score:
    total: int
    details: list[dict[str, Any]]  # {"rule", "points", "reason"}; the points add up to the total.


Mark = tuple[float, str]  # The share of a rule's weight that is earned, and why.


def score(facts: Facts, today: date, weights: Mapping[str, float]) -> Score:
    check_weights(weights)
    weights = {**DEFAULT_WEIGHTS, **weights}
    scale = 100 / sum(weights.values())
    kept, why = _standing(facts, today)
    exact, reasons = {}, {}
    for rule, (_, judge) in _RULES.items():
        if not weights[rule]:
            continue
        share, reason = judge(facts, today)
        factor = 0 if facts.abandoned and rule in _UPKEEP else kept
        exact[rule] = weights[rule] * scale * share * factor
        reasons[rule] = (
            f"{reason} ({'reduced' if factor else 'no points'}: {why})" if share and why else reason
        )
    points = _rounded(exact)
    details = [{"rule": rule, "points": points[rule], "reason": reasons[rule]} for rule in points]
    return Score(sum(points.values()), details)


def check_weights(weights: Mapping[str, float]) -> None:
    for rule, weight in weights.items():
        if rule not in _RULES:
            raise SettingsError(f"weights: unknown rule {rule!r}; the rules are {', '.join(_RULES)}")
        if weight and not 1e-9 <= weight <= 1e9:
            raise SettingsError(f"weights.{rule}: write 0 or a positive number such as 10, not {weight}")
    if not any({**DEFAULT_WEIGHTS, **weights}.values()):
        raise SettingsError("weights: every rule has the weight 0; give at least one of them more")


def _standing(facts: Facts, today: date) -> tuple[float, str | None]:
    """Fame and polish outlast a bundle, so they count for less once it is given up, openly or not."""
    if facts.abandoned:
        return 0.4, "abandoned"
    idle = _idle_days(facts, today)
    if idle is None or idle <= 2 * YEAR or _support(facts.symfony, today):
        return 1, None
    return 0.4 + 0.6 * _fading(idle, 2 * YEAR, 4 * YEAR), "dormant"


def _commits(facts: Facts, today: date) -> Mark:
    idle = _idle_days(facts, today)
    if idle is None:
        return (
            0,
            "the last commit is dated in the future" if facts.last_commit_at else "no commit by a person",
        )
    return _unless_finished(_fading(idle, 90, 2 * YEAR), f"the last commit was {_ago(idle)}", facts, today)


def _releases(facts: Facts, today: date) -> Mark:
    if not facts.last_release:
        return 0, "no stable release"
    age = _age(facts.last_release_at, today)
    if age is None:
        return 0, f"{facts.last_release} has no date in the past"
    reason = f"{facts.last_release} came out {_ago(age)}"
    return _unless_finished(_fading(age, 180, 3 * YEAR), reason, facts, today)


def _unless_finished(share: float, reason: str, facts: Facts, today: date) -> Mark:
    """A bundle that works with today's Symfony may have nothing left to change."""
    if share < 0.5 and _support(facts.symfony, today) > 0.5:
        return 0.5, f"{reason}, but it supports current Symfony"
    return share, reason


def _activity(facts: Facts, today: date) -> Mark:
    first, last = (today - timedelta(days=YEAR)).isoformat(), (today + CLOCK_SKEW).isoformat()
    counts = [count for day, count in facts.activity.items() if first < day <= last and count > 0]
    if not counts:
        return 0, "no commit by a person in the last year"
    # Days count rather than commits, which differ by habit.
    share = 0.75 * _log_share(len(counts), 40) + 0.25 * _log_share(facts.authors, 5)
    commits, authors = _count(sum(counts), "commit"), _count(facts.authors, "author")
    return share, f"{commits} by {authors} on {_count(len(counts), 'day')} of the last year"


def _symfony(facts: Facts, today: date) -> Mark:
    current = _maintained(today)
    stable = [minor for minor in current if minor in facts.symfony]
    coming = [minor for minor in current if minor in facts.branch_symfony and minor not in stable]
    share = (_support(stable, today) + _support(stable + coming, today)) / 2
    reasons = [f"stable releases declare Symfony {', '.join(stable)}"] if stable else []
    if coming:
        reasons.append(f"only the default branch declares Symfony {', '.join(coming)}")
    if missing := [minor for minor in current if minor not in stable + coming]:
        reasons.append(f"no declared support for Symfony {', '.join(missing)}")
    return share, "; ".join(reasons)


def _support(minors: Sequence[str], today: date) -> float:
    """How well these minors cover the maintained ones, from 0 to 1."""
    current = _maintained(today)
    supported = [minor for minor in current if minor in minors]
    if not supported:
        return 0
    long_term = next(filter(is_long_term, reversed(current)), current[-1])
    recent = current.index(supported[-1]) >= current.index(long_term)
    newest_major = major_of(supported[-1]) == major_of(current[-1])
    return (4 + 3 * recent + 2 * newest_major + (long_term in supported)) / 10


def _popularity(rule: str) -> Callable[[Facts, date], Mark]:
    def judge(facts: Facts, today: date) -> Mark:
        counts = {"stars": facts.stars, "downloads": facts.monthly_downloads, "forks": facts.forks}
        if (count := counts[rule]) is not None:
            reason = _count(count, rule[:-1]) + (" a month" if rule == "downloads" else "")
            return _log_share(count, FULL_MARKS[rule]), reason
        for other, count in counts.items():
            if count is not None:
                return _log_share(count, FULL_MARKS[other]), f"{rule} unknown, so judged by its {other}"
        return 0, f"{rule} unknown"

    return judge


def _readme(facts: Facts, today: date) -> Mark:
    size = facts.readme_bytes
    if size <= 0:
        return 0, "no README"
    # A short README that leads to a manual has done its job.
    return min(1, size / (300 if facts.docs else 1500)), f"a README of {_count(size, 'byte')}"


def _stable(facts: Facts, today: date) -> Mark:
    if not facts.latest_stable:
        return 0, "no stable release"
    reason = f"{_count(facts.stable_releases, 'stable release')}, up to {facts.latest_stable}"
    return 0.5 + 0.5 * _log_share(facts.stable_releases, 10), reason


def _has(field: str, thing: str) -> Callable[[Facts, date], Mark]:
    return lambda facts, today: (1, f"has {thing}") if getattr(facts, field) else (0, f"lacks {thing}")


def _idle_days(facts: Facts, today: date) -> int | None:
    age = _age(facts.last_commit_at, today)
    if age is None and (past := [day for day in facts.activity if day <= today.isoformat()]):
        return (today - date.fromisoformat(max(past))).days
    return age


def _age(time: datetime | None, today: date) -> int | None:
    """In days. A date in the future is a wrong clock, and tells nothing."""
    if time is None or time.date() > today + CLOCK_SKEW:
        return None
    return max(0, (today - time.date()).days)


@lru_cache(maxsize=8)
def _maintained(today: date) -> tuple[str, ...]:
    return tuple(maintained(today))


def _fading(days: int, full_until: int, none_from: int) -> float:
    return min(1, max(0, (none_from - days) / (none_from - full_until)))


def _log_share(count: int, full: int) -> float:
    return math.log1p(min(max(count, 0), full)) / math.log1p(full)


def _rounded(exact: dict[str, float]) -> dict[str, int]:
    """Whole points that add up to the rounded total: the largest remainders round up."""
    points = {rule: int(value) for rule, value in exact.items()}
    spare = round(sum(exact.values())) - sum(points.values())
    for rule in sorted(exact, key=lambda rule: points[rule] - exact[rule])[:spare]:
        points[rule] += 1
    return points


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _ago(days: int) -> str:
    if days >= 2 * YEAR:
        return f"{days // YEAR} years ago"
    if days > 100:
        return f"{days * 12 // YEAR} months ago"
    return f"{_count(days, 'day')} ago" if days else "today"


_RULES: dict[str, tuple[float, Callable[[Facts, date], Mark]]] = {
    "commits": (12, _commits),
    "activity": (8, _activity),
    "releases": (10, _releases),
    "symfony": (24, _symfony),
    "stars": (14, _popularity("stars")),
    "downloads": (10, _popularity("downloads")),
    "forks": (2, _popularity("forks")),
    "readme": (4, _readme),
    "docs": (2, _has("docs", "a documentation folder")),
    "tests": (4, _has("tests", "tests")),
    "ci": (3, _has("ci", "continuous integration")),
    "license": (3, _has("license", "a licence")),
    "stable": (4, _stable),
}
_UPKEEP = ("commits", "activity", "releases", "symfony")
DEFAULT_WEIGHTS = {rule: weight for rule, (weight, _) in _RULES.items()}
