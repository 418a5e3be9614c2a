"""How well bundles match the words of a query: rare words count for more, and so do prominent ones."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, repeat
from operator import add, mul

from ...models.bundles.search import DESCRIPTION, KEYWORDS, MAIN, MENTIONED, NAME, SUBJECT, having_each
from .english import forms, loose_forms

MENTION = 0.15
# A word is worth the first row that applies.
PROMINENCE = (
    # level, whether a loose form will do, worth
    (NAME, False, 1.0),
    (KEYWORDS, False, 0.85),
    (DESCRIPTION, False, 0.8),
    (MAIN, True, 0.55),  # With more, a high score could lift a README above a description.
    (SUBJECT, True, 0.35),
    (MENTIONED, True, MENTION),
)
OTHER_FORM = 0.95  # What is left of a prominent word's worth where only its stem is the same.


class WordMatches:
    """The bundles that have each word.

    Only those `among` have a say in how rare a word is. The caller leaves the others out of its results.
    """

    def __init__(self, words: Sequence[str], among: set[int]) -> None:
        self.featuring: set[int] = set()  # Any of the words is in their names, keywords or descriptions.
        self.mentioning_often: set[int] = set()
        self._worth = [self._look_up(word, compounds) for word, compounds in _with_neighbours(words)]
        counts = [len(among.intersection(worth)) for worth in self._worth]
        self._weights = [rarity(count, len(among)) for count in counts]
        #: The words that no bundle has.
        self.unknown = [word for word, count in zip(words, counts, strict=True) if not count]

    def having_all(self) -> set[int]:
        rarest, *others = sorted(self._worth, key=len)
        ids: Iterable[int] = rarest
        for worth in others:
            ids = filter(worth.__contains__, ids)
        return set(ids)

    def having_any(self, ids: set[int]) -> set[int]:
        return {id for worth in self._worth for id in ids if id in worth}

    def words_about(self, id: int) -> set[int]:
        """The places in the query of the words that the bundle does more than mention."""
        return {place for place, worth in enumerate(self._worth) if worth.get(id, 0) > MENTION}

    def relevance(self, ids: Sequence[int]) -> list[float]:
        """From 0 to 1 for each bundle. It is 1 where all the words are in the name."""
        totals: Iterable[float] = repeat(0.0)
        for weight, worth in zip(self._weights, self._worth, strict=True):
            share, values = weight / sum(self._weights), map(worth.get, ids, repeat(0.0))
            totals = map(add, totals, map(mul, values, repeat(share)))
        return list(totals)

    def _look_up(self, word: str, compounds: list[str]) -> dict[int, float]:
        sure = [*forms(word), *compounds]
        rows = PROMINENCE[::-1]  # A bundle that is in several gets the worth of the best, which comes last.
        choices = [(level, [*sure, *loose_forms(word)] if loose else sure) for level, loose, _ in rows]
        # "Customer" and "custom" share a stem, so the word as it was typed is worth a little more.
        *found, typed = having_each([*choices, (DESCRIPTION, [word, f"{word}s", *compounds])])
        worth: dict[int, float] = {}
        for (level, _, value), ids in zip(rows, found, strict=True):
            worth.update(zip(ids, repeat(value)))
            if level in (MAIN, SUBJECT):
                self.mentioning_often.update(ids)
            elif level == DESCRIPTION:
                featuring = set(ids)
        self.featuring |= featuring
        for id in featuring.difference(typed):
            worth[id] *= OTHER_FORM
        return worth


def rarity(bundles_with_it: int, bundles: int) -> float:
    """BM25's inverse document frequency. A word that no bundle has is as rare as one that one has."""
    count = max(bundles_with_it, 1)
    return math.log(1 + (max(bundles, count) - count + 0.5) / (count + 0.5))


def _with_neighbours(words: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each word, and its compounds with the words beside it: "web socket" also finds "websocket"."""
    for word in words:
        yield word, ["".join(pair) for pair in pairwise(words) if word in pair]
