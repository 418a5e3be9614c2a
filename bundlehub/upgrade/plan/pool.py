"""The releases that an application could come to install on the target."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache
from itertools import chain

from ...composer.application import Application
from ...composer.components import DISCONTINUED, IN_EVERY_APPLICATION, MONOLITH, component
from ...composer.constraints import NOTHING, parse_constraint
from ...composer.links import is_platform
from ...composer.lock import MAX_PACKAGES
from ...composer.releases import Release
from ...composer.versions import DEV
from ...errors import LimitExceeded
from .goal import Goal, Lookup, PackageInfo
from .present import checked

Link = tuple[str, str]  # A package's name, and a constraint on it.


class Pool:
    """The candidate releases. It starts with the likely ones, and `widen` adds more for a blocked plan."""

    def __init__(self, application: Application, goal: Goal, lookup: Lookup) -> None:
        self.application, self.goal = application, goal
        self.series = parse_constraint(f"{goal.target}.*") or NOTHING
        self.packages: dict[str, PackageInfo] = {}
        self.latest: dict[str, Release] = {}  # Each package's highest release that is stable or locked.
        self.held: set[str] = set()  # Symfony's own packages, which must be at the target.
        self.releases: dict[str, list[Release]] = {}  # Lowest first.
        self.hints: set[Release] = set()  # These are never chosen, only suggested as a way round a blocker.
        # Releases that require the named component at a version other than the target.
        self.dead_ends: dict[Release, str] = {}
        self._lookup = lookup
        self._wide = False
        self._stuck: Collection[str] = ()
        self._released = True
        self._rules_out_target = cache(self._asks_for_another_symfony)  # Thousands of releases share a link.

        self._load({*application.requirements, *application.locked})
        self._released = any(self._reaches_target(name) for name in self.packages)
        self._fill()

    def widen(self, stuck: Collection[str]) -> None:
        """Add releases from below the direct constraints, and these packages' branches and pre-releases."""
        self._wide, self._stuck = True, stuck
        self._load(stuck)
        self._fill()

    def suppose(self, releases: Iterable[Release]) -> None:
        """Add releases that nobody has made yet."""
        for release in releases:
            package = self.packages[release.name]
            self.packages[release.name] = replace(package, releases=[*package.releases, release])
        self._fill()

    def is_step_back(self, release: Release) -> bool:
        locked = self.application.locked.get(release.name)
        return locked is not None and release.name not in self.held and release.is_older_than(locked)

    def refusals(self, release: Release) -> list[str]:
        """Why Composer blocks a release, including advisories against the packages that it replaces."""
        self.goal.deadline.check()
        policy, package = self.application.policy, self.packages[release.name]
        found = [
            advisory.cve or advisory.id
            for name in (release.name, *release.links.replace)
            for advisory in (self.packages[name].advisories if name in self.packages else ())
            if policy.advisories.covers_advisory(release, name, advisory)
        ]
        if any(map(release.satisfies, package.malware)) and policy.malware.covers(release):
            found.append("being malware")
        if release.abandonment[0] and policy.abandoned.covers(release):
            found.append("being abandoned")
        return list(dict.fromkeys(found))

    def _load(self, names: Iterable[str]) -> None:
        application = self.application
        wanted = {
            name: name in self._stuck or application.least_stable(name) == DEV
            for name in sorted(names)
            if name not in application.supplied
        }
        if len(self.packages.keys() | wanted.keys()) > MAX_PACKAGES:
            raise LimitExceeded(f"the application's requirements lead to more than {MAX_PACKAGES} packages")
        for name, package in self._lookup(wanted).items():
            locked = application.locked.get(name)
            package = checked(package, locked)
            releases = list(map(application.aliased, package.releases))
            self.packages[name] = replace(package, releases=releases)
            if releases:
                own = locked.normalised if locked else None
                usual = [each for each in releases if each.is_stable or each.normalised == own]
                self.latest[name] = max(usual or releases, key=lambda each: each.key)

    def _fill(self) -> None:
        """Collect releases by following requirements as Composer does, but ignore the root's constraints."""
        self.releases, self.hints, self.dead_ends = {}, set(), {}
        self.held = set(filter(self._is_held, self.packages))
        left: dict[str, list[Release]] = {}
        followed: set[Link] = set()
        wave = {(name, "*") for name in (*self.application.requirements, *self._stuck)}
        while wave:
            followed |= wave
            new = {name for name, _ in wave} - self.packages.keys()
            self._load(new)
            self.held |= set(filter(self._is_held, new & self.packages.keys()))
            found: list[Release] = []
            for name, text in wave:
                self.goal.deadline.check()
                if name not in left:
                    left[name] = self._candidates(name)
                constraint, others = parse_constraint(text) or NOTHING, list[Release]()
                for release in left[name]:
                    (found if release.satisfies(constraint) else others).append(release)
                left[name] = others
            links = set(chain.from_iterable(map(self._add, found))) - followed
            wave = {link for link in links if not is_platform(link[0])}
        self.releases = {
            name: sorted(releases, key=lambda release: (release.key, release.normalised))
            for name, releases in sorted(self.releases.items())
        }

    def _add(self, release: Release) -> Iterable[Link]:
        """Add a release, and return those of its requirements that are worth following."""
        self.releases.setdefault(release.name, []).append(release)
        required = release.links.require.items()
        for name, text in required:
            if name in self.held and self._rules_out_target(name, text):
                self.dead_ends[release] = name
                # What stands behind a blocker is learnt from its latest release.
                looks_behind = self._wide and release is self.latest[release.name]
                return [(other, "*") for other, _ in required] if looks_behind else ()
        return required

    def _asks_for_another_symfony(self, name: str, text: str) -> bool:
        self.goal.deadline.check()
        constraint = parse_constraint(text) or NOTHING
        aliased = name in self.application.requirements and self.application.requirements[name].aliases
        fits = constraint & self.series or constraint.branches or aliased
        return bool(component(name, text) and not fits)

    def _candidates(self, name: str) -> list[Release]:
        candidates = []
        requirement = self.application.requirements.get(name)
        least_stable = self.application.least_stable(name)
        is_held = name in self.held
        for release in self.packages[name].releases if name in self.packages else ():
            if is_held and not release.satisfies(self.series) and component(name, release.version):
                continue
            asked_for = requirement is None or release.satisfies(requirement.constraint)
            below = not asked_for and self.is_step_back(release)
            if below and not self._wide:
                continue
            too_unstable = release.stability > (
                least_stable if asked_for else self.application.minimum_stability
            )
            if too_unstable or (below and self.is_trap(release)):
                if name not in self._stuck or (too_unstable and self.is_step_back(release)):
                    continue
                self.hints.add(release)
            candidates.append(release)
        return candidates

    def is_trap(self, release: Release) -> bool:
        """Whether this is a downgrade that installs only because its author set no upper bound on Symfony."""
        uses_symfony = self.is_step_back(release) and self.application.locked[release.name].symfony.require
        return bool(uses_symfony) and not release.declares(self.goal.target, self.goal.today)

    def _is_held(self, name: str) -> bool:
        """Whether the package must move to the target.

        As with Flex, a component with no release for the target need not, provided that the target has been
        released.
        """
        if not name.startswith("symfony/"):
            return False
        if name.removeprefix("symfony/") in DISCONTINUED and not self.application.is_held_by_flex:
            return False  # It is discontinued, and without Flex nothing makes it move.
        if self._reaches_target(name):
            return True
        package = self.packages[name]
        short = package.releases and component(name, max(package.releases, key=_tags_first).version)
        if short in (MONOLITH, *IN_EVERY_APPLICATION):
            return True
        return bool(short) and short not in DISCONTINUED and bool(package.doubt or not self._released)

    def _reaches_target(self, name: str) -> bool:
        releases = self.packages[name].releases
        return bool(component(name, self.goal.target)) and any(
            each.satisfies(self.series) for each in releases
        )


def _tags_first(release: Release) -> tuple[bool, tuple[int, ...]]:
    return not release.is_branch, release.key
