"""Packagist's lists of Symfony bundles, their repositories and their use."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Annotated
from urllib.parse import quote

import msgspec

from ...composer.bundles import BUNDLE_TYPES
from ...models.bundles.fetched import PackagistEntry
from ...settings import MB, Settings
from ..http.get import get

LIST_MB = 128


class _Entry(msgspec.Struct):
    repository: str | None = None
    abandoned: bool | str | None = False  # A string names the replacement package.


class _List(msgspec.Struct):
    packages: dict[str, _Entry] | tuple[()]  # PHP writes an empty map as [].


class _Downloads(msgspec.Struct):
    monthly: int


class _Stats(msgspec.Struct):
    downloads: _Downloads


class _Described(_Entry):
    dependents: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] | None = None


class _Details(msgspec.Struct):
    package: _Described


class _Names(msgspec.Struct):
    packageNames: list[str]  # noqa: N815


def packages(settings: Settings) -> Iterator[PackagistEntry]:
    """Every package of a bundle's type that names a repository. Packagist lists one type at a time."""
    for kind in sorted(BUNDLE_TYPES, key=lambda kind: (kind != "symfony-bundle", kind)):
        yield from of_type(kind, settings)


def of_type(kind: str | None, settings: Settings) -> Iterator[PackagistEntry]:
    """The packages of one type, or with None those of every type."""
    url = f"{settings.packagist_url}/packages/list.json"
    query = ({"type": kind} if kind else {}) | {"fields[]": ["repository", "abandoned"]}
    # The list is received whole first, as the server would not wait while the finds are stored.
    with SpooledTemporaryFile(4 * MB) as file:
        reply = get("Packagist", url, settings, query, max_mb=LIST_MB, into=file)
        # Parse it all once before yielding, so that a truncated or foreign reply is never taken for the list.
        if not sum(1 for _ in reply.members("packages", _Entry)):
            reply.json(_List)
        for name, entry in reply.members("packages", _Entry):
            if entry.repository:
                yield _as_entry(name, entry.repository, entry.abandoned)


def package(name: str, settings: Settings) -> PackagistEntry | None:
    """One package, of any type. None if Packagist does not know it."""
    found = _described(name, settings)
    return _as_entry(name, found.repository, found.abandoned) if found.repository else None


def _as_entry(name: str, repository: str, abandoned: bool | str | None) -> PackagistEntry:
    replacement = abandoned if isinstance(abandoned, str) else None
    return PackagistEntry(name, repository, abandoned not in (False, None), replacement or None)


def monthly_downloads(name: str, settings: Settings) -> int | None:
    """None if Packagist does not know the package."""
    reply = get("Packagist", f"{settings.packagist_url}/packages/{quote(name)}/stats.json", settings)
    return None if reply.status == 404 else reply.json(_Stats).downloads.monthly


def repository_of(name: str, settings: Settings) -> str | None:
    """The address of a package's repository. None if Packagist does not know the package."""
    return _described(name, settings).repository


def dependents(name: str, settings: Settings) -> int | None:
    """How many packages require it. Packagist does not always say."""
    return _described(name, settings).dependents


def _described(name: str, settings: Settings) -> _Described:
    reply = get("Packagist", f"{settings.packagist_url}/packages/{quote(name)}.json", settings)
    return _Described() if reply.status == 404 else reply.json(_Details).package


def probe(settings: Settings) -> None:
    """Check for `doctor` that Packagist answers, by asking for a short list."""
    get("Packagist", f"{settings.packagist_url}/packages/list.json", settings, {"vendor": "psr"}).json(_Names)
