"""Whether an installed bundle can go to a Symfony version, by its own constraints. This is no solver."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from itertools import takewhile
from typing import Literal, NamedTuple

from .lock import Installed
from .symfony import Requirements, major_of
from .versions import Version, normalise, parse_version, sort_key


class Release(NamedTuple):
    tag: str
    date: datetime
    symfony: Requirements | None  # None where the tag has no readable composer.json.


@dataclass(frozen=True, slots=True)
class Verdict:
    verdict: Literal["ready", "upgrade", "blocked", "undeclared", "unknown"]
    reason: str
    version: str | None = None  # The tag to move to.


def judge(
    installed: Installed,
    target: str,
    releases: Iterable[Release] | None,
    branch: Requirements | None,
    absence: str = "not in the index",
) -> Verdict:
    """`branch` is the default branch's manifest. Where `releases` is None, `absence` says why."""
    versions = sorted(
        ((version, release) for release in releases or () if (version := parse_version(release.tag))),
        key=lambda pair: (pair[0].key, pair[1].tag),
    )
    symfony, written = _own_constraints(installed, versions)
    ready = symfony.declares(target, written)
    if releases is None:
        hint = f"; by the lock file, {installed.version} allows Symfony {target}" if ready else ""
        return Verdict("unknown", f"{absence}{hint}")
    if ready:
        return Verdict("ready", f"{installed.version} allows Symfony {target}")

    allowing = [
        (version.stable, release.tag, release.symfony.declares(target, release.date.date()))
        for version, release in _later(installed, versions)
        if release.symfony and release.symfony.allows(target)
    ]
    declaring = next((tag for stable, tag, declares in allowing if stable and declares), None)
    if symfony.allows(target):
        hint = f"; {declaring} declares it" if declaring else ""
        return Verdict("undeclared", f"{installed.version} {_silence(symfony, target)}{hint}", declaring)
    if declaring:
        return Verdict("upgrade", f"{declaring} is the first later release for Symfony {target}", declaring)
    if tag := next((tag for stable, tag, _ in allowing if stable), None):
        return Verdict("undeclared", f"{tag} allows Symfony {target}, but does not declare it", tag)
    if not symfony.readable:
        return Verdict("undeclared", f"the Symfony constraints of {installed.version} cannot be read")

    reason = f"no stable release from {installed.version} on allows Symfony {target}"
    if allowing:
        reason += f"; the pre-release {allowing[-1][1]} does"
    elif branch and branch.allows(target):
        reason += "; the default branch does"
    return Verdict("blocked", reason)


def _own_constraints(
    installed: Installed, versions: list[tuple[Version, Release]]
) -> tuple[Requirements, date]:
    """The lock file's word, since the package may come from a fork; the index fills in what it leaves out."""
    own = parse_version(installed.version)
    indexed = next((release for version, release in versions if version == own), None)
    symfony = installed.symfony
    if not symfony.require and indexed and indexed.symfony:
        symfony = indexed.symfony
    time = installed.time or (indexed.date if indexed else None)
    return symfony, time.date() if time else date.min


def _later(installed: Installed, versions: list[tuple[Version, Release]]) -> list[tuple[Version, Release]]:
    """The releases that would be a step forward, lowest first."""
    if own := parse_version(installed.version):
        return [pair for pair in versions if pair[0] > own]

    # A branch is ahead of whatever had been tagged on it when its commit was made. 2.1.x-dev holds only 2.1.
    normalised = normalise(installed.version) or "dev-"
    numbers = () if normalised.startswith("dev-") else sort_key(normalised)[:3]
    prefix = tuple(takewhile(lambda number: number != 9999999, numbers))
    passed = [
        version
        for version, release in versions
        if version.key[: len(prefix)] == prefix and installed.time and release.date < installed.time
    ]
    floor = passed[-1].key if passed else prefix
    return [pair for pair in versions if pair[0].key > floor]


def _silence(symfony: Requirements, target: str) -> str:
    if not symfony.declared(date.max):
        return "puts no constraint on Symfony"
    return f"allows Symfony {target} only through an open-ended constraint older than {major_of(target)}.0"
