"""From an application and a goal to a plan."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Protocol

from ...composer.application import PHP_NAMES, ROOT, Application
from ...composer.links import is_platform
from ...composer.manifest import one_line
from .changes import Changes
from .choice import Choice, choose
from .goal import Goal, PackageInfo
from .package_rows import VERDICTS, Row, obstacle, rows_of
from .php import PHP
from .pool import Pool
from .present import explain_lock
from .report import FAILING, Plan

_IN_EVERY_PHP = {f"ext-{name}" for name in ("date", "hash", "json", "pcre", "reflection", "spl")}


class Sources(Protocol):
    """Where a plan learns of packages. `obstacles` and `notes` are asked after the last `lookup`."""

    def lookup(self, wanted: Mapping[str, bool], /) -> Mapping[str, PackageInfo]:
        """`wanted` says of each package whether its branches are wanted."""

    def merged_files(self) -> list[str]:
        """The patterns in `extra.merge-plugin` that may add to what composer.json asks for."""

    def obstacles(self, *, needs_details: bool) -> Iterable[Row]:
        """The repositories that could not be read. With `needs_details`, an advisory's CVE may matter."""

    def notes(self) -> Iterable[str]: ...

    def alternatives(self, package: str, symfony: str, /) -> list[str]:
        """The names of maintained bundles that seem to do the same job."""


def make_plan(application: Application, composer_json: bytes | None, goal: Goal, sources: Sources) -> Plan:
    return plan_of(choose(Pool(application, goal, sources.lookup)), composer_json, sources)


def plan_of(choice: Choice, composer_json: bytes | None, sources: Sources) -> Plan:
    pool = choice.formula.pool
    application, goal = pool.application, pool.goal
    present = explain_lock(application, sources.merged_files(), goal.deadline)
    rows = rows_of(choice, present.doubts)
    removed = [row.package for row in rows if row.verdict == "blocked" and row.direct and row.package != PHP]
    changes = Changes.of(choice, removed)
    constraints = {PHP if name in PHP_NAMES else name: text for name, text in changes.constraints.items()}
    rows = [
        replace(row, constraint=constraints.get(row.package), reason=one_line(row.reason, 2000) or "")
        for row in rows
    ]
    rows = [
        replace(row, alternatives=sources.alternatives(row.package, goal.target))
        if goal.suggestions and row.verdict == "blocked" and row.package != PHP
        else row
        for row in rows
    ]
    rows.sort(key=lambda row: (VERDICTS.index(row.verdict), row.package != PHP, not row.refused))
    obstacles = [
        *sources.obstacles(needs_details=any(row.refused for row in rows)),
        *([obstacle(ROOT, present.obstacle)] if present.obstacle else []),
    ]
    is_ready = not (obstacles or any(row.verdict in FAILING or row.refused for row in rows))

    notes = [*filter(None, [present.note]), *_notes(choice)]
    if any(row.refused for row in rows) and not obstacles:
        notes.append(
            "No release that fits avoids what Composer refuses from 2.9 on. To accept the risk, ignore it"
            " under config.audit or config.policy in composer.json."
        )
    # If a Symfony component itself had to be dropped, there is no file worth offering.
    stuck = [name for name in application.requirements if name in pool.held and name not in choice.present]
    if stuck:
        composer_json = None
        if set(stuck) & set(removed):
            notes.append("A part of Symfony itself cannot move, so there is nothing to write or to run.")
        else:
            notes.append("The releases of Symfony are not all known, so there is nothing to write or to run.")
    elif removed:
        notes.append(f"There are no commands, since they would remove what is blocked: {', '.join(removed)}.")
    comment = f"This file leaves out what blocks Symfony {goal.target}: {', '.join(removed)}."
    return Plan(
        target=goal.target,
        php=choice.php.version,
        # Composer resolves development packages even with its own --no-dev, so a doubt about one counts.
        rows=[
            *obstacles,
            *(row for row in rows if goal.dev or not row.dev or row.refused or row.verdict == "unknown"),
        ],
        composer_json=composer_json and changes.applied(composer_json, comment if removed else None),
        changes=len(changes),
        commands=changes.commands(choice) if is_ready else [],
        notes=[*notes, *sources.notes()],
        components=frozenset(pool.held),
        left_out=removed,
        obstacles=obstacles,
    )


def _notes(choice: Choice) -> Iterator[str]:
    pool, application = choice.formula.pool, choice.formula.application
    if application.inferred:
        yield (
            "There is no composer.json, so the direct requirements and their constraints were inferred"
            " from the lock file."
        )
    if not pool.held:
        yield "The application has no part of Symfony, so the target changes nothing."
    if not (pool.goal.php or application.platform.get(PHP)):
        yield f"The plan is for PHP {choice.php.version}, the lowest that will do. Name yours if it is newer."
    if extensions := _new_extensions(choice):
        yield f"The new releases need PHP extensions that no locked one does: {', '.join(extensions)}."


def _new_extensions(choice: Choice) -> list[str]:
    application, planned = choice.formula.application, choice.releases.values()
    known = {name for release in application.locked.values() for name in release.links.require}
    known |= {name for release in (application.root, *planned) for name in release.links.provide}
    needed = {name for release in planned for name in release.links.require if is_platform(name)}
    return sorted(name for name in needed - known - _IN_EVERY_PHP if name.startswith("ext-"))
