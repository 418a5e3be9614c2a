"""Why a package cannot be part of the plan, as a short chain of rules, and what would get round it."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from ...composer.constraints import NOTHING, parse_constraint
from ...composer.links import is_platform
from ...composer.releases import Release
from .choice import Choice
from .formula import LinkRule
from .php import PHP
from .solver import Solver

MAX_FACTS = 5
_VERBS = {"require": "needs", "conflict": "conflicts with", "replace": "replaces"}


@dataclass(frozen=True)
class Blocker:
    reason: str
    names: frozenset[str]  # Every package that the chain touches.
    blocked_by: tuple[str, ...] = ()  # The blockers among the packages that it requires.
    needs_release: bool = True  # It would still be blocked if those were not.


def blockers(choice: Choice, solver: Solver) -> dict[str, Blocker]:
    """Explain each direct requirement that was dropped, and each blocker that stands behind one."""
    search = _Search(choice, solver)
    dropped = [name for name in choice.formula.application.requirements if name not in choice.present]
    found = {name: search.blocker(name) or _stands_alone(name) for name in dropped}
    waiting, tried = list(dropped), {*dropped, *choice.releases}
    for name in waiting:
        needs = search.needs(name)
        for other in sorted({*needs, *filter(search.is_package, found[name].names)} - tried):
            tried.add(other)
            if blocker := search.blocker(other):
                found[other] = blocker
                waiting.append(other)
        if behind := tuple(other for other in needs if other in found):
            needs_release = not search.can_install(name, without=behind)
            found[name] = replace(found[name], blocked_by=behind, needs_release=needs_release)
    return found


def fitting_releases(choice: Choice, solver: Solver, names: Iterable[str]) -> dict[str, Release]:
    """For locked packages that are not in the plan: the smallest step that would fit beside it, if any."""
    search, pool = _Search(choice, solver), choice.formula.pool
    found = {}
    for name in filter(search.can_install, names):
        releases = sorted(pool.releases[name], key=pool.is_step_back)
        found[name] = next(each for each in releases if search.can_install(name, release=each))
    return found


def _latest(releases: list[Release]) -> Release:
    return max(releases, key=lambda each: (each.is_stable, each.key))


def _stands_alone(name: str) -> Blocker:
    return Blocker("Composer would not load the package that provides what it needs", frozenset({name}))


class _Search:
    def __init__(self, choice: Choice, solver: Solver) -> None:
        self.choice, self.solver = choice, solver
        self.formula, self.pool = choice.formula, choice.formula.pool
        self.rules = {literal: rule for rule, literal in self.formula.rules.items()}
        self.direct = {self.formula.present[name]: name for name in choice.present}
        self.banned = [-literal for each, literal in self.formula.chosen.items() if each in self.pool.hints]

    def is_package(self, name: str) -> bool:
        """Whether it has releases of its own, unlike an extension or a name that is only provided."""
        return name in self.pool.latest and not self.choice.stand_in(name)

    def needs(self, name: str) -> list[str]:
        """The packages that its latest release requires."""
        required = self.pool.latest[name].links.require if self.is_package(name) else ()
        return sorted(filter(self.is_package, required))

    def can_install(self, name: str, without: Collection[str] = (), release: Release | None = None) -> bool:
        """Whether it fits beside the plan's requirements, if it did not need the packages in `without`."""
        if name not in self.formula.installed:
            return False
        waived = {LinkRule(name, "require", other) for other in without}
        rules = (literal for literal, rule in self.rules.items() if rule not in waived)
        wanted = self.formula.chosen[release] if release else self.formula.installed[name]
        return self.solver.can(wanted, *self.direct, *rules, *self._asked_for(name), *self.banned)

    def _asked_for(self, name: str) -> list[int]:
        """This package alone may be installed though nothing requires it."""
        return [literal if other == name else -literal for other, literal in self.formula.unasked.items()]

    def blocker(self, name: str) -> Blocker | None:
        """None if the package could be installed after all."""
        if self.can_install(name):
            return None
        formula, given = self.formula, self._asked_for(name)
        if releases := [each for each in formula.releases.get(name, ()) if each not in self.pool.hints]:
            release = _latest(releases)
            chain = self._chain(name, [formula.chosen[release], *given, *self.banned])
            reason = self._told(release, chain)
            names = {part for literal in chain if literal in self.rules for part in self.rules[literal][::2]}
        else:
            reason, names = f"{name} has {self._lack(name)}", set()
        names.add(name)
        if name in formula.installed and (way_out := self._way_out(name, names, given)):
            reason += f"; {way_out}"
        return Blocker(reason, frozenset(names))

    def _chain(self, name: str, given: list[int]) -> list[int]:
        """Find a minimal set of rules that cannot all hold, trying those nearest the package first."""
        root, held = self.formula.application.root.name, self.pool.held
        own = [literal for literal, rule in self.rules.items() if rule.owner in (name, root)]
        needed = {self.rules[literal].target for literal in own}
        circles = (
            [literal for literal in own if self.rules[literal].target in held],
            own,
            [*own, *self.direct],
            [*own, *self.direct, *(literal for literal, rule in self.rules.items() if rule.owner in needed)],
            [*own, *self.direct, *(literal for literal, rule in self.rules.items() if rule.owner in held)],
            [*self.direct, *self.rules],
        )
        circle = next(circle for circle in circles if not self.solver.can(*given, *circle))
        chain = sorted(self.solver.culprits().intersection(circle))
        for literal in chain[::-1]:
            if not self.solver.can(*given, *(rest := [other for other in chain if other != literal])):
                chain = rest
        return chain

    def _told(self, release: Release, chain: list[int]) -> str:
        rules = [self.rules[literal] for literal in chain if literal in self.rules]
        facts = list(self._facts(release, rules))
        while rules:  # The remaining rules are the other side of a conflict. Start at their root.
            targets = {rule.target for rule in rules if rule.kind == "require"}
            facts += self._facts(self._example(min(rules, key=lambda rule: rule.owner in targets)), rules)
        owners = {self.rules[literal].owner for literal in chain if literal in self.rules}
        required = [self.direct[each] for each in chain if each in self.direct]
        facts += [f"the application requires {name}" for name in required if name not in owners]
        if len(facts) > MAX_FACTS:
            facts[MAX_FACTS - 1 :] = [f"{len(facts) - MAX_FACTS + 1} more links lead on from there"]
        return ", and ".join(facts)

    def _facts(self, release: Release, rules: list[LinkRule]) -> Iterator[str]:
        """Describe this release's rules and those that they lead to, and remove them from `rules`."""
        own = [rule for rule in rules if rule.owner == release.name]
        rules[:] = [rule for rule in rules if rule not in own]
        for rule in own:
            teller = release if self._text(release, rule) else self._example(rule)
            text = self._text(teller, rule) or "*"
            fact = f"{teller} {_VERBS[rule.kind]} {rule.target} {text}".removesuffix(" *")
            offers = self.formula.offers(rule.target, parse_constraint(text) or NOTHING)
            offers = [each for each in offers if each not in self.pool.hints]
            own_offers = [each for each in offers if each.name == rule.target]
            if rule.kind != "require":
                yield fact
            elif own_offers:
                yield fact
                yield from self._facts(_latest(own_offers), rules)
            else:
                yield f"{fact}, {self._why_unmet(rule.target, offers)}"

    def _example(self, rule: LinkRule) -> Release:
        """The release to quote for a rule: the planned one if it has that link, or else the highest."""
        root = self.formula.application.root
        releases = [each for each in self.formula.releases.get(rule.owner, [root]) if self._text(each, rule)]
        planned = self.choice.releases.get(rule.owner)
        return planned if planned and planned in releases else _latest(releases)

    def _text(self, release: Release, rule: LinkRule) -> str | None:
        links = (
            self.formula.requirements_of(release)
            if rule.kind == "require"
            else getattr(release.links, rule.kind)
        )
        return dict(links).get(rule.target)

    def _why_unmet(self, name: str, stand_ins: list[Release]) -> str:
        if name == PHP:
            lowest, highest = self.formula.releases[PHP][0], self.formula.releases[PHP][-1]
            minors = dict.fromkeys(".".join(map(str, each.key[:2])) for each in (lowest, highest))
            return f"but the plan is for PHP {' to '.join(minors) if len(minors) > 1 else lowest.version}"
        if is_platform(name):
            return "which the platform lacks"
        if name in self.pool.held:
            return f"which rules out Symfony {self.pool.goal.target}"
        if name in self.pool.packages and self.pool.packages[name].releases:
            return "which no stable release satisfies"
        if stand_ins:
            return f"which nothing in the plan provides, though {stand_ins[0].name} does"
        return "which was not found"

    def _lack(self, name: str) -> str:
        if name in self.pool.held:
            return f"no stable release for Symfony {self.pool.goal.target}"
        package = self.pool.packages.get(name)
        return "no stable release" if package and package.releases else "no release that was found"

    def _way_out(self, name: str, names: set[str], given: list[int]) -> str | None:
        formula, pool = self.formula, self.pool
        hints = sorted(pool.hints & formula.chosen.keys(), key=lambda each: (each.key, each.name))
        near = [each for each in hints if each.name in names | pool.held]
        for kind, usable in (
            (
                "the pre-release {} would do",
                [each for each in near if not (each.is_branch or each.is_stable)],
            ),
            ("the branch {} would do", [each for each in near if not each.is_stable]),
            ("the older {} would install, but does not declare this Symfony", near),
        ):
            banned = [-formula.chosen[each] for each in set(hints).difference(usable)]
            wanted = [formula.installed[name], *self.direct, *self.rules, *given, *banned]
            if not (usable and self.solver.can(*wanted)):
                continue
            for hint in usable:  # Drop every hint that is not needed, the lowest first.
                if not self.solver.holds(formula.chosen[hint]) or self.solver.can(
                    *wanted, -formula.chosen[hint]
                ):
                    wanted.append(-formula.chosen[hint])
            used = [each for each in usable if self.solver.holds(formula.chosen[each])]
            named = [each.version if each.name == name else str(each) for each in used]
            return kind.format(" with ".join(named[:3]))
        return None
