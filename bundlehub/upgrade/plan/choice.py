"""Picks the plan. Preferences apply in order, and each only breaks the ties that earlier ones leave."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby

from ...composer.application import PHP_NAMES, reachable
from ...composer.releases import Release
from ...errors import BadInput
from .formula import Formula
from .php import PHP
from .pool import Pool
from .solver import Solver, solving


@dataclass(frozen=True)
class Choice:
    formula: Formula
    present: list[str]  # The direct requirements that can stay.
    changed: list[str]  # Those of them, and PHP, that need another constraint.
    releases: dict[str, Release]  # What is installed then.
    php: Release
    circle: set[str]  # Packages that nothing in the plan requires, if one of them stands in for another.

    def moves(self, name: str) -> bool:
        return name in self.releases and not is_locked(self.formula.pool, self.releases[name])

    def stand_in(self, name: str) -> Release | None:
        """The planned release that replaces or provides this package."""
        planned = self.releases.values()
        return next(
            (each for each in planned if name in each.links.replace or name in each.links.provide), None
        )

    def is_amended(self, name: str) -> bool:
        """Whether its requirements differ from the lock file's, as a new fork's or a path package's may."""
        locked = self.formula.application.locked.get(name)
        return bool(locked and name in self.releases and _requires(locked) != _requires(self.releases[name]))


def choose(pool: Pool) -> Choice:
    """The formula lets packages that require each other be installed for no other reason.

    Composer does not, so a choice that relies on such a circle is made again without it.
    """
    circles: list[set[str]] = []
    while (choice := _choose(pool, circles)).circle:
        circles.append(choice.circle)
    return choice


def _choose(pool: Pool, circles: list[set[str]]) -> Choice:
    formula = Formula(pool, circles)
    direct = list(pool.application.requirements)
    with installing(formula) as solver:
        if solver.can(*(formula.present[name] for name in direct)):
            return _best(formula, solver, direct)
        left_out = sorted(set(direct) - set(_most_requirements(formula, solver)))
        beneath = reachable(left_out, pool.application.locked)
        stuck = {*left_out, *(name for name in beneath if not solver.release_of(name))}
    pool.widen(stuck)
    formula = Formula(pool, circles)
    with installing(formula) as solver:
        present = _most_requirements(formula, solver)
    with installing(formula) as solver:
        return _best(formula, solver, present)


def newest(choice: Choice, solver: Solver, names: list[str]) -> dict[str, Release]:
    """The highest stable release of each that fits the target, the plan's PHP and the other requirements."""
    formula = choice.formula
    _as_composer(formula, solver)
    solver.insist(formula.present[name] for name in choice.present)
    solver.insist(-formula.chosen[php] for php in formula.releases[PHP] if php.key[:2] != choice.php.key[:2])

    def highest(chosen: Release) -> Release:
        stable = (each for each in formula.releases[chosen.name][::-1] if each.is_stable)
        higher = (each for each in stable if not each.is_older_than(chosen))
        return next((each for each in higher if each is chosen or _fits(formula, solver, each)), chosen)

    return {name: highest(choice.releases[name]) for name in names if name in choice.releases}


def is_locked(pool: Pool, release: Release) -> bool:
    """Whether this is the locked release.

    A branch whose requirements have changed since counts as another.
    """
    locked = pool.application.locked.get(release.name)
    if locked is None or locked.normalised != release.normalised:
        return False
    return not release.is_branch or _requires(locked) == _requires(release)


def _as_composer(formula: Formula, solver: Solver) -> None:
    """Restrict the solver to the solutions that Composer could install."""
    solver.insist(formula.rules.values())
    solver.insist(-unasked for unasked in formula.unasked.values())
    solver.insist(-formula.chosen[hint] for hint in formula.pool.hints if hint in formula.chosen)
    if not solver.can():
        raise BadInput("composer.json conflicts with the PHP or the platform that the plan is for")


@contextmanager
def installing(formula: Formula) -> Iterator[Solver]:
    with solving(formula) as solver:
        _as_composer(formula, solver)
        yield solver


def _requires(release: Release) -> tuple[object, ...]:
    return release.links.require, release.links.conflict


def _fits(formula: Formula, solver: Solver, release: Release) -> bool:
    return solver.holds(formula.chosen[release]) or solver.can(formula.chosen[release])


def _most_requirements(formula: Formula, solver: Solver) -> list[str]:
    pool, requirements = formula.pool, formula.application.requirements

    def keep(wanted: Callable[[str], bool]) -> None:
        solver.prefer([formula.present[name]] for name in requirements if wanted(name))

    keep(lambda name: name in pool.held)  # Never drop a Symfony component in order to keep a bundle.
    if not pool.goal.dev:
        keep(lambda name: not requirements[name].dev)
    keep(lambda name: True)
    # If either of two requirements could be dropped, drop the development one, then the one that excludes a
    # component, then the one that does not declare the target.
    keep(lambda name: not requirements[name].dev)
    components = sorted(pool.held & pool.application.locked.keys() & formula.installed.keys())
    solver.prefer([formula.installed[name]] for name in components)
    keep(
        lambda name: any(
            each.declares(pool.goal.target, pool.goal.today) for each in pool.releases.get(name, ())
        )
    )
    solver.prefer([formula.unchanged[name]] for name in requirements)
    solver.can()
    return [name for name in requirements if solver.holds(formula.present[name])]


def _best(formula: Formula, solver: Solver, present: list[str]) -> Choice:
    pool, application = formula.pool, formula.application
    solver.insist(formula.present[name] * (1 if name in present else -1) for name in application.requirements)

    def avoid(names: list[str], unwanted: Callable[[Release], object]) -> None:
        solver.prefer(
            [-formula.chosen[each] for each in pool.releases.get(name, ()) if unwanted(each)]
            for name in names
        )

    def is_risky(release: Release) -> bool:
        locked = application.locked.get(release.name)
        same_version = locked is not None and locked.normalised == release.normalised
        return pool.is_step_back(release) or not (release.is_stable or same_version)

    def is_affected(release: Release) -> bool:
        return any(each.affects(release.normalised) for each in pool.packages[release.name].advisories)

    def is_worth_a_change(release: Release) -> bool:
        """Whether changing the constraint is better than moving to this release."""
        is_trap = release.has_bundle_type and pool.is_trap(release)
        return is_trap or (is_affected(release) and not is_locked(pool, release))

    phps, everything = formula.releases[PHP], list(pool.releases)
    minors = [next(same) for _, same in groupby(phps, key=lambda php: php.key[:2])]
    avoid(everything, pool.refusals)
    solver.prefer([-formula.at_least[php]] for php in {*phps[1:2], *minors[1:]})
    avoid(present, is_worth_a_change)
    solver.prefer([unchanged] for unchanged in formula.unchanged.values())
    avoid(everything, is_risky)
    solver.prefer(
        [-formula.chosen[each] for each in releases if advisory.affects(each.normalised)]
        for name, releases in pool.releases.items()
        for advisory in pool.packages[name].advisories
    )
    locked = [each for releases in pool.releases.values() for each in releases if is_locked(pool, each)]
    solver.prefer([formula.chosen[each]] for each in locked)
    bundles = [
        name for name, each in application.locked.items() if each.symfony.require and name not in pool.held
    ]
    avoid(bundles, lambda each: not each.declares(pool.goal.target, pool.goal.today))
    _settle_versions(formula, solver)

    chosen = {name: release for name in everything if (release := solver.release_of(name))}
    needed = reachable(present, chosen)
    strays = chosen.keys() - needed
    asked = {*present, *(other for name in needed for other in chosen[name].links.require)}
    offered = {
        other for name in strays for other in (*chosen[name].links.replace, *chosen[name].links.provide)
    }
    kept = {name for name, unchanged in formula.unchanged.items() if solver.holds(unchanged)}
    return Choice(
        formula,
        present,
        changed=[name for name in formula.unchanged if name in (*PHP_NAMES, *present) and name not in kept],
        releases={name: release for name, release in chosen.items() if name in needed},
        php=solver.release_of(PHP) or phps[0],
        circle=strays if asked & offered else set(),
    )


def _settle_versions(formula: Formula, solver: Solver) -> None:
    """Pick the smallest step for a package that must move, and the latest for Symfony and new ones."""
    pool, application = formula.pool, formula.application
    known = dict.fromkeys((PHP, *application.requirements, *application.locked))
    new = [name for name in pool.releases if name not in known]
    solver.can()
    for name in (*sorted(known, key=pool.held.__contains__), *new):
        if not (chosen := solver.release_of(name)):
            continue
        if not is_locked(pool, chosen):
            releases = formula.releases[name]
            back = [each for each in releases if pool.is_step_back(each)]
            nearest = [each for each in releases if each not in back] + back[::-1]
            order = releases[::-1] if name in pool.held or name not in known else nearest
            chosen = next(each for each in order if _fits(formula, solver, each))
        solver.insist([formula.chosen[chosen]])
