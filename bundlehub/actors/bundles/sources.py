"""The built-in sources."""

import time
from collections.abc import Iterator
from typing import Any

from ...errors import BundlehubError, Passing, Postponed
from ...models.bundles.packages import Package
from ...models.bundles.scores import rescore
from ...redaction import explain
from ...remotes import packagist as packagist_api
from ...remotes.facts import Package as Listing
from ...remotes.feeds import feed_links
from ...remotes.mastodon import mastodon_links
from ...remotes.searxng import searxng_links
from ...remotes.x import x_links
from ...settings import get_settings
from ..base import log
from .discovery import source
from .github import clients

_settings = get_settings().sources


@source
def packagist() -> Iterator[Listing]:
    return packagist_api.packages()


@source
def github(cursor: dict[str, Any]) -> Iterator[str]:
    for query in _settings.github_queries:
        if query not in cursor.setdefault("done", []):
            yield from clients[False].search(query, cursor.setdefault("places", {}).setdefault(query, {}))
            cursor["done"].append(query)
    cursor.clear()


@source
def mastodon(cursor: dict[str, Any]) -> Iterator[str]:
    return mastodon_links(cursor)


@source
def x(cursor: dict[str, Any]) -> Iterator[str]:
    return x_links(cursor)


@source
def searxng() -> Iterator[str]:
    return searxng_links()


@source
def feeds() -> Iterator[str]:
    """A feed that fails is reported once the others have been read."""
    errors = []
    for url in _settings.feeds:
        try:
            yield from feed_links(url)
        except BundlehubError as error:
            errors.append(error)
    if errors:
        raise next((error for error in errors if isinstance(error, Passing | Postponed)), errors[0])


def _refresh_downloads() -> None:
    """One request for each package, so each night does a share. What is left goes first the next night."""
    Package.forget_unlisted()
    until, changed = time.monotonic() + get_settings().limits.stage_seconds / 2, []
    for package in Package.with_stale_downloads():
        try:
            downloads = packagist_api.monthly_downloads(package.name)
        except BundlehubError as error:
            log.warning("source packagist: downloads of %s: %s", package.name, explain(error))
            package.record_downloads(None)  # Or this one would stand first, and fail, every night.
            break
        changed += package.record_downloads(downloads)
        if time.monotonic() > until:
            break
    rescore(changed, get_settings().weights)


packagist.afterwards = _refresh_downloads
mastodon.configured = bool(_settings.mastodon_url)
x.configured = bool(_settings.x_token)
searxng.configured = bool(_settings.searxng_url)
feeds.configured = bool(_settings.feeds)
