"""Reads and stores an application's composer.json and composer.lock, for the `contents` stage."""

from dataclasses import dataclass, field
from typing import Any

from ...clock import now
from ...composer.application import PHP_NAMES, Application, read_application
from ...composer.constraints import NOTHING, parse_constraint
from ...composer.lock import read_lock
from ...composer.manifest import dig, load_object
from ...composer.releases import Release
from ...composer.repositories import address_of
from ...composer.scrubbing import scrubbed_files
from ...composer.versions import sort_key
from ...errors import BadInput, LimitExceeded
from ...models.bundles import applications as stored
from ...models.bundles.bundle import Bundle
from ...models.bundles.exposures import announce_exposures
from ...models.bundles.references import source_of
from ...models.rows import assign, defaults, insert_rows, load_named, save_all
from ...redaction import explain
from ...settings import Settings
from ..git import Repository

# The first of these that is locked gives the application's version of Symfony.
_SYMFONY = ("symfony/symfony", "symfony/framework-bundle", "symfony/http-kernel", "symfony/console")


@dataclass(frozen=True)
class LockFile:
    """What to store of a repository's lock file. One that could not be read has only a `problem`."""

    problem: str | None
    columns: dict[str, Any] = field(default_factory=dict)
    packages: list[dict[str, Any]] = field(default_factory=list)


def read_lock_file(repository: Repository, head: str, composer_json: bytes | None) -> LockFile | None:
    """None if the commit has no composer.lock."""
    settings, problem, manifest = repository.settings, None, None
    depth = settings.limits.json_depth
    try:
        if (data := repository.read_file(head, "composer.lock")) is None:
            return None
        lock = read_lock(data, depth)
        application = read_application(lock, None, depth)
    except (BadInput, LimitExceeded) as error:
        return LockFile(explain(error))
    if composer_json is not None:
        try:
            application = read_application(lock, composer_json, depth)
            manifest = load_object("composer.json", composer_json, depth)
        except (BadInput, LimitExceeded) as error:  # The lock file alone shows what is installed.
            problem = explain(error)
    columns: dict[str, Any] = {"symfony": _symfony(application), "php": _php(application), "read_at": now()}
    columns["composer_json"], columns["composer_lock"] = scrubbed_files(manifest, lock)
    return LockFile(problem, columns, [_row(each, application, settings) for each in lock.packages.values()])


def record_lock_file(bundle: Bundle, found: LockFile | None) -> None:
    """Store it for a repository that the caller has locked. A broken file leaves the earlier facts."""
    if found is None:
        stored.forget_lock_file(bundle.id)
        return
    assign(bundle, is_application=True)
    insert_rows(stored.Application, [defaults(stored.Application) | {"bundle": bundle.id}], "DO NOTHING")
    if row := load_named(stored.Application, bundle.id):
        assign(row, problem=found.problem, **found.columns)
        save_all([row])
    if found.columns:
        stored.LockedPackage.delete().where(stored.LockedPackage.bundle == bundle.id).execute()
        insert_rows(stored.LockedPackage, [{"bundle": bundle.id, **each} for each in found.packages])
        save_all([bundle])  # It may have been gone until now, and what is gone has no exposures.
        announce_exposures([bundle.id])


def _row(release: Release, application: Application, settings: Settings) -> dict[str, Any]:
    abandoned, replacement = release.abandonment
    return {
        "name": release.name,
        "version": release.version,
        "normalised": [release.normalised, *release.aliases],
        "direct": release.name in application.requirements,
        "dev": release.name in application.lock.dev,
        "origin": _origin(release, settings),
        "abandoned": abandoned,
        "replacement": replacement,
    }


def _origin(release: Release, settings: Settings) -> str | None:
    """Where it came from, since a package of the same name on Packagist may be a stranger's."""
    server = address_of(release.fields.get("notification-url"))[0]
    if server in ("packagist.org", address_of(settings.packagist_url)[0]):
        return None
    if source := source_of(release.source_url, settings):
        return source.key
    return "" if server or release.source_url or dig(release.fields, "dist", "url") else None


def _symfony(application: Application) -> str | None:
    for release in filter(None, map(application.locked.get, _SYMFONY)):
        for version in (release.normalised, *release.aliases):
            major, minor = (*version.split("."), "")[:2]
            if major.isdecimal() and minor.isdecimal() and len(minor) < 3:
                return f"{major}.{minor}"
    return None


def _php(application: Application) -> str | None:
    """The minor that is pinned, or else the lowest that composer.json and every locked package allow."""
    if pinned := application.platform.get("php"):
        return ".".join(map(str, sort_key(pinned)[:2]))
    texts = {each.links.require.get(name) for each in application.locked.values() for name in PHP_NAMES}
    constraints = [each.constraint for each in application.php.values()]
    constraints += [parse_constraint(text) or NOTHING for text in filter(None, texts)]
    starts = (min((first for first, _ in each.stable_ranges()), default=(0, 0)) for each in constraints)
    major, minor, *_ = max(starts, default=(0, 0))
    return f"{major}.{minor}" if major > 0 else None
