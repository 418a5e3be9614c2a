"""The built-in sources of new bundles."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..bundles.discovery.feeds import feed_links
from ..bundles.discovery.mastodon import mastodon_links
from ..bundles.discovery.searxng import searxng_links
from ..bundles.discovery.sources import Find, source
from ..bundles.discovery.x import x_links
from ..bundles.hosts.github.client import shared_client
from ..bundles.hosts.organisations import list_organisation
from ..bundles.packagist import packages as packagist_api
from ..bundles.pipeline.packagist_facts import refresh_advisories
from ..errors import BundlehubError, Passing, Postponed
from ..models.bundles.fetched import PackagistEntry
from ..models.bundles.packages import Package
from ..models.bundles.scores import rescore
from ..redaction import explain
from ..runtime.actor import log
from ..runtime.app import app
from ..settings import Settings


@source
def packagist() -> Iterator[PackagistEntry]:
    return packagist_api.packages(app.settings)


@source
def github(cursor: dict[str, Any]) -> Iterator[str]:
    for query in app.settings.sources.github_queries:
        if query not in cursor.setdefault("done", []):
            place = cursor.setdefault("places", {}).setdefault(query, {})
            yield from shared_client(app.settings, urgent=False).search(query, place)
            cursor["done"].append(query)
    cursor.clear()


@source
def mastodon(cursor: dict[str, Any]) -> Iterator[str]:
    return mastodon_links(cursor, app.settings)


@source
def x(cursor: dict[str, Any]) -> Iterator[str]:
    return x_links(cursor, app.settings)


@source
def searxng() -> Iterator[str]:
    return searxng_links(app.settings)


@source
def feeds() -> Iterator[Find]:
    return _from_each(app.settings.sources.feeds, feed_links)


@source
def organisations() -> Iterator[Find]:
    return _from_each(app.settings.sources.organisations, list_organisation)


def _from_each(urls: Iterable[str], read: Callable[[str, Settings], Iterator[Find]]) -> Iterator[Find]:
    """Read every URL, and raise an error from one of them only after the others have been read."""
    errors = []
    for url in urls:
        try:
            yield from read(url, app.settings)
        except BundlehubError as error:
            errors.append(error)
    if errors:
        raise next((error for error in errors if isinstance(error, Passing | Postponed)), errors[0])


def _after_packagist(settings: Settings) -> None:
    _refresh_use(settings)
    refresh_advisories(settings)


def _refresh_use(settings: Settings) -> None:
    """Refresh the download and dependent counts of some packages.

    Each takes two requests, so a night does only a share, and the next night starts with the rest.
    """
    Package.forget_unlisted()
    until, changed = time.monotonic() + settings.limits.stage_seconds / 2, []
    for package in Package.with_stale_downloads():
        downloads = None
        try:
            downloads = packagist_api.monthly_downloads(package.name, settings)
            dependents = packagist_api.dependents(package.name, settings)
        except BundlehubError as error:
            log.warning("source packagist: the use of %s: %s", package.name, explain(error))
            # Mark it as checked, or it would come first and fail again every night.
            changed += package.record_use(downloads=downloads)
            break
        changed += package.record_use(downloads=downloads, dependents=dependents)
        if time.monotonic() > until:
            break
    rescore(changed, settings.weights)


packagist.afterwards = _after_packagist
mastodon.needs, x.needs, searxng.needs, feeds.needs = "mastodon_url", "x_token", "searxng_url", "feeds"
organisations.needs = "organisations"
