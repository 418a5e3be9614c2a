"""How well bundles match the words of a query: rare words count for more, and so do prominent ones."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy

from ...models.bundles.search import (
    DESCRIPTION,
    KEYWORDS,
    MAIN,
    MENTIONED,
    NAME,
    SUBJECT,
    having_each,
    rarity,
)
from .candidates import Candidates
from .english import forms, loose_forms

MENTION = 0.15
REPEATED = 0.55  # With more, a high score could lift a README above a description.
# A word is worth the first row that applies.
PROMINENCE = (
    # level, whether a loose form will do, worth
    (NAME, False, 1.0),
    (KEYWORDS, False, 0.85),
    (DESCRIPTION, False, 0.8),
    (MAIN, True, REPEATED),
    (SUBJECT, True, 0.35),
    (MENTIONED, True, MENTION),
)
OTHER_FORM = 0.95  # What is left of a prominent word's worth where only its stem is the same.


class WordMatches:
    """What each word is worth in each candidate. Only the candidates have a say in how rare a word is."""

    def __init__(self, words: Sequence[str], candidates: Candidates) -> None:
        #: One row for each word, and one column for each candidate.
        self.worth = numpy.array([_worth(*each, candidates) for each in _with_neighbours(words)])
        counts = numpy.count_nonzero(self.worth, axis=1).tolist()
        weights = [rarity(count, len(candidates)) for count in counts]
        #: From 0 to 1 for each candidate. It is 1 where all the words are in the name.
        self.relevance = numpy.average(self.worth, axis=0, weights=weights)
        #: The words that no candidate has.
        self.unknown = [word for word, count in zip(words, counts, strict=True) if not count]


def _worth(word: str, compounds: list[str], candidates: Candidates) -> numpy.ndarray:
    sure = [*forms(word), *compounds]
    choices = [(level, [*sure, *loose_forms(word)] if loose else sure) for level, loose, _ in PROMINENCE]
    choices.append((DESCRIPTION, [word, f"{word}s", *compounds]))
    *found, typed = map(candidates.among, having_each(choices))
    worth = numpy.select(found, [value for *_, value in PROMINENCE])
    # "Customer" and "custom" share a stem, so the word as it was typed is worth a little more.
    return numpy.where((worth > REPEATED) & ~typed, worth * OTHER_FORM, worth)


def _with_neighbours(words: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each word, and its compounds with the words beside it: "web socket" also finds "websocket"."""
    for word in words:
        yield word, ["".join(pair) for pair in pairwise(words) if word in pair]
