"""Reads the applications: what each runs on, what it is exposed to, and who uses a package."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ...models.bundles import applications as stored
from ...models.bundles.applications import LockedPackage
from ...models.bundles.bundle import ABANDONED, Alias, Bundle
from ...models.bundles.exposures import matches
from ...models.fetching import reconnecting
from ...models.results import Record
from ...models.rows import tuples


@dataclass(frozen=True, slots=True)
class OpenAdvisory(Record):
    """A security advisory that affects the locked `version` of `package`."""

    package: str
    version: str
    id: str
    affected: str
    title: str | None
    link: str | None
    cve: str | None
    severity: str | None
    reported_at: str | None


@dataclass(frozen=True, slots=True)
class AbandonedPackage(Record):
    package: str
    version: str
    replacement: str | None


@dataclass(frozen=True, slots=True)
class Application(Record):
    """A followed application, by the last lock file that could be read."""

    name: str
    symfony: str | None
    """The minor that is locked, such as 6.4."""
    php: str | None
    """The minor in `config.platform`, or else the lowest that the application and its packages allow."""
    advisories: tuple[OpenAdvisory, ...]
    """Each has `package`, `version`, `id`, `affected`, `title`, `link`, `cve`, `severity`, `reported_at`."""
    abandoned: tuple[AbandonedPackage, ...]
    """Each has `package`, `version` and `replacement`."""
    read_at: datetime | None
    problem: str | None
    """Why its repository, composer.lock or composer.json cannot be read today."""


@dataclass(frozen=True, slots=True)
class PackageUse(Record):
    """The application `name` has locked this package. `direct` means that its composer.json requires it."""

    name: str
    package: str
    version: str
    direct: bool
    dev: bool


def find_applications() -> list[Application]:
    """Every followed application, by name. All of them are private, whatever their repositories are."""
    return reconnecting(read_applications)


def find_uses(package: str) -> list[PackageUse]:
    """The applications that have locked a package, by name."""
    return reconnecting(lambda: _uses(LockedPackage.name == package.strip().lower()))


def packages_of(bundle_id: int) -> list[PackageUse]:
    return sorted(_uses(Bundle.id == bundle_id), key=lambda each: each.package)


def read_applications(ids: Collection[int] | None = None) -> list[Application]:
    table = stored.Application
    which = Bundle.id.is_null(False) if ids is None else Bundle.id.in_(list(ids))
    columns = (table.symfony, table.php, table.read_at, table.why_outdated())
    query = table.followed(Bundle.id, Bundle.name, *columns)
    advisories, abandoned = defaultdict(list), _abandoned(which)
    for each in matches(ids):
        advisories[each.bundle_id].append(OpenAdvisory(each.package, each.version, **each.advisory.to_json()))
    return [
        Application(name, symfony, php, tuple(advisories[id]), tuple(abandoned[id]), read_at, problem)
        for id, name, symfony, php, read_at, problem in tuples(query.where(which))
    ]


def _locked(*columns: Any) -> Any:
    return stored.Application.followed(*columns).join(LockedPackage, on=LockedPackage.bundle == Bundle.id)


def _uses(which: Any) -> list[PackageUse]:
    columns = (LockedPackage.name, LockedPackage.version, LockedPackage.direct, LockedPackage.dev)
    return [PackageUse(*row) for row in tuples(_locked(Bundle.name, *columns).where(which))]


def _abandoned(which: Any) -> dict[int, list[AbandonedPackage]]:
    """By application. The lock file, Packagist or our own index may each say that a package is abandoned."""
    locked, listed = LockedPackage, stored.AbandonedPackage
    in_use = listed.name.in_(locked.select(locked.name))
    on_packagist = tuples(listed.select(listed.name, listed.repository, listed.replacement).where(in_use))
    indexed = Bundle.select(Bundle.composer_name, Alias.key, Bundle.replacement).where(
        Bundle.status == ABANDONED, Bundle.composer_name.in_(locked.select(locked.name))
    )
    indexed = indexed.join(Alias, on=(Alias.bundle == Bundle.id) | (Alias.bundle == Bundle.parent))
    # The replacements, by a package's name and origin.
    known = {(name, key): new for name, key, new in (*tuples(indexed), *on_packagist) if key}
    known |= {(name, None): new for name, _, new in on_packagist}

    found = defaultdict(list)
    query = _locked(
        Bundle.id, locked.name, locked.version, locked.origin, locked.abandoned, locked.replacement
    )
    query = query.where(which, locked.abandoned | locked.name.in_(list({name for name, _ in known})))
    for id, name, version, origin, abandoned, replacement in tuples(query.order_by(locked.name)):
        if abandoned or (name, origin) in known:
            found[id].append(AbandonedPackage(name, version, known.get((name, origin)) or replacement))
    return found
