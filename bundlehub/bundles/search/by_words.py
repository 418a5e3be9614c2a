"""How well bundles match the words of a query: rare words count for more, and so do prominent ones."""

import math
from collections.abc import Iterator, Sequence
from collections.abc import Set as AbstractSet
from functools import reduce
from itertools import pairwise

from ...models.bundles.search import ANYWHERE, DESCRIPTION, KEYWORDS, NAME, SUBJECT, having
from .english import forms, loose_forms

# A word is worth the first row that applies.
PROMINENCE = (
    # level, whether a loose form will do, worth
    (NAME, False, 1.0),
    (KEYWORDS, False, 0.85),
    (DESCRIPTION, False, 0.8),
    (DESCRIPTION, True, 0.4),
    (SUBJECT, True, 0.35),
    (ANYWHERE, True, 0.15),
)
OTHER_FORM = 0.95  # What is left of a prominent word's worth where only its stem is the same.


class WordMatches:
    """The bundles that have each word. Only those `among` have a say, even in how rare a word is."""

    def __init__(self, words: Sequence[str], among: AbstractSet[int]) -> None:
        self._among = among
        self.featuring: set[int] = set()  # Any of the words is in their names, keywords or descriptions.
        self.mentioning_often: set[int] = set()
        self._worth = {word: self._look_up(word, compounds) for word, compounds in _with_neighbours(words)}
        first, *others = sorted(self._worth.values(), key=len)
        self.having_all = reduce(lambda ids, worth: worth.keys() & ids, others, set(first))
        #: The words that no bundle has.
        self.unknown = [word for word in words if not self._worth[word]]

    def having_any(self, ids: AbstractSet[int]) -> set[int]:
        return {id for worth in self._worth.values() for id in worth.keys() & ids}

    def relevance(self, ids: Sequence[int]) -> list[float]:
        """From 0 to 1 for each bundle. It is 1 where all the words are in the name."""
        weights = [rarity(len(worth), len(self._among)) for worth in self._worth.values()]
        totals = [0.0] * len(ids)
        for weight, worth in zip(weights, self._worth.values(), strict=True):
            share = weight / sum(weights)
            totals = [total + share * worth.get(id, 0) for id, total in zip(ids, totals, strict=True)]
        return totals

    def _look_up(self, word: str, compounds: list[str]) -> dict[int, float]:
        sure = [*forms(word), *compounds]
        loosely = [*sure, *loose_forms(word)]
        # "Customer" and "custom" share a stem, so the word as it was typed is worth a little more.
        as_typed = having(DESCRIPTION, [word, f"{word}s", *compounds])
        worth: dict[int, float] = {}
        for level, loose, value in reversed(PROMINENCE):
            ids = having(level, loosely if loose else sure) & self._among
            if not ids:
                break  # Each row holds all the bundles of the rows above it.
            worth |= dict.fromkeys(ids, value)
            if level == SUBJECT:
                self.mentioning_often |= ids
            elif not loose:
                self.featuring |= ids
                worth |= dict.fromkeys(ids - as_typed, value * OTHER_FORM)
        return worth


def rarity(bundles_with_it: int, bundles: int) -> float:
    """BM25's inverse document frequency. A word that no bundle has is as rare as one that one has."""
    count = max(bundles_with_it, 1)
    return math.log(1 + (max(bundles, count) - count + 0.5) / (count + 0.5))


def _with_neighbours(words: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each word, and its compounds with the words beside it: "web socket" also finds "websocket"."""
    for word in words:
        yield word, ["".join(pair) for pair in pairwise(words) if word in pair]
