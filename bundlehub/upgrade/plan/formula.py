"""Composer's rules for a pool, as clauses. A variable is a number, and its negative means "not"."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from ...composer.application import PHP_NAMES
from ...composer.constraints import NOTHING, Constraint, parse_constraint
from ...composer.links import is_platform
from ...composer.releases import Release
from ...errors import LimitExceeded
from .php import PHP, php_of
from .pool import Pool

MAX_CLAUSES = 3_000_000  # About 500 MB.


class LinkRule(NamedTuple):
    """One package's link to another. A blocker is explained by the rules that it cannot meet."""

    owner: str
    kind: str  # "require", "conflict" or "replace"
    target: str


class Formula:
    def __init__(self, pool: Pool, circles: Iterable[set[str]] = ()) -> None:
        """`circles` are groups of packages that must not be installed only because they need each other."""
        self.pool, self.application, self.circles = pool, pool.application, list(circles)
        self.php = php_of(pool)
        self.releases = {**pool.releases, PHP: self.php.candidates}
        self.clauses: list[list[int]] = []
        self.size = 0

        self.chosen: dict[Release, int] = {}
        self.at_least: dict[Release, int] = {}  # This release of its package is chosen, or a higher one.
        self.installed: dict[str, int] = {}
        self.rules: dict[LinkRule, int] = defaultdict(self.variable)  # The rule is in force.
        self.present: dict[str, int] = {}  # The direct requirement stays in composer.json.
        self.unchanged: dict[str, int] = {}  # The requirement also keeps its constraint.
        self.unasked: dict[str, int] = {}  # The package may be installed though nothing requires it.

        self._stand_ins: dict[str, list[tuple[Release, Constraint, bool]]] = defaultdict(list)
        self._met: dict[tuple[str, str], int] = {}
        self._hit: dict[tuple[str, str], int] = {}
        root = self.application.root
        for name, releases in {root.name: [root], **self.releases}.items():
            self._one_of(name, releases)
        self.clauses += [[self.chosen[root]], [self.installed[PHP]]]
        self._replacements()
        self._direct_requirements()
        self._links()
        for circle in self.circles:
            self._needs_an_outside_reason(circle)

    def variable(self) -> int:
        self.size += 1
        return self.size

    def offers(self, name: str, constraint: Constraint) -> list[Release]:
        """The releases that satisfy a constraint on this name, directly or by `replace` or `provide`."""
        self._check_limits()
        found = [each for each in self.releases.get(name, ()) if each.satisfies(constraint)]
        for release, offered, _ in self._stand_ins.get(name, ()):
            self._check_limits()
            found += [release] if offered & constraint else []
        return found

    def _check_limits(self) -> None:
        self.pool.goal.deadline.check()
        if len(self.clauses) > MAX_CLAUSES:
            raise LimitExceeded(f"the application's packages lead to more than {MAX_CLAUSES:,} rules")

    def _one_of(self, name: str, releases: list[Release]) -> None:
        higher = 0
        for release in reversed(releases):
            chosen = self.chosen[release] = self.variable()
            at_least = self.at_least[release] = self.variable()
            self.clauses += [
                [-chosen, at_least],
                [-at_least, chosen, higher] if higher else [-at_least, chosen],
            ]
            if higher:
                self.clauses += [[-higher, at_least], [-higher, -chosen]]
            higher = at_least
        self.installed[name] = higher

    def _replacements(self) -> None:
        """A package cannot be installed beside one that replaces it, and nor can two that replace it."""
        replacers: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(self.variable))
        for release, chosen in self.chosen.items():
            for name, text in release.links.provide.items():
                self._check_limits()
                self._stand_ins[name].append((release, _parsed(text), False))
            for name, text in release.links.replace.items():
                self._check_limits()
                self._stand_ins[name].append((release, _parsed(text), True))
                rule = self.rules[LinkRule(release.name, "replace", name)]
                self.clauses.append([-rule, -chosen, replacers[name][release.name]])
        for name, claims in replacers.items():
            taken = self.installed.get(name) or self.variable()
            for claim in claims.values():
                before, taken = taken, self.variable()
                self.clauses += [[-before, -claim], [-before, taken], [-claim, taken]]

    def _direct_requirements(self) -> None:
        for name, requirement in (self.application.requirements | self.application.php).items():
            present = self.present[name] = self.variable()
            unchanged = self.unchanged[name] = self.variable()
            package = PHP if name in PHP_NAMES else name
            own, offers = self.releases.get(package, []), self.offers(package, requirement.constraint)
            locked = self.application.locked.get(name)
            if "#" in requirement.text and locked:  # It names a commit, so the branch cannot move under it.
                offers = [each for each in offers if each.name != name or each.links == locked.links]
            others = [
                each
                for each, _, _ in self._stand_ins.get(name, ())
                if each.name != self.application.root.name
            ]
            self.clauses.append([-present, unchanged, *(self.chosen[each] for each in (*own, *others))])
            self.clauses += [[-unchanged, present], [-unchanged, *(self.chosen[each] for each in offers)]]
            for release in own:
                chosen = self.chosen[release]
                if release not in offers:
                    self.clauses.append([-unchanged, -chosen])
                elif (
                    release.stability > self.application.minimum_stability and release not in self.pool.hints
                ):
                    # Only that constraint's stability flag allows it.
                    self.clauses.append([-chosen, unchanged])

    def _links(self) -> None:
        askers: dict[str, list[int]] = defaultdict(list)
        # Most releases have the links of the one before, so such a run of releases shares its clauses.
        for _, run in groupby(self.chosen, key=self._what_it_asks):
            self._check_limits()
            release, *others = run
            chosen = self._any_of([release, *others]) if others else self.chosen[release]
            for name, text in self.requirements_of(release):
                if met := self._met.get((name, text)) or self._is_met(name, text):
                    self.clauses.append([-self.rules[LinkRule(release.name, "require", name)], -chosen, met])
                    askers[name].append(chosen)
            if release not in self.pool.dead_ends:
                self._conflicts(release, chosen)
        # Composer installs a package only if some requirement names it, even one that provides another.
        for name in self.pool.releases:
            self.unasked[name] = self.variable()
            direct = [self.present[name]] if name in self.present else []
            self.clauses.append([-self.installed[name], self.unasked[name], *direct, *askers[name]])

    def _what_it_asks(self, release: Release) -> object:
        if only := self.pool.dead_ends.get(release):
            return release.name, only, release.links.require[only]
        return release.name, release.links

    def _any_of(self, releases: list[Release]) -> int:
        variable, chosen = self.variable(), [self.chosen[each] for each in releases]
        self.clauses += [[-variable, *chosen], *([-each, variable] for each in chosen)]
        return variable

    def _needs_an_outside_reason(self, circle: set[str]) -> None:
        members = sorted(circle & self.unasked.keys())
        reasons = [self.unasked[name] for name in members]
        reasons += [self.present[name] for name in members if name in self.present]
        reasons += [
            chosen
            for release, chosen in self.chosen.items()
            if release.name not in circle and not circle.isdisjoint(release.links.require)
        ]
        self.clauses += [[-self.installed[name], *reasons] for name in members]

    def requirements_of(self, release: Release) -> Iterator[tuple[str, str]]:
        only = self.pool.dead_ends.get(release)
        for name, text in release.links.require.items():
            if only in (None, name):
                yield PHP if name in PHP_NAMES else name, text

    def _is_met(self, name: str, text: str) -> int | None:
        """The variable for "this requirement is met", or None if it always is.

        An extension that composer.json does not pin is assumed to be installed.
        """
        if name != PHP and is_platform(name) and self._platform_has(name, text) is not False:
            return None
        met = self._met[name, text] = self.variable()
        self.clauses.append([-met, *(self.chosen[each] for each in self.offers(name, _parsed(text)))])
        return met

    def _conflicts(self, release: Release, chosen: int) -> None:
        for name, text in release.links.conflict.items():
            rule = LinkRule(release.name, "conflict", name)
            if name != PHP and is_platform(name):
                if self._platform_has(name, text):
                    self.clauses.append([-self.rules[rule], -chosen])
            elif name in release.links.replace or name in release.links.provide:
                others = (each for each in self._opponents(name, text) if each.name != release.name)
                self.clauses += [[-self.rules[rule], -chosen, -self.chosen[each]] for each in others]
            elif name in self.releases or name in self._stand_ins:
                if (name, text) not in self._hit:
                    hit = self._hit[name, text] = self.variable()
                    self.clauses += [[-self.chosen[each], hit] for each in self._opponents(name, text)]
                self.clauses.append([-self.rules[rule], -chosen, -self._hit[name, text]])

    def _opponents(self, name: str, text: str) -> list[Release]:
        """Composer ignores a conflict with a name that packages only provide."""
        is_real = name in self.releases or any(replaces for _, _, replaces in self._stand_ins.get(name, ()))
        return self.offers(name, _parsed(text)) if is_real else []

    def _platform_has(self, name: str, text: str) -> bool | None:
        if name not in self.application.platform:
            return None
        version = self.application.platform[name]
        return version is not None and _parsed(text).admits(version)


def _parsed(text: str) -> Constraint:
    return parse_constraint(text) or NOTHING
