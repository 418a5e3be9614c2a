"""What the site and `search` show a person beside the bundles that have all the words."""

from dataclasses import dataclass
from itertools import starmap

from ...models.bundles.listing import Listing
from ..records import BundleSummary
from .near_misses import near_misses

FEW = 10  # From this many results on, nothing more is suggested.


@dataclass(frozen=True)
class Suggestions:
    spelling: str | None  # The words with their typos mended, if they had any.
    bundles: list[BundleSummary]  # Those with that spelling, or with some of the words.


def suggest(words: str, found: int, *, symfony: str | None = None, public_only: bool = False) -> Suggestions:
    """`found` is how many bundles have all the words."""
    if found >= FEW:
        return Suggestions(None, [])
    spelling, ids = near_misses(words, symfony=symfony, public_only=public_only)
    return Suggestions(
        spelling, list(starmap(BundleSummary, Listing(public_only=public_only).summaries(ids)))
    )
