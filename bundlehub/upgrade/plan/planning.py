"""From an application and a goal to a plan."""

from collections.abc import Iterator
from dataclasses import replace

from ...composer.application import PHP_NAMES, Application
from ...composer.links import is_platform
from ...composer.manifest import one_line
from .changes import Changes
from .choice import Choice, choose
from .goal import Goal, Lookup
from .package_rows import VERDICTS, Row, rows_of
from .php import PHP
from .pool import Pool
from .report import Plan

_IN_EVERY_PHP = {f"ext-{name}" for name in ("date", "hash", "json", "pcre", "reflection", "spl")}


def make_plan(application: Application, composer_json: bytes | None, goal: Goal, lookup: Lookup) -> Plan:
    pool = Pool(application, goal, lookup)
    choice = choose(pool)
    rows = rows_of(choice)
    removed = [
        row.package for row in rows if row.verdict == "blocked" and row.package in application.requirements
    ]
    changes = Changes.of(choice, removed)
    constraints = {PHP if name in PHP_NAMES else name: text for name, text in changes.constraints.items()}
    rows = [
        replace(row, constraint=constraints.get(row.package), reason=one_line(row.reason, 2000) or "")
        for row in rows
    ]
    rows.sort(key=lambda row: (VERDICTS.index(row.verdict), row.package != PHP, not row.refused))
    # If a Symfony component itself had to be dropped, there is no file or command worth offering.
    is_hopeless = any(name in pool.held for name in application.requirements if name not in choice.present)
    notes = list(_notes(choice, rows))
    if is_hopeless:
        composer_json = None
        notes.append("A part of Symfony itself cannot move, so there is nothing to write or to run.")
    elif removed:
        notes.append(f"The plan leaves out what is blocked: {', '.join(removed)}.")
    return Plan(
        target=goal.target,
        php=choice.php.version,
        rows=[row for row in rows if goal.dev or not row.dev or row.refused],
        composer_json=composer_json and changes.applied(composer_json),
        changes=len(changes),
        commands=[] if is_hopeless else changes.commands(choice),
        notes=notes,
        components=frozenset(pool.held),
    )


def _notes(choice: Choice, rows: list[Row]) -> Iterator[str]:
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
    if any(row.refused for row in rows):
        yield (
            "No release that fits avoids what Composer refuses from 2.9 on. To accept the risk, ignore it"
            " under config.audit or config.policy in composer.json."
        )


def _new_extensions(choice: Choice) -> list[str]:
    application, planned = choice.formula.application, choice.releases.values()
    known = {name for release in application.locked.values() for name in release.links.require}
    known |= {name for release in (application.root, *planned) for name in release.links.provide}
    needed = {name for release in planned for name in release.links.require if is_platform(name)}
    return sorted(name for name in needed - known - _IN_EVERY_PHP if name.startswith("ext-"))
