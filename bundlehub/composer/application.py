"""What an application asks of Composer, from its composer.json or else from its lock file."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import BadInput, LimitExceeded
from .constraints import Constraint, parse_constraint, terms
from .links import SELF_VERSION, is_package_name, is_platform, links_in
from .lock import MAX_PACKAGES, Lock
from .manifest import dig, load_object, objects_in, one_line
from .policy import BlockingPolicy, read_policy
from .releases import Release
from .repositories import DeclaredRepository, repositories_in
from .versions import STABILITIES, STABLE, normalise, sort_key, stability, without_alias

MAX_BYTES = 1024 * 1024
ROOT = "composer.json"
SECTIONS = ("require", "require-dev")
PHP_NAMES = ("php", "php-64bit")

_PLUGIN_API, _RUNTIME_API = "2.3.0", "2.2.2"  # Every Composer from 2.3 on has at least these.
_ALIAS = re.compile(r"(?:^|[|,]) *+([^,\s#|]++)(?:#\S++)? ++as ++([^,\s|]++)")


@dataclass(frozen=True, slots=True)
class Requirement:
    """One line of `require` or `require-dev`, or both lines where a package is in both."""

    text: str
    constraint: Constraint
    dev: bool
    stability: int  # The lowest stability that this requirement lets Composer install.
    aliases: Mapping[str, str]


@dataclass(frozen=True)
class Application:
    lock: Lock
    inferred: bool  # There is no composer.json.
    # Whether the lock file was written for this composer.json, or for another. Without a hash, it is neither.
    lock_is_current: bool
    lock_is_stale: bool
    requirements: dict[str, Requirement]  # The direct ones, without the platform's.
    php: dict[str, Requirement]  # Those on PHP, under either of its names.
    root: Release  # Its own `conflict`, `replace` and `provide`, and what it requires of the platform.
    supplied: frozenset[str]  # The application's own package name, and the names that it replaces.
    minimum_stability: int
    platform: dict[str, str | None]  # The versions that are pinned, normalised. None is "not installed".
    flex: str | None  # `extra.symfony.require`
    repositories: list[DeclaredRepository]
    policy: BlockingPolicy
    merges: list[str]  # The patterns of the files that composer-merge-plugin adds to composer.json.

    @property
    def locked(self) -> dict[str, Release]:
        return self.lock.packages

    @property
    def is_held_by_flex(self) -> bool:
        """Whether Flex pins Symfony's version. Some applications keep the setting without the plugin."""
        return bool(self.flex) and "symfony/flex" in self.locked

    def is_for_development(self, name: str) -> bool:
        """Whether a package is for development only, according to both composer.json and the lock file."""
        verdicts = [name in self.lock.dev] if name in self.locked else []
        verdicts += [self.requirements[name].dev] if name in self.requirements else []
        return bool(verdicts) and all(verdicts)

    def least_stable(self, name: str) -> int:
        return self.requirements[name].stability if name in self.requirements else self.minimum_stability

    def aliased(self, release: Release) -> Release:
        """The release with the inline alias that composer.json gives it, if it gives one."""
        requirement = self.requirements.get(release.name)
        alias = requirement and requirement.aliases.get(release.normalised)
        if not alias:
            return release
        return Release(release.name, release.version, release.normalised, release.fields, alias)


def read_application(lock: Lock, composer_json: bytes | None, max_depth: int) -> Application:
    fields = _inferred(lock) if composer_json is None else _load(composer_json, max_depth)
    minimum = STABILITIES.get(str(fields.get("minimum-stability")).lower(), STABLE)
    version = one_line(fields.get("version")) or "1.0.0"
    requirements: dict[str, Requirement] = {}
    for section in SECTIONS:
        for name, text in _lines(fields, section):
            new = _requirement(name, version if text == SELF_VERSION else text, section != "require", minimum)
            if old := requirements.get(name):
                least = max(old.stability, new.stability)
                new = Requirement(old.text, old.constraint & new.constraint, False, least, new.aliases)
            requirements[name] = new
    if len(requirements) > MAX_PACKAGES:
        raise LimitExceeded(f"composer.json requires more than {MAX_PACKAGES} packages")

    own = {kind: dict(_lines(fields, kind)) for kind in ("conflict", "replace", "provide")}
    for links in own.values():
        links.update({name: version for name, text in links.items() if text == SELF_VERSION})
    # A plan obeys the requirements on extensions, and never changes them.
    own["require"] = {
        name: each.text
        for name, each in requirements.items()
        if name.startswith(("ext-", "lib-")) and is_platform(name)
    }
    # A plugin may require the application itself, whose version Composer mostly takes from git.
    own_name = (one_line(fields.get("name")) or ROOT).lower()
    own["provide"].setdefault(own_name, version if "version" in fields else "*")
    is_current = None if composer_json is None else lock.was_written_for(fields)
    return Application(
        lock=lock,
        inferred=composer_json is None,
        lock_is_current=is_current is True,
        lock_is_stale=is_current is False,
        requirements={name: each for name, each in requirements.items() if not is_platform(name)},
        php={name: requirements[name] for name in PHP_NAMES if name in requirements},
        root=Release(ROOT, "", normalise(version) or "1.0.0.0", own),
        supplied=frozenset({own_name, *own["replace"]}),
        minimum_stability=minimum,
        platform=_platform(dig(fields, "config", "platform"), lock),
        flex=one_line(dig(fields, "extra", "symfony", "require")),
        repositories=repositories_in(fields.get("repositories")),
        policy=read_policy(fields.get("config")),
        merges=list(_merges(dig(fields, "extra", "merge-plugin"))),
    )


def caret(release: Release) -> str:
    """The constraint that `composer require` would write for this release."""
    numbers = release.key[:3]
    text = "^" + ".".join(map(str, numbers[:2] if numbers[0] else numbers))
    constraint = parse_constraint(text)
    return text if constraint and not release.is_branch and release.satisfies(constraint) else release.version


def _load(data: bytes, max_depth: int) -> dict[str, Any]:
    if len(data) > MAX_BYTES:
        raise LimitExceeded(f"composer.json is larger than {MAX_BYTES >> 20} MB")
    fields = load_object("composer.json", data, max_depth)
    if "packages" in fields and not fields.keys() & set(SECTIONS):
        raise BadInput("this is a composer.lock where the composer.json should be")
    if fields.keys() & {"dependencies", "devDependencies"} and not fields.keys() & set(SECTIONS):
        raise BadInput("this is npm's package.json where the composer.json should be")
    return fields


def _merges(plugin: Any) -> Iterator[str]:
    for patterns in (dig(plugin, "include"), dig(plugin, "require")):
        yield from filter(None, map(one_line, patterns if isinstance(patterns, list) else [patterns]))


def _lines(fields: dict[str, Any], section: str) -> Iterator[tuple[str, str]]:
    links = fields.get(section) or {}
    if not isinstance(links, dict):
        raise BadInput(f'composer.json: "{section}" must hold "package": "constraint" pairs')
    for name, text in links.items():
        if not (is_package_name(name.lower()) or is_platform(name.lower())):
            raise BadInput(f"composer.json: {one_line(name)!r} in {section} is no package's name")
        if not isinstance(text, str) or (text != SELF_VERSION and parse_constraint(text) is None):
            raise BadInput(f"composer.json: the constraint on {name} in {section} is invalid")
        yield name.lower(), text


def _requirement(name: str, text: str, dev: bool, minimum: int) -> Requirement:
    constraint = parse_constraint(text)
    if constraint is None:
        raise BadInput(f"composer.json: the constraint on {name} is invalid")
    parts = [term for alternative in terms(text) for term in alternative]
    flags = [STABILITIES[flag] for term in parts if (flag := term.partition("@")[2].lower()) in STABILITIES]
    # Without a stability flag, naming a branch or a pre-release allows that stability.
    versions = (normalise(without_alias(term).partition("#")[0].lstrip("^~<>=! ")) for term in parts)
    least = max(flags or [minimum, *map(stability, filter(None, versions))])
    pairs = ((normalise(real), normalise(alias)) for real, alias in _ALIAS.findall(text)[:1])
    return Requirement(text, constraint, dev, least, {real: alias for real, alias in pairs if real and alias})


def _platform(pinned: Any, lock: Lock) -> dict[str, str | None]:
    written_by = normalise(one_line(lock.fields.get("plugin-api-version")) or "") or "0"
    platform: dict[str, str | None] = {
        "composer-plugin-api": max(written_by, f"{_PLUGIN_API}.0", key=sort_key),
        "composer-runtime-api": f"{_RUNTIME_API}.0",
        "hhvm": None,
    }
    for name, value in pinned.items() if isinstance(pinned, dict) else ():
        version = normalise(one_line(value) or "")
        if value is not False and (not version or version.startswith("dev-")):
            raise BadInput(f"composer.json: config.platform gives no valid version for {one_line(name)}")
        platform[name.lower()] = version
    return platform


def _inferred(lock: Lock) -> dict[str, Any]:
    """Infer a composer.json from the lock file. It requires the packages that no other package needs."""
    packages = {name: release for name, release in lock.packages.items() if is_package_name(name)}
    needed = {name for release in packages.values() for name in release.links.require}
    flagged = lock.fields.get("stability-flags") or ()
    direct = [
        name for name in packages if name not in needed or (isinstance(flagged, dict) and name in flagged)
    ]
    minimum = STABILITIES.get(str(lock.fields.get("minimum-stability")).lower(), STABLE)
    direct += [name for name, release in packages.items() if release.stability > minimum]
    seen = reachable(direct, packages)
    for name in packages:  # What remains are dependency cycles and the packages that they need.
        if name not in seen:
            direct.append(name)
            seen |= reachable([name], packages)

    aliased = {str(each.get("package")): each.get("alias") for each in objects_in(lock.fields.get("aliases"))}
    fields: dict[str, Any] = {
        "minimum-stability": lock.fields.get("minimum-stability"),
        "config": {"platform": lock.fields.get("platform-overrides")},
        "require": links_in(lock.fields.get("platform")),
        "require-dev": {},
    }
    flags = {rank: f"@{word}" for word, rank in STABILITIES.items() if rank != STABLE}
    for name in direct:
        release = packages[name]
        text = caret(release) + ("" if release.is_branch else flags.get(release.stability, ""))
        text = f"{release.version} as {aliased[name]}" if aliased.get(name) else text
        fields["require-dev" if name in lock.dev else "require"][name] = text
    return fields


def reachable(names: list[str], releases: Mapping[str, Release]) -> set[str]:
    """The names of the releases that can be reached from `names` through `require`."""
    found: set[str] = set()
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        if name in releases and name not in found:
            found.add(name)
            waiting += releases[name].links.require
    return found
