"""Symfony's release calendar, and which of its minor versions a package can be installed with."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, lru_cache
from typing import Any

from ..errors import BadInput, LimitExceeded
from .components import DISCONTINUED, IN_EVERY_APPLICATION, MAJORS, MONOLITH, STANDALONE_SINCE, component
from .constraints import NOTHING, parse_constraint
from .versions import END, Key

MAX_LINKS = 300

_SERIES_2 = ("2011-07-28", "2012-09-06", "2013-03-01", "2013-06-03", "2013-12-03", "2014-05-31", "2014-11-28")
_MINOR = re.compile(r"v?(\d{1,2})(?:\.(\d|[x*])(?:\.(?:\d{1,3}|[x*]))?)?", re.ASCII | re.IGNORECASE)
_UNREADABLE = "unreadable"
_EXTENDED = {"5.4": date(2029, 2, 28)}  # Its Kernel::END_OF_LIFE.


def _release_date(major: int, minor: int) -> date:
    """Symfony releases at the end of May and of November, and x.4 comes out with the next major."""
    if major == 2 and minor < len(_SERIES_2):
        return date.fromisoformat(_SERIES_2[minor])
    half_years = minor - 8 if major == 2 else (major - 3) * 4 + minor
    return date(2015 + (half_years + 1) // 2, 5 if half_years % 2 else 11, 30)


_NUMBERS = [(major, minor) for major in range(2, MAJORS) for minor in range(9 if major == 2 else 5)]
RELEASE_DATES = {f"{major}.{minor}": _release_date(major, minor) for major, minor in _NUMBERS}

# A set of minors is stored as an integer, with one bit for each minor.
_BITS = {minor: 1 << place for place, minor in enumerate(RELEASE_DATES)}
_FIRST_RELEASES = [(*numbers, 0, 0, END) for numbers in _NUMBERS]
_EVERY_MINOR = sum(_BITS.values())


def released(today: date) -> list[str]:
    """Oldest first, as every list of minors is."""
    return [minor for minor, day in RELEASE_DATES.items() if day <= today]


def maintained(today: date) -> list[str]:
    """The minors that still get fixes, if only for security."""
    return [minor for minor in released(today) if today <= _end_of_life(minor)]


def _end_of_life(minor: str) -> date:
    """Support ends after eight months, or after four years for a long-term minor."""
    usual = RELEASE_DATES[minor] + timedelta(days=1461 if is_long_term(minor) else 246)
    return _EXTENDED.get(minor, usual)


def is_long_term(minor: str) -> bool:
    return minor in ("2.3", "2.7", "2.8") if minor.startswith("2.") else minor.endswith(".4")


def latest_long_term(today: date) -> str:
    return next(filter(is_long_term, reversed(released(today))))


def major_of(minor: str) -> int:
    return int(minor.partition(".")[0])


def parse_minor(text: str) -> str:
    """The minor that a person means by `7.4`, `v7.4.2`, `7.4.*` or `8`."""
    match = _MINOR.fullmatch(text.strip().lstrip("^~"))
    minor = f"{int(match[1])}.{match[2] if (match[2] or '').isdigit() else 0}" if match else None
    if minor is None or minor not in RELEASE_DATES:
        raise BadInput(
            f"{text[:40]!r} is no Symfony version; write one such as 7.4 (a major runs from x.0 to x.4)"
        )
    return minor


@dataclass(frozen=True)
class Requirements:
    """What a manifest says of Symfony's components, as sorted (component, constraint) pairs."""

    require: tuple[tuple[str, str], ...] = ()
    conflict: tuple[tuple[str, str], ...] = ()

    @classmethod
    def from_links(cls, require: Mapping[str, str], conflict: Mapping[str, str]) -> Requirements:
        """Pick out what bears on Symfony's version from a manifest's `require` and `conflict`."""
        required = _components(require)
        # A conflict with a component that need not be installed rules out no version of Symfony.
        conflicts = {
            name: constraint
            for name, constraint in _components(conflict).items()
            if name in required or name in IN_EVERY_APPLICATION or MONOLITH in required
        }
        return cls(tuple(sorted(required.items())), tuple(sorted(conflicts.items())))

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Requirements:
        require, conflict = (
            tuple(sorted((name, text) for text, names in stored.get(part, {}).items() for name in names))
            for part in ("require", "conflict")
        )
        return cls(require, conflict)

    def to_json(self) -> dict[str, Any]:
        """Components are grouped by constraint, since most of a manifest's share one."""
        stored: dict[str, Any] = {}
        for part, pairs in (("require", self.require), ("conflict", self.conflict)):
            for name, constraint in pairs:
                stored.setdefault(part, {}).setdefault(constraint, []).append(name)
        return stored

    @property
    def readable(self) -> bool:
        """Composer installs no version that has a constraint which it cannot read."""
        return all(constraint != _UNREADABLE for _, constraint in self.require + self.conflict)

    def allows(self, minor: str) -> bool:
        """Whether Composer would accept these constraints beside some stable release of that minor."""
        return bool(self._verdicts[0] & _BITS.get(minor, 0))

    def minors(self, today: date) -> list[str]:
        """The released minors that it allows."""
        return [minor for minor in _listed(self._verdicts[0]) if RELEASE_DATES[minor] <= today]

    def declares(self, minor: str, written: date) -> bool:
        """Whether it allows that minor, and its author can have meant to."""
        return bool(self._declared(written) & _BITS.get(minor, 0))

    def declared(self, written: date) -> list[str]:
        """Every minor that it declares, released or not, so the list does not change with time."""
        return list(_listed(self._declared(written)))

    def _declared(self, written: date) -> int:
        allowed, named, constrained = self._verdicts
        return allowed & (named | _known_on(written)) & constrained

    @cached_property
    def _verdicts(self) -> tuple[int, int, int]:
        """Three sets of minors: the allowed, those that a constraint names, and the constrained."""
        require, conflict = dict(self.require), dict(self.conflict)
        allowed = mixed = _EVERY_MINOR
        named = constrained = 0
        for name in require.keys() | conflict.keys():
            allows, names, constrains = _judge(require.get(name, "*"), conflict.get(name))
            if name in DISCONTINUED:
                allows, names, constrains = _outlasting(*DISCONTINUED[name], allows, names, constrains)
            before_it = _BITS[STANDALONE_SINCE[name]] - 1 if allows and name in STANDALONE_SINCE else 0
            allowed &= allows
            mixed &= allows | before_it
            named |= names
            constrained |= constrains
        # Where no one minor suits all, the author meant a mix, such as Symfony 4.4 with symfony/string 5.
        return allowed or mixed, named, constrained


def _components(links: Mapping[str, str]) -> dict[str, str]:
    packages = [package for package in links if package.lower().startswith("symfony/")]
    if len(packages) > MAX_LINKS:
        raise LimitExceeded(f"composer.json names more than {MAX_LINKS} symfony/* packages in one list")
    return {
        name: _UNREADABLE if parse_constraint(links[package]) is None else links[package]
        for package in packages
        if (name := component(package, links[package]))
    }


@lru_cache(maxsize=4096)
def _judge(require: str, conflict: str | None) -> tuple[int, int, int]:
    wanted, unwanted = parse_constraint(require), NOTHING if conflict is None else parse_constraint(conflict)
    if wanted is None or unwanted is None:
        return 0, 0, _EVERY_MINOR
    # An alternative with no upper bound names only the major that it starts in.
    named = ((first, (first[0] + 1,) if end > (MAJORS,) else end) for first, end in wanted.stable_ranges())
    constrains = any(first < (MAJORS,) for first, _ in (~wanted).stable_ranges())
    return _touched((wanted & ~unwanted).stable_ranges()), _touched(named), _EVERY_MINOR if constrains else 0


def _outlasting(
    last: str, reach: str | None, allows: int, names: int, constrains: int
) -> tuple[int, int, int]:
    """Adjust a discontinued component's sets, since it does not constrain the minors after its last."""
    life = _up_to(last)
    if reach is None:
        later = _EVERY_MINOR if allows & life else 0
    else:
        later = _up_to(reach) if allows & _BITS[last] else 0
    return allows & life | later & ~life, names & life, constrains & life


def _up_to(minor: str) -> int:
    return (_BITS[minor] << 1) - 1


def _touched(ranges: Iterable[tuple[Key, Key]]) -> int:
    """The minors that have a release in one of these ranges."""
    minors = 0
    for first, end in ranges:
        minors |= max((1 << bisect_left(_FIRST_RELEASES, end)) - (1 << bisect_left(_NUMBERS, first[:2])), 0)
    return minors


@lru_cache(maxsize=4096)
def _known_on(day: date) -> int:
    """Every minor of the majors that had come out by that day."""
    newest = max(map(major_of, released(day)), default=2)
    return _up_to(f"{newest}.{8 if newest == 2 else 4}")


@lru_cache(maxsize=1024)
def _listed(minors: int) -> tuple[str, ...]:
    return tuple(minor for minor, bit in _BITS.items() if minors & bit)
