"""The new releases that one application needs before it can move.

We suppose that each package in question makes one more release, with wider constraints. The solver then says
which of those the application cannot do without, however deep behind a blocker they stand.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from ...composer.application import reachable
from ...composer.constraints import NOTHING, parse_constraint
from ...composer.releases import Release
from ..plan.choice import Choice, installing
from ..plan.formula import Formula
from ..plan.package_rows import Row
from ..plan.php import PHP
from ..plan.pool import Pool
from ..plan.report import Plan
from ..plan.solver import Solver

MAX_OPTIONS = 64  # Each choice between two releases doubles an application's options.


@dataclass(frozen=True)
class Needs:
    # Each option is a set of our own packages whose releases would do, and none of which could be left out.
    options: list[frozenset[str]] = field(default_factory=lambda: [frozenset()])
    others: list[Row] = field(default_factory=list)  # What no release of ours would get round.
    ours: dict[str, str] = field(default_factory=dict)  # Why each package in an option is our own.
    # What the latest release of each of those requires, and likewise for every package beneath them.
    requires: dict[str, list[str]] = field(default_factory=dict)


def needs_of(choice: Choice, plan: Plan, why_ours: Callable[[Release], str | None]) -> Needs:
    """This adds to the choice's pool, so the choice is of no use afterwards."""
    pool, failures = choice.formula.pool, {row.package: row for row in plan.failures()}
    if not failures:
        return Needs()
    if stuck := _stuck_in_symfony(choice, failures):
        return Needs(others=[*plan.obstacles, *stuck])

    # A package whose releases are not all known may already have the one that is needed.
    unknown = {name: row for name, row in failures.items() if row.verdict == "unknown"}
    latest = {name: release for name, release in pool.latest.items() if name not in pool.held}
    known = (name for name in latest if name not in unknown and not pool.packages[name].doubt)
    ours = {name: why for name in known if (why := why_ours(latest[name]))}
    supposed = {name: _widened(latest[name], pool) for name in latest if name in ours or name in failures}
    pool.suppose(supposed.values())
    formula = Formula(pool, choice.formula.circles)
    literals = {name: formula.chosen[each] for name, each in supposed.items() if each in formula.chosen}
    own = {name: literal for name, literal in literals.items() if name in ours}
    with installing(formula) as solver:
        others = _fewest_others(formula, solver, {name: literals[name] for name in literals.keys() - own})
        options = list(islice(_options(solver, own), MAX_OPTIONS))

    needed = sorted(frozenset[str]().union(*options))
    rows = {name: failures.get(name) or _unlisted(name, pool) for name in others} | unknown
    return Needs(
        options,
        list((rows if rows or needed else failures).values()),
        {name: ours[name] for name in needed},
        {name: list(pool.latest[name].links.require) for name in reachable(needed, pool.latest)},
    )


def _stuck_in_symfony(choice: Choice, failures: Mapping[str, Row]) -> list[Row]:
    """The rows that say why no part of Symfony can move. Every bundle then fails for that reason alone."""
    held = choice.formula.pool.held
    if PHP in failures:
        return [failures[PHP]]
    return [row for name, row in failures.items() if name in held] if held.isdisjoint(choice.releases) else []


def _widened(release: Release, pool: Pool) -> Release:
    """The next patch. It needs the same packages, allows any higher version of each, and has no conflicts."""

    def wider(name: str, text: str) -> str:
        starts = [first for first, _ in (parse_constraint(text) or NOTHING).stable_ranges()]
        higher = [">=" + ".".join(map(str, min(starts)))] if starts else []
        return " || ".join([text, *higher, *([f"{pool.goal.target}.*"] if name in pool.held else [])])

    require = {name: wider(name, text) for name, text in release.links.require.items()}
    fields = {**release.fields, "require": require, "conflict": {}}
    # A branch or a folder is changed in place.
    locked = pool.application.locked.get(release.name)
    if release.is_stable and not (locked and locked.is_from_a_path):
        major, minor, patch = (max(number, 0) for number in (*release.key, 0, 0)[:3])
        fields["version"] = f"{major}.{minor}.{patch + 1}"
    return pool.application.aliased(Release.of(release.name, fields) or release)


def _fewest_others(formula: Formula, solver: Solver, supposed: Mapping[str, int]) -> list[str]:
    """Name the fewest packages that stay in the way whatever we release, and hold the solver to those."""
    pool, requirements = formula.pool, formula.application.requirements
    wanted = [name for name, each in requirements.items() if pool.goal.dev or not each.dev]
    # For each package, the literals that all hold unless it is in the way.
    fine = {
        name: [
            *([-supposed[name]] if name in supposed else []),
            *(
                -formula.chosen[each]
                for each in releases
                if pool.packages[name].unavailable or pool.refusals(each)
            ),
        ]
        for name, releases in pool.releases.items()
    }
    solver.prefer([formula.present[name]] for name in wanted if name in pool.held)
    solver.prefer([formula.present[name]] for name in wanted)
    solver.prefer(fine.values())
    solver.can()
    kept = [name for name in wanted if solver.holds(formula.present[name])]
    in_the_way = {name for name, literals in fine.items() if not all(map(solver.holds, literals))}
    solver.insist(formula.present[name] for name in kept)
    solver.insist(
        literal for name, literals in fine.items() if name not in in_the_way for literal in literals
    )
    return sorted(in_the_way | set(wanted).difference(kept))


def _options(solver: Solver, own: Mapping[str, int]) -> Iterator[frozenset[str]]:
    """Each set of our own releases that would do, and has none to spare."""

    def used() -> list[str]:
        return [name for name, literal in own.items() if solver.holds(literal)]

    while solver.can():
        option = used()
        for name in option.copy():
            without = [-own[other] for other in own if other == name or other not in option]
            if name in option and solver.can(*without):
                option = used()
        yield frozenset(option)
        if not option:
            return
        solver.rule_out(own[name] for name in option)


def _unlisted(name: str, pool: Pool) -> Row:
    """The row of a package that the application's own plan did not reach, since a blocker hid it."""
    package = pool.packages[name]
    if package.doubt:
        return Row(name, None, "unknown", None, package.doubt)
    refusals = sorted({cause for release in pool.releases.get(name, ()) for cause in pool.refusals(release)})
    reason = (
        f"Composer refuses the releases that fit, for {', '.join(refusals)}"
        if refusals
        else "no release fits"
    )
    return Row(name, None, "blocked", None, reason, package.abandoned, package.replacement)
