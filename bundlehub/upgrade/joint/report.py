"""A finished plan for many applications, and how it reads as tables, JSON and Markdown."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple

from ..plan.report import FAILING, Plan
from ..wording import Cells, counted, escaped, markdown_table

# How many applications are named before the rest are only counted.
NAMES_IN_A_TITLE, NAMES_IN_A_CELL = 12, 3


@dataclass(frozen=True)
class PlannedApplication:
    """One application. It can move today if it is `complete`, and otherwise after its `wave`.

    `wave` is None if our own releases are not enough. `blocked_by` names the requirements that are blocked,
    and all that is unknown or refused. Behind those stand our own packages in `releases`, and the `blockers`
    that no release of ours gets round. `plan` is the application's own, without suggestions or a new
    composer.json. It is None if there is an `error`.
    """

    name: str
    complete: bool
    blocked_by: list[str]
    wave: int | None
    releases: list[str]
    blockers: list[str]
    error: str | None
    plan: Plan | None

    @property
    def state(self) -> str:
        if self.complete or self.wave:
            return "today" if self.complete else f"after wave {self.wave}"
        rows = self.plan.failures(["unknown"]) if self.plan else []
        return "unknown" if rows or self.error else "blocked"


@dataclass(frozen=True)
class OwnRelease:
    """One of our own packages that needs a release, `after` those of earlier waves that it requires.

    `circle` names all the packages that require each other and are released as one, or is empty. `blockers`
    are other people's, among what it requires. `why_ours` is the fact that makes it our own.
    """

    package: str
    wave: int
    after: list[str]
    needed_by: list[str]
    circle: list[str]
    blockers: list[str]
    reason: str
    why_ours: str


@dataclass(frozen=True)
class Blocker:
    """Something that `holds_up` applications whatever we release. Its `verdict` is `blocked` or `unknown`."""

    package: str
    verdict: str
    holds_up: list[str]
    reason: str
    abandoned: bool
    replacement: str | None
    alternatives: list[str]

    @property
    def advice(self) -> str:
        parts = ["abandoned"] if self.abandoned else []
        parts += [f"use {self.replacement}"] if self.replacement else []
        parts += [f"suggested alternatives: {', '.join(self.alternatives)}"] if self.alternatives else []
        return "; ".join(parts)


class Wave(NamedTuple):
    number: int
    releases: list[OwnRelease]
    frees: list[str]


class Table(NamedTuple):
    title: str
    headers: tuple[str, ...]
    lines: list[Cells]


@dataclass(frozen=True)
class JointPlan:
    """One plan for many `applications`: our own `releases` by wave, and the `blockers`, worst first."""

    target: str
    applications: list[PlannedApplication]
    releases: list[OwnRelease]
    blockers: list[Blocker]
    notes: list[str]

    @property
    def complete(self) -> bool:
        return not self.failures()

    def failures(self, fail_on: Collection[str] = FAILING, ignore: Collection[str] = ()) -> list[str]:
        """The applications whose own plans have `failures`, or that could not be planned."""
        return [
            each.name for each in self.applications if not each.plan or each.plan.failures(fail_on, ignore)
        ]

    @property
    def waves(self) -> list[Wave]:
        return [
            Wave(
                number,
                [each for each in self.releases if each.wave == number],
                [each.name for each in self.applications if each.wave == number],
            )
            for number in sorted({each.wave for each in self.releases})
        ]

    @property
    def summary(self) -> str:
        states = [each.state for each in self.applications]
        today, freed = states.count("today"), sum(bool(each.wave) for each in self.applications)
        parts = [f"{today} of {counted(len(states), 'application')} can move to Symfony {self.target} today."]
        if self.releases:
            parts.append(
                f"Releasing {len(self.releases)} of our own packages, in {counted(len(self.waves), 'wave')},"
                f" frees {freed or 'no'} more."
            )
        if blocked := states.count("blocked"):
            parts.append(f"Other people's packages hold up {blocked}.")
        if unknown := states.count("unknown"):
            parts.append(f"The answer is unknown for {unknown}.")
        return " ".join(parts)

    def to_json(self) -> dict[str, Any]:
        keys = [each.name for each in fields(PlannedApplication) if each.name != "plan"]
        return {
            "applications": [{key: getattr(each, key) for key in keys} for each in self.applications],
            "releases": list(map(asdict, self.releases)),
            "blockers": list(map(asdict, self.blockers)),
        }

    def tables(self) -> Iterator[Table]:
        lines: list[Cells] = [
            (each.name, each.state, each.error or ", ".join(each.blocked_by) or None)
            for each in self.applications
        ]
        yield Table("Applications", ("Application", "Can move", "Blocked by"), lines)
        for wave in self.waves:
            frees = (
                f"frees {_some(wave.frees, NAMES_IN_A_TITLE)}" if wave.frees else "frees no application yet"
            )
            yield Table(
                f"Wave {wave.number} {frees}",
                ("Release", "After", "Needed by", "Notes"),
                list(map(_release_cells, wave.releases)),
            )
        for verdict, title in (("blocked", "Other people's blockers"), ("unknown", "What is unknown")):
            lines = [
                (each.package, _some(each.holds_up), "; ".join(filter(None, (each.advice, each.reason))))
                for each in self.blockers
                if each.verdict == verdict
            ]
            if lines:
                yield Table(title, ("Package", "Holds up", "Notes"), lines)

    def markdown(self) -> str:
        parts = [f"## Upgrade to Symfony {self.target}", escaped(self.summary)]
        for title, headers, lines in self.tables():
            parts += [f"### {escaped(title)}", markdown_table(headers, lines)]
        return "\n\n".join([*parts, *map(escaped, self.notes)]) + "\n"


def _release_cells(release: OwnRelease) -> Cells:
    partners = [name for name in release.circle if name != release.package]
    notes = [f"in a circle, so release it as one with {', '.join(partners)}"] if partners else []
    notes += [f"it also waits for {', '.join(release.blockers)}"] if release.blockers else []
    after = ", ".join(release.after) or None
    return release.package, after, _some(release.needed_by), "; ".join([*notes, release.reason])


def _some(names: list[str], most: int = NAMES_IN_A_CELL) -> str:
    more = f" and {len(names) - most} more" if names[most:] else ""
    return ", ".join(names[:most]) + more
