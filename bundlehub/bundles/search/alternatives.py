"""Finds maintained bundles that do the same job as another. It gives none rather than a doubtful one."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Mapping
from functools import cache
from itertools import starmap
from typing import Any

from ...clock import now
from ...models.bundles import lookups
from ...models.bundles.bundle import ACTIVE, Bundle
from ...models.bundles.embeddings import Embedding
from ...models.bundles.listing import Listing
from ...models.bundles.references import split_folder
from ...models.bundles.search import DESCRIPTION, descriptions, having, rarity
from ...models.bundles.words import COMMON, FILLER, subject_of
from ...models.rows import load_rows
from ...scoring.standing import maintained_minors
from ..records import BundleSummary
from .english import forms

MOST = 3
CANDIDATES, MOST_WORDS = 12, 24
# These were chosen on the abandoned bundles of the `search` benchmark.
IN_NAME, IN_KEYWORDS, IN_DESCRIPTION = 1.5, 1.0, 0.4
LEAST_BY_WORDS_ALONE = 0.6
LEAST_BY_WORDS, LEAST_BY_BOTH = 0.4, 0.55  # Where both bundles have a vector.
CLOSE_TO_THE_BEST = 0.85  # An OAuth client is much like an OAuth server, but less so than another server is.

Forms = tuple[str, ...]  # A word, as all its spellings with one stem.


def alternatives_to(bundle: Bundle, symfony: str | None, *, public_only: bool) -> list[BundleSummary]:
    """The best first. Each has a stable release for this Symfony, or with None for a maintained one."""
    visible = Listing(public_only=public_only).id_set()
    active = Listing(statuses=(ACTIVE,), public_only=public_only)
    fitting = active.maintained_ids([symfony] if symfony else maintained_minors(now().date())) - {bundle.id}
    likeness = _likeness(bundle, visible, pools=[active.id_set() - {bundle.id}, fitting])
    best = max(likeness.values(), default=0)
    similar = [id for id, each in likeness.items() if each >= CLOSE_TO_THE_BEST * best and id in fitting]
    found = sorted(starmap(BundleSummary, active.summaries(similar)), key=lambda each: -(each.score or 0))
    named = bundle.replacement and lookups.by_package(bundle.replacement)
    if named and named.id in fitting:
        found = [*starmap(BundleSummary, active.summaries([named.id])), *found]
    return list(dict.fromkeys(found))[:MOST]


def _likeness(bundle: Bundle, visible: set[int], pools: list[set[int]]) -> dict[int, float]:
    """From 0 to 1, for those that are enough like the bundle, among each pool's likeliest."""
    holders = cache(lambda word: visible.intersection(having(DESCRIPTION, word)))

    def weighted(each: Bundle) -> dict[Forms, float]:
        return {word: n * rarity(len(holders(word)), len(visible)) for word, n in _subject(each).items()}

    own, shared = weighted(bundle), Counter[int]()
    for word, weight in own.items():
        shared.update(dict.fromkeys(holders(word), round(100 * weight**2)))
    likeliest = sorted(shared, key=lambda id: (-shared[id], id))
    ids = {id for pool in pools for id in [each for each in likeliest if each in pool][:CANDIDATES]}
    embedding = Embedding.get_or_none(Embedding.bundle == bundle.id)
    vectors = Embedding.vectors(embedding.model, {bundle.id, *ids}) if embedding else {}
    found = {}
    for other in load_rows(Bundle, ids):
        by_words = _cosine(own, weighted(other))
        if {bundle.id, other.id} <= vectors.keys():
            by_meaning = _cosine(*(dict(enumerate(array("b", vectors[each.id]))) for each in (bundle, other)))
            if by_words >= LEAST_BY_WORDS and (by_both := (by_words + by_meaning) / 2) >= LEAST_BY_BOTH:
                found[other.id] = by_both
        elif by_words >= LEAST_BY_WORDS_ALONE:
            found[other.id] = by_words
    return found


def _subject(bundle: Bundle) -> dict[Forms, float]:
    """The words that say what it does. Its vendor's name, as in SonataCore and SonataMedia, is not one."""
    owner = split_folder(bundle.name)[0].rpartition("/")[0].rpartition("/")[2]
    initials = "".join(filter(str.isupper, owner)).lower()
    vendors = (owner.lower(), initials, (bundle.package or "").partition("/")[0])
    left_out = COMMON | FILLER | set(subject_of(owner).split())
    found: dict[Forms, float] = {}
    for text, weight in (
        (subject_of(bundle.name), IN_NAME),
        (" ".join((*bundle.keywords, *bundle.topics)), IN_KEYWORDS),
        (" ".join(descriptions(bundle)), IN_DESCRIPTION),
    ):
        for word in re.findall("[a-z]{2,30}", text.lower()):
            if word not in left_out and not any(vendor.startswith(word) for vendor in vendors):
                found.setdefault(forms(word), weight)
    return dict(list(found.items())[:MOST_WORDS])


def _cosine(one: Mapping[Any, float], other: Mapping[Any, float]) -> float:
    lengths = math.hypot(*one.values()) * math.hypot(*other.values())
    return sum(value * other.get(key, 0) for key, value in one.items()) / lengths if lengths else 0
