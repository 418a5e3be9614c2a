"""Reads the bundle index."""

import os
from collections.abc import Iterable, Iterator
from itertools import starmap
from typing import TYPE_CHECKING, Any

import msgspec

from ..composer.symfony import parse_minor
from ..errors import BadInput
from ..models.bundles import bundle as stored
from ..models.bundles import lookups
from ..models.bundles.listing import SORTS, Listing
from ..models.bundles.words import split_version
from ..models.fetching import reconnecting
from ..models.results import Results
from ..settings import get_settings
from .records import Bundle, BundleSummary
from .search.alternatives import alternatives_to

if TYPE_CHECKING:
    from .search.ranking import Ranking

STATUSES = (*stored.LISTED, stored.PENDING, stored.GONE, *stored.NO_BUNDLE)
PAGE_SIZE = 1000


def get_bundle(reference: str | os.PathLike[str]) -> Bundle | None:
    """A bundle by any spelling of its repository, old names included, or by its package name."""

    def read() -> Bundle | None:
        row = lookups.find(os.fspath(reference), get_settings())
        return None if row is None else read_bundle(row)

    return reconnecting(read)


def read_bundle(row: stored.Bundle, symfony: str | None = None, *, public_only: bool = False) -> Bundle:
    return msgspec.convert(facts_of(row, symfony, public_only=public_only), Bundle)


def facts_of(row: stored.Bundle, symfony: str | None = None, *, public_only: bool) -> dict[str, Any]:
    """What `show --json` prints. `symfony` and `public_only` narrow an abandoned bundle's alternatives."""
    found = alternatives_to(row, symfony, public_only=public_only) if row.status == stored.ABANDONED else []
    return lookups.in_full(row) | {"alternatives": [each.name for each in found]}


def find_alternatives(
    reference: str, *, symfony: str | None = None, public_only: bool = False
) -> list[BundleSummary]:
    """Up to three maintained bundles that seem to do the same job as this package or repository.

    Each has a stable release that declares `symfony`, or else any maintained version of Symfony. The list is
    empty where none is likely, and for what is not in the index.
    """
    minor = parse_minor(str(symfony)) if symfony else None

    def read() -> list[BundleSummary]:
        row = lookups.by_package(reference) or lookups.find(reference, get_settings())
        is_shown = row and row.status in stored.LISTED and (row.public or not public_only)
        return alternatives_to(row, minor, public_only=public_only) if row and is_shown else []

    return reconnecting(read)


def find_bundles(
    words: str = "",
    *,
    symfony: str | None = None,
    lacks_symfony: str | None = None,
    status: str | Iterable[str] = stored.LISTED,
    owner: str | None = None,
    sort: str = "best",
    public_only: bool = False,
) -> "Found":
    """The active and abandoned bundles, in the order of `sort`. With `words`, the best is the most relevant.

    `symfony` keeps those with a stable release that declares this version, and `lacks_symfony` those without.
    `owner` is a login on GitHub, or HOST/LOGIN elsewhere. `public_only` leaves out what visitors may not see.
    """
    statuses = (status,) if isinstance(status, str) else tuple(status)
    if not set(statuses) <= set(STATUSES):
        raise BadInput(f"status must be among {', '.join(STATUSES)}")
    if words.strip() and not set(statuses) <= set(stored.LISTED):
        raise BadInput("only active and abandoned bundles can be searched by words")
    if sort not in SORTS:
        raise BadInput(f"sort must be one of {', '.join(SORTS)}")
    words, typed_version = split_version(words)
    versions = (symfony or typed_version, lacks_symfony)
    has, lacks = (parse_minor(str(version)) if version else None for version in versions)
    return Found(words, Listing(has, lacks, statuses, owner, sort, public_only))


class Found(Results[BundleSummary]):
    """The bundles that `find_bundles` found."""

    def __init__(self, words: str, listing: Listing, ranking: "Ranking | None" = None) -> None:
        self._words, self._listing, self._ranking = words, listing, ranking

    def searched_once(self) -> "Found":
        """The same results, which can be counted and sliced without repeating the search."""
        return Found(self._words, self._listing, self._rank())

    def spelling(self) -> str | None:
        """The words with their typos mended, if they have any."""
        ranking = self._rank()
        return ranking.spelling if ranking else None

    def count(self) -> int:
        ranking = self._rank()
        return len(ranking.ids) if ranking else self._listing.count()

    def _read(self, offset: int, limit: int | None) -> Iterator[BundleSummary]:
        # The order is fixed at the start, so a bundle whose score changes meanwhile still comes exactly once.
        ranking = self._rank()
        ids = ranking.ids[offset:][:limit] if ranking else self._listing.ids(offset, limit)
        for start in range(0, len(ids), PAGE_SIZE):
            yield from starmap(BundleSummary, self._listing.summaries(ids[start : start + PAGE_SIZE]))

    def _rank(self) -> "Ranking | None":
        if self._ranking or not self._words:
            return self._ranking
        from .search.ranking import rank  # It loads numpy, which no other command should wait for.

        return reconnecting(lambda: rank(self._words, self._listing))
