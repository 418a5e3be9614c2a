"""Packagist's API of security advisories."""

from datetime import datetime
from typing import Any

import msgspec

from ...composer.advisories import PublishedAdvisory, advisories_in
from ...settings import Settings
from ..http.get import Reply, get

PATH = "api/security-advisories/"
NAMES_PER_REQUEST = 80  # This keeps the URL under 8,000 characters.


class _Answer(msgspec.Struct):
    advisories: dict[str, Any] | tuple[()]  # PHP writes an empty map as [].


def changed_since(moment: datetime | None, settings: Settings) -> dict[str, list[PublishedAdvisory]] | None:
    """The advisories changed since a time, or all of them, by package. None if the server lacks this API."""
    query = {"updatedSince": int(moment.timestamp()) if moment else 0}
    return ask(f"{settings.packagist_url}/{PATH}", query, settings)


def ask(url: str, query: dict[str, Any], settings: Settings) -> dict[str, list[PublishedAdvisory]] | None:
    reply = get("Packagist", url, settings, query, max_mb=64)
    return None if reply.status == 404 else by_package(reply)


def by_package(reply: Reply) -> dict[str, list[PublishedAdvisory]]:
    found = dict(reply.json(_Answer).advisories)
    return {package.lower(): advisories_in(entries) for package, entries in found.items()}
