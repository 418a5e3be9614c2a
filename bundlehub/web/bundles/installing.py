"""Which release of a bundle to install, and the command for it."""

import re
import shlex
from dataclasses import dataclass

from ...bundles.records import Advisory, Bundle, Tag
from ...composer.advisories import is_affected
from ...composer.versions import Version, parse_version


@dataclass(frozen=True)
class InstallAdvice:
    release: Tag | None
    command: str | None
    warning: str | None = None


def installation(bundle: Bundle, symfony: str | None) -> InstallAdvice:
    """Pick the release and the command.

    A pre-release or a branch is named in the command, since a plain `composer require` fails without a stable
    release.
    """
    fitting = [
        (tag, version)
        for tag in bundle.tags
        if tag.version and (version := parse_version(tag.name)) and (not symfony or symfony in tag.declared)
    ]
    for tag, version in fitting:
        if version.stable:
            return InstallAdvice(tag, _require(bundle, _caret(version) if symfony else None))
    lack = (
        f"No stable release declares Symfony {symfony}." if symfony else "This bundle has no stable release."
    )
    if fitting:
        tag, version = fitting[0]
        return InstallAdvice(tag, _require(bundle, version.text), f"{lack} {tag.name} is a pre-release.")
    if symfony or not (bundle.branch and bundle.package):
        return InstallAdvice(None, None, lack)
    warning = f"{lack} This installs its development branch, which may change at any time."
    return InstallAdvice(None, _require(bundle, _branch_version(bundle.branch)), warning)


def advisories_of(bundle: Bundle, release: Tag | None) -> list[Advisory]:
    """The advisories that affect this release, which need not be the latest."""
    version = parse_version(release.name) if release else None
    return [each for each in bundle.advisories if version and is_affected(each.affected, version.normalised)]


def _require(bundle: Bundle, constraint: str | None) -> str | None:
    if not bundle.package:
        return None
    # The branch name is untrusted, and the visitor pastes this into a shell, so it is quoted.
    return (
        f"composer require {shlex.quote(f'{bundle.package}:{constraint}' if constraint else bundle.package)}"
    )


def _caret(version: Version) -> str:
    numbers = version.normalised.partition("-")[0].split(".")[:3]
    return f"^{'.'.join(numbers)}"


def _branch_version(branch: str) -> str:
    """As Composer names it: `dev-main`, but `2.x-dev`."""
    if re.fullmatch(r"v?\d+(\.\d+){0,2}(\.x)?", branch):
        return f"{branch.removesuffix('.x')}.x-dev"
    return f"dev-{branch}"
