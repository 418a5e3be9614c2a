"""A finished plan, and how it reads in a terminal and in a pull request."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ...composer.application import ROOT
from ..wording import Cells, counted, escaped, markdown_table
from .package_rows import VERDICTS, Row
from .php import PHP

HEADERS = ("Package", "Installed", "Verdict", "Move to", "Constraint", "Notes")
FAILING = ("blocked", "unknown", "refused")
# `--fail-on` accepts these too, although they are not verdicts.
WARNINGS = ("refused", "abandoned", "advisory")


@dataclass(frozen=True)
class Plan:
    """An upgrade plan: its `rows`, worst first, and the `composer_json` and `commands` that carry it out.

    There are `commands` only if nothing is blocked, unknown or refused. `left_out` names the blocked packages
    that `composer_json` lacks.
    """

    target: str
    php: str  # The version that the plan is for.
    rows: list[Row]  # The obstacles, and then the packages, worst first.
    # composer.json with the plan applied and blocked packages removed. None if only a lock file was given, or
    # if Symfony itself cannot move.
    composer_json: bytes | None
    changes: int
    commands: list[str]
    notes: list[str]
    components: frozenset[str]  # Symfony's own packages.
    left_out: list[str]
    obstacles: list[Row]  # The repositories and files that could not be read or relied on, outages first.

    @property
    def blocked_by(self) -> list[str]:
        """Everything that is blocked or unknown, including what stands behind another blocker."""
        return [row.package for row in self.rows if row.verdict in FAILING]

    @property
    def complete(self) -> bool:
        return not self.failures()

    def failures(self, fail_on: Collection[str] = FAILING, ignore: Collection[str] = ()) -> list[Row]:
        """The rows that match `fail_on`. An indirect blocker counts only while a direct requirement fails."""
        rows = [
            row
            for row in self.rows
            if not any(fnmatchcase(row.package.lower(), each.lower()) for each in ignore)
        ]
        any_direct = any(row.direct and row.verdict in FAILING for row in rows)

        def fails(row: Row) -> bool:
            marks = {
                row.verdict: row.verdict != "blocked" or row.direct or any_direct,
                "refused": row.refused,
                "abandoned": row.abandoned,
                "advisory": any(not advisory["fixed"] for advisory in row.advisories),
            }
            return any(map(marks.get, fail_on))

        return list(filter(fails, rows))

    @property
    def summary(self) -> str:
        """The headline. It starts with an obstacle if there is one, since all else may follow from that."""
        cause = "".join(f"{_capitalised(row.reason)}. " for row in self.obstacles[:1])
        state = "complete" if self.complete else "not complete"
        changes = counted(self.changes, "change")
        headline = f"{cause}The plan for Symfony {self.target} is {state}, with {changes} to composer.json."
        if not (packages := self.rows[len(self.obstacles) :]):
            return headline
        verdicts = Counter(row.verdict for row in packages)
        counts = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in VERDICTS if verdicts[verdict])
        if refused := sum(row.refused for row in packages):
            counts += f"; Composer refuses {refused} of them"
        return f"{headline} It lists {counted(len(packages), 'package')}: {counts}."

    def table(self) -> tuple[tuple[str, ...], list[Cells]]:
        """Symfony's own packages share a line where they share a verdict and have nothing to warn of."""
        groups: dict[tuple[str, ...], list[Row]] = {}
        for row in self.rows:
            plain = row.package in self.components and not row.has_warning
            groups.setdefault((row.verdict,) if plain else (row.verdict, row.package), []).append(row)
        return HEADERS, [self._together(rows) if rows[1:] else _cells(rows[0]) for rows in groups.values()]

    def markdown(self) -> str:
        headers, lines = self.table()
        parts = [f"## Upgrade to Symfony {self.target}", escaped(self.summary)]
        parts += [markdown_table(headers, lines)] if lines else []
        advisories = [
            f"- {escaped(row.package)}: {_advisory(advisory)}"
            for row in self.rows
            for advisory in row.advisories
        ]
        parts += ["### Advisories", "\n".join(advisories)] if advisories else []
        parts += ["### Commands", "\n".join(["```sh", *self.commands, "```"])] if self.commands else []
        return "\n\n".join([*parts, *map(escaped, self.notes)]) + "\n"

    def _together(self, rows: list[Row]) -> Cells:
        first = rows[0]
        installed = sorted(
            {".".join((row.installed or "").lstrip("v").split(".")[:2]) for row in rows} - {""}
        )
        constraints = sorted({row.constraint for row in rows if row.constraint})
        moves = first.verdict == "upgrade"
        cells = (
            ", ".join(installed),
            first.verdict,
            self.target if moves else None,
            ", ".join(constraints) or None,
        )
        return f"symfony/* ({len(rows)} packages)", *cells, "" if moves else f"for one, {first.reason}"


def _capitalised(text: str) -> str:
    return text if text.startswith(ROOT) else text[:1].upper() + text[1:]


def _cells(row: Row) -> Cells:
    notes = []
    if row.abandoned:
        notes.append(f"abandoned, use {row.replacement}" if row.replacement else "abandoned")
    if (
        row.verdict not in ("ready", "upgrade")
        or row.package == PHP
        or (row.verdict == "upgrade" and not row.version)
    ):
        notes.append(row.reason)
    else:
        notes += row.reason.split("; ")[1:]  # The first part only spells the verdict out.
    if row.alternatives:
        notes.append(f"suggested alternatives: {', '.join(row.alternatives)}")
    for fixed, word in ((False, "affected by"), (True, "fixes")):
        names = [each["cve"] or each["id"] for each in row.advisories if each["fixed"] == fixed]
        if not all(name in row.reason for name in names):
            notes.append(f"{word} {', '.join(names)}")
    package = f"{row.package} (dev)" if row.dev else row.package
    return package, row.installed, row.verdict, row.version, row.constraint, "; ".join(notes)


def _advisory(advisory: dict[str, str]) -> str:
    name = escaped(advisory["cve"] or advisory["id"])
    link = re.sub(r"[\s<>\\]", lambda match: f"%{ord(match[0]):02X}", advisory["link"] or "")
    facts = [escaped(advisory[key]) for key in ("title", "severity") if advisory[key]]
    state = "the plan fixes it" if advisory["fixed"] else "**still open**"
    return ", ".join([f"[{name}](<{link}>)" if link else name, *facts, state])
