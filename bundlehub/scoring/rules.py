"""The built-in rules, written just as a user would write one.

A reason is stored, so it names a date rather than an age that would go stale.
"""

import math
from datetime import timedelta

from .facts import Facts
from .registry import Mark, rule
from .standing import CLOCK_SKEW, YEAR, fading, last_commit_day, maintained_minors, past_day, support

FULL_MARKS = {"stars": 3000, "downloads": 500_000, "forks": 500}


@rule(weight=12, upkeep=True)
def commits(bundle: Facts) -> Mark:
    day = last_commit_day(bundle)
    if day is None:
        return (
            0,
            "the last commit is dated in the future" if bundle.last_commit_at else "no commit by a person",
        )
    share = fading((bundle.today - day).days, 90, 2 * YEAR)
    return _unless_finished(share, f"the last commit was on {day}", bundle)


@rule(weight=8, upkeep=True)
def activity(bundle: Facts) -> Mark:
    first, last = (bundle.today - timedelta(days=YEAR)).isoformat(), (bundle.today + CLOCK_SKEW).isoformat()
    counts = [count for day, count in bundle.activity.items() if first < day <= last and count > 0]
    if not counts:
        return 0, "no commit by a person in the last year"
    # Days are counted instead of commits, since people commit in very different sizes.
    share = 0.75 * _log_share(len(counts), 40) + 0.25 * _log_share(bundle.authors, 5)
    commits, authors = _count(sum(counts), "commit"), _count(bundle.authors, "author")
    return share, f"{commits} by {authors} on {_count(len(counts), 'day')} of the last year"


@rule(weight=10, upkeep=True)
def releases(bundle: Facts) -> Mark:
    if not bundle.last_release:
        return 0, "no stable release"
    day = past_day(bundle.last_release_at, bundle.today)
    if day is None:
        return 0, f"{bundle.last_release} has no date in the past"
    share = fading((bundle.today - day).days, 180, 3 * YEAR)
    return _unless_finished(share, f"{bundle.last_release} came out on {day}", bundle)


@rule(weight=24, upkeep=True)
def symfony(bundle: Facts) -> Mark:
    current = maintained_minors(bundle.today)
    stable = [minor for minor in current if minor in bundle.symfony]
    coming = [minor for minor in current if minor in bundle.branch_symfony and minor not in stable]
    share = (support(stable, bundle.today) + support(stable + coming, bundle.today)) / 2
    reasons = [f"stable releases declare Symfony {', '.join(stable)}"] if stable else []
    if coming:
        reasons.append(f"only the default branch declares Symfony {', '.join(coming)}")
    if missing := [minor for minor in current if minor not in stable + coming]:
        reasons.append(f"no declared support for Symfony {', '.join(missing)}")
    return share, "; ".join(reasons)


@rule(weight=14)
def stars(bundle: Facts) -> Mark:
    return _popularity(bundle, "stars")


@rule(weight=10)
def downloads(bundle: Facts) -> Mark:
    """Use on Packagist: downloads by applications, and other packages that depend on it."""
    share, reason = _popularity(bundle, "downloads")
    if bundle.dependents is None:
        return share, reason
    share = 0.75 * share + 0.25 * _log_share(bundle.dependents, 200)
    return share, f"{reason}; {_count(bundle.dependents, 'dependent package')}"


@rule(weight=2)
def forks(bundle: Facts) -> Mark:
    return _popularity(bundle, "forks")


@rule(weight=4)
def readme(bundle: Facts) -> Mark:
    size = bundle.readme_bytes
    if size <= 0:
        return 0, "no README"
    # A short README that leads to a manual has done its job.
    return min(1, size / (300 if bundle.docs else 1500)), f"a README of {_count(size, 'byte')}"


@rule(weight=2)
def docs(bundle: Facts) -> Mark:
    return _has(bundle.docs, "a documentation folder")


@rule(weight=4)
def tests(bundle: Facts) -> Mark:
    return _has(bundle.tests, "tests")


@rule(weight=3)
def ci(bundle: Facts) -> Mark:
    return _has(bundle.ci, "continuous integration")


@rule(weight=3)
def license(bundle: Facts) -> Mark:
    return _has(bool(bundle.license or bundle.license_file), "a licence")


@rule(weight=4)
def stable(bundle: Facts) -> Mark:
    if not bundle.latest_stable:
        return 0, "no stable release"
    reason = f"{_count(bundle.stable_releases, 'stable release')}, up to {bundle.latest_stable}"
    return 0.5 + 0.5 * _log_share(bundle.stable_releases, 10), reason


def _unless_finished(share: float, reason: str, bundle: Facts) -> Mark:
    """Give at least half marks to a quiet bundle that supports today's Symfony, since it may be finished."""
    if share < 0.5 and support(bundle.symfony, bundle.today) > 0.5:
        newest = [minor for minor in maintained_minors(bundle.today) if minor in bundle.symfony][-1]
        return 0.5, f"{reason}, but it supports Symfony {newest}"
    return share, reason


def _popularity(bundle: Facts, measure: str) -> Mark:
    if (count := getattr(bundle, measure)) is not None:
        reason = _count(count, measure[:-1]) + (" a month" if measure == "downloads" else "")
        return _log_share(count, FULL_MARKS[measure]), reason
    for other, full in FULL_MARKS.items():
        if (count := getattr(bundle, other)) is not None:
            return _log_share(count, full), f"{measure} unknown, so judged by its {other}"
    return 0, f"{measure} unknown"


def _has(present: bool, thing: str) -> Mark:
    return (1, f"has {thing}") if present else (0, f"lacks {thing}")


def _log_share(count: int, full: int) -> float:
    return math.log1p(min(max(count, 0), full)) / math.log1p(full)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
