"""PHP as one more package, whose releases are the versions at which some requirement starts."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...composer.application import PHP_NAMES
from ...composer.constraints import NOTHING, Constraint, parse_constraint
from ...composer.releases import Release
from ...composer.versions import Key, sort_key
from .goal import Goal
from .pool import Pool

PHP = "php"

_BEFORE_8 = [(5, 3), (5, 4), (5, 5), (5, 6), (7, 0), (7, 1), (7, 2), (7, 3), (7, 4)]


@dataclass(frozen=True)
class Php:
    current: Release  # The pinned one, or else the lowest that the application runs on today.
    candidates: list[Release]  # Lowest first.


def php_of(pool: Pool) -> Php:
    application, goal = pool.application, pool.goal
    in_use = _constraints(application.locked.values(), goal)
    own = [each.constraint for each in application.php.values()]
    coming = _constraints((release for releases in pool.releases.values() for release in releases), goal)

    # A new minor comes out late in each November.
    newest = goal.today.year - 2020 - (goal.today.month < 12)
    minors = [*_BEFORE_8, *((8, minor) for minor in range(newest + 1))]
    points: set[Key] = {(*minor, 0) for minor in minors}
    starts = (first for each in (*own, *in_use, *coming) for first, _ in each.stable_ranges())
    points |= {first for first in starts if first[:2] in (*minors, goal.php) and first[2] < 100}
    known = [_release(point) for point in sorted(points)]

    if pinned := application.platform.get(PHP):
        current = _release((*sort_key(pinned), 0, 0)[:3])
    else:
        fitting = (
            each for wanted in ([*own, *in_use], own) for each in known if all(map(each.satisfies, wanted))
        )
        current = next(fitting, known[0])
    if not goal.php:
        return Php(current, [current, *(each for each in known if each.key > current.key)])
    first = current if current.key[: len(goal.php)] == goal.php else _release((*goal.php, 0)[:3])
    return Php(
        current, [first, *(each for each in known if each.key[:2] == goal.php and each.key > first.key)]
    )


def _constraints(releases: Iterable[Release], goal: Goal) -> list[Constraint]:
    constraints = []
    for text in filter(None, {release.links.require.get(name) for release in releases for name in PHP_NAMES}):
        goal.deadline.check()
        constraints.append(parse_constraint(text) or NOTHING)
    return constraints


def _release(numbers: tuple[int, ...]) -> Release:
    version = ".".join(str(max(number, 0)) for number in numbers)
    return Release(PHP, version, f"{version}.0", {})
