"""Checks that what we know explains the lock file as it is, before anything is planned from it.

Every requirement is met by a locked package, every locked package is needed, and each one's source says of
the locked version what the lock file says. Where that fails, Composer knows something that we do not.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from ...composer.application import ROOT, Application
from ...composer.constraints import NOTHING, parse_constraint
from ...composer.links import is_platform
from ...composer.releases import Release
from .goal import Deadline, PackageInfo

MAX_NAMES = 3


@dataclass(frozen=True)
class Present:
    """What composer.json and the lock file leave unexplained about each other."""

    doubts: dict[str, str] = field(default_factory=dict)  # By package.
    obstacle: str | None = None  # Why composer.json as a whole cannot be relied on.
    note: str | None = None


def explain_lock(application: Application, merged: list[str], deadline: Deadline) -> Present:
    """`merged` names the files that a plugin merges into composer.json, as far as they may matter."""
    if application.inferred:
        return Present()
    offers = _offers(application)
    unmet = dict(_unmet(application, offers, deadline))
    needed = _needed(application, offers)
    surplus = [name for name in application.locked if name not in needed]
    unneeded = "it is locked though nothing that was read requires it, so a plugin may"
    if merged:
        obstacle = f"{ROOT} merges {_some(merged)} through a plugin, and the plan does not obey those files"
        return Present(dict.fromkeys(surplus, unneeded), obstacle)
    if application.lock_is_current:
        return Present(unmet | dict.fromkeys(surplus, unneeded))

    # The lock file may only lag an edit of composer.json, but an edit leaves most of the two in agreement.
    missing = [name for name in application.requirements if name not in offers]
    beneath = {name for each in surplus for name in application.locked[each].links.require}
    dropped = [name for name in surplus if name not in beneath]
    shared = len(application.requirements) - len(missing)
    differences = [f"it requires {_some(missing)}, which the lock file lacks"] if missing else []
    differences += [f"it does not need the locked {_some(dropped)}"] if dropped else []
    has_little_in_common = len(missing) + len(dropped) > min(2 * shared, shared + 2)
    has_many_swapped = min(len(missing), len(dropped)) > 3 + shared // 20
    if has_little_in_common or has_many_swapped:
        return Present(
            obstacle=f"{ROOT} and the lock file do not seem to belong together: {', and '.join(differences)};"
            " if they do, run `composer update` first"
        )
    if application.lock_is_stale or differences:
        detail = f": {', and '.join(differences)}" if differences else ""
        return Present(
            note=f"The lock file was not written for this {ROOT}{detail}. The plan follows {ROOT}."
        )
    return Present()


def checked(package: PackageInfo, locked: Release | None) -> PackageInfo:
    """The package, or only its locked release with a doubt if its source describes that one differently.

    A branch may have moved since. A further link in the source does no harm, since the plan obeys it.
    """
    if not (locked and package.source) or locked.is_branch:
        return package
    same = [each for each in package.releases if each.normalised == locked.normalised]
    differences = [difference(locked, each) for each in same]
    if not (differences and all(differences)):
        return package
    doubt = (
        f"the lock file says that {locked.version} {differences[0]}, and {package.source} does not,"
        " so Composer may take it from somewhere else"
    )
    return replace(package, releases=[locked], doubt=doubt, unavailable=True)


def difference(locked: Release, published: Release) -> str | None:
    """A link of the locked release that the published one lacks, or has with another constraint."""
    for verb, ours, theirs in (
        ("needs", locked.links.require, published.links.require),
        ("conflicts with", locked.links.conflict, published.links.conflict),
    ):
        for name, text in ours.items():
            if name not in theirs or parse_constraint(text) != parse_constraint(theirs[name]):
                return f"{verb} {name} {text}"
    return None


def _offers(application: Application) -> Mapping[str, list[Release]]:
    """For each name, the locked packages that have it, replace it or provide it. The application counts."""
    offers = defaultdict(list)
    for release in (application.root, *map(application.aliased, application.locked.values())):
        for name in {release.name, *release.links.replace, *release.links.provide}:
            offers[name].append(release)
    return dict(offers)


def _unmet(
    application: Application, offers: Mapping[str, list[Release]], deadline: Deadline
) -> Iterator[tuple[str, str]]:
    """The packages that a requirement of composer.json, or one of their own, leaves in doubt."""
    links = [(name, ROOT, name, each.text) for name, each in application.requirements.items()]
    for owner, release in application.locked.items():
        links += [(owner, "it", *link) for link in release.links.require.items() if not is_platform(link[0])]
    for package, asker, name, text in links:
        deadline.check()
        if not any(_meets(each, name, text) for each in offers.get(name, ())):
            yield package, f"{asker} needs {name} {text}, which nothing in the lock file satisfies"


def _meets(release: Release, name: str, text: str) -> bool:
    constraint = parse_constraint(text)
    if constraint is None:
        return True  # It is `self.version`, or else Composer could not have loaded it.
    if release.name == name:
        return release.satisfies(constraint)
    offered = (links[name] for links in (release.links.replace, release.links.provide) if name in links)
    return any((parse_constraint(each) or NOTHING) & constraint for each in offered)


def _needed(application: Application, offers: Mapping[str, list[Release]]) -> set[str]:
    needed, asked = set[str](), set(application.requirements)
    waiting = list(asked)
    while waiting:
        for release in offers.get(waiting.pop(), ()):
            needed.add(release.name)
            waiting += release.links.require.keys() - asked
            asked |= release.links.require.keys()
    return needed


def _some(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMES} more" if names[MAX_NAMES:] else ""
    return ", ".join(names[:MAX_NAMES]) + more
