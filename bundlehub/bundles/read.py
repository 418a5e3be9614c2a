"""Reads the bundle index."""

import os
from collections.abc import Iterable, Iterator
from itertools import starmap

import msgspec

from ..composer.symfony import parse_minor
from ..errors import BadInput
from ..models.bundles import bundle as stored
from ..models.bundles import lookups
from ..models.bundles.listing import SORTS, Listing
from ..models.fetching import reconnecting
from ..models.results import Results
from ..settings import get_settings
from .records import Bundle, BundleSummary

STATUSES = (*stored.LISTED, stored.PENDING, stored.GONE, stored.REJECTED)
PAGE_SIZE = 1000


def get_bundle(reference: str | os.PathLike[str]) -> Bundle | None:
    """A bundle by any spelling of its repository, old names included, or by its package name."""

    def read() -> Bundle | None:
        row = lookups.find(os.fspath(reference), get_settings())
        return None if row is None else read_bundle(row)

    return reconnecting(read)


def read_bundle(row: stored.Bundle) -> Bundle:
    return msgspec.convert(lookups.in_full(row), Bundle)


def find_bundles(
    words: str = "",
    *,
    symfony: str | None = None,
    lacks_symfony: str | None = None,
    status: str | Iterable[str] = stored.LISTED,
    owner: str | None = None,
    sort: str = "best",
    public_only: bool = False,
) -> Results[BundleSummary]:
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
    has, lacks = (parse_minor(str(version)) if version else None for version in (symfony, lacks_symfony))
    return _Found(Listing(words.strip(), has, lacks, statuses, owner, sort, public_only))


class _Found(Results[BundleSummary]):
    def __init__(self, listing: Listing) -> None:
        self._listing = listing

    def count(self) -> int:
        return self._listing.count()

    def _read(self, offset: int, limit: int | None) -> Iterator[BundleSummary]:
        # The order is fixed at the start, so a bundle whose score changes meanwhile still comes exactly once.
        ids = self._listing.ids(offset, limit)
        for start in range(0, len(ids), PAGE_SIZE):
            yield from starmap(BundleSummary, self._listing.summaries(ids[start : start + PAGE_SIZE]))
