"""The one ranked list. The database only says which bundles have a word, so both databases rank alike."""

from dataclasses import dataclass

import numpy

from ...models.bundles.listing import TOP_STANDING, Listing, dead_among
from ...models.bundles.search import WHOLE_NAME, having
from ...models.bundles.words import bare, query_words, whole_name
from ...settings import get_settings
from .by_meaning import MeaningMatches
from .by_words import MENTION, REPEATED, WordMatches
from .candidates import Candidates
from .model import get_model
from .spelling import respell

# These were chosen on the tuning needs of the `search` benchmark.
MEANING_SHARE = 0.7  # Of the relevance, where the bundle has a vector. The words give the rest.
SCORE_SHARE = 0.25  # A score of 0 takes this much off the relevance, and one of 100 nothing.
LEAST_RELEVANCE = 0.15  # For a bundle that has only some of the words, and only in its README or outline.
LEAST_COSINE, LEAST_COSINE_WITH_A_WORD = 0.3, 0.2
# A bundle does a dead one's job if their vectors are this close, or if it is about the same typed words and
# has this share of the dead one's relevance. With less, it merely has a word in common.
SAME_JOB_COSINE, SAME_JOB_RELEVANCE = 0.7, 0.625
LEADING = 90  # The first three pages. Further down, only its low score holds a dead bundle back.


@dataclass(frozen=True)
class Ranking:
    ids: list[int]
    spelling: str | None = None


def rank(query: str, listing: Listing) -> Ranking | None:
    """The listing's bundles that match, in its order. None if the query narrows nothing, as "bundle" does."""
    if not (words := query_words(query)):
        return Ranking([]) if words is None else None
    listed, standings = listing.standings()
    # A bundle that the person may not see has no say, not even in how rare a word is or how it is spelt.
    unfiltered = Listing(public_only=listing.public_only)
    visible = listed if listing == unfiltered else list(unfiltered.id_set())
    candidates, model = Candidates(visible), get_model(get_settings())
    by_words = WordMatches(words, candidates)
    by_meaning = MeaningMatches(bare(query), model, candidates) if model else None
    named = candidates.among(having(WHOLE_NAME, [name]) if (name := whole_name(query)) else [])
    spelling = None if named.any() else respell(words, by_words.unknown, candidates)
    found = (named | _worth_showing(by_words, by_meaning)) & candidates.among(listed)
    if listing.sort != "best":
        ids = set(candidates.ids[found].tolist())
        return Ranking([id for id in listing.ids() if id in ids], spelling)

    relevance, standing = _relevance(by_words, by_meaning), candidates.given(listed, standings) / TOP_STANDING
    merit = relevance * (1 - SCORE_SHARE * (1 - standing))
    rows = numpy.flatnonzero(found)
    rows = rows[numpy.argsort(-merit[rows], kind="stable")]
    ranked, top = candidates.ids[rows].tolist(), rows[:LEADING]
    leading = ranked[:LEADING]
    ranked[:LEADING] = _maintained_first(leading, relevance[top].tolist(), by_words.worth[:, top], by_meaning)
    if exact := set(candidates.ids[named].tolist()):
        ranked.sort(key=exact.__contains__, reverse=True)
    return Ranking(ranked, spelling)


def _worth_showing(by_words: WordMatches, by_meaning: MeaningMatches | None) -> numpy.ndarray:
    best = by_words.worth.max(axis=0)
    # More than REPEATED means that the word is in a name, the keywords or a description.
    found: numpy.ndarray = (best > REPEATED) | by_words.worth.all(axis=0)
    found |= (best > MENTION) & (by_words.relevance >= LEAST_RELEVANCE)
    if by_meaning:
        if by_words.unknown:  # It may be nonsense, as "feeding goldfish" is, so the model decides if it can.
            found &= numpy.isnan(by_meaning.cosines)
        found |= by_meaning.cosines >= numpy.where(best > 0, LEAST_COSINE_WITH_A_WORD, LEAST_COSINE)
    return found


def _relevance(by_words: WordMatches, by_meaning: MeaningMatches | None) -> numpy.ndarray:
    if by_meaning is None:
        return by_words.relevance
    by_both = MEANING_SHARE * by_meaning.cosines + (1 - MEANING_SHARE) * by_words.relevance
    return numpy.where(numpy.isnan(by_both), by_words.relevance, by_both)


def _maintained_first(
    ids: list[int], relevances: list[float], worth: numpy.ndarray, by_meaning: MeaningMatches | None
) -> list[int]:
    """Move each maintained bundle up to just above the first dead one that does the same job."""
    relevance = dict(zip(ids, relevances, strict=True))
    words = {id: set(numpy.flatnonzero(each > MENTION)) for id, each in zip(ids, worth.T, strict=True)}

    def same_job(old: int, new: int) -> bool:
        if by_meaning and by_meaning.between(old, new) >= SAME_JOB_COSINE:
            return True
        is_about_the_same = bool(words[old]) and words[old] <= words[new]
        return is_about_the_same and relevance[new] >= SAME_JOB_RELEVANCE * relevance[old]

    dead, places = dead_among(ids), {id: float(place) for place, id in enumerate(ids)}
    for place, id in enumerate(ids):
        if id not in dead:
            above = (other for other in ids[:place] if other in dead and same_job(other, id))
            places[id] = places[next(above, id)] - 0.5
    return sorted(ids, key=places.__getitem__)
