"""The one ranked list. The database only says which bundles have a word, so both databases rank alike."""

from dataclasses import dataclass

from ...models.bundles.listing import TOP_STANDING, Listing, dead_among
from ...models.bundles.search import WHOLE_NAME, having
from ...models.bundles.words import bare, query_words, whole_name
from ...settings import get_settings
from .by_meaning import MeaningMatches
from .by_words import WordMatches
from .model import get_model
from .spelling import respell

# These were chosen on the tuning needs of the `search` benchmark.
MEANING_SHARE = 0.7  # Of the relevance, where the bundle has a vector. The words give the rest.
SCORE_SHARE = 0.25  # A score of 0 takes this much off the relevance, and one of 100 nothing.
LEAST_RELEVANCE = 0.15  # For a bundle that has only some of the words, and only in its README or outline.
LEAST_COSINE, LEAST_COSINE_WITH_A_WORD = 0.3, 0.2
# A bundle does a dead one's job if their vectors are this close. Without vectors, it must be about the same
# typed words and have this share of the dead one's relevance. With less, it merely has a word in common.
SAME_JOB_COSINE, SAME_JOB_RELEVANCE = 0.5, 0.5
LEADING = 90  # The first three pages. Further down, only its low score holds a dead bundle back.


@dataclass(frozen=True)
class Ranking:
    ids: list[int]
    spelling: str | None = None


def rank(query: str, listing: Listing) -> Ranking | None:
    """The listing's bundles that match, in its order. None if the query narrows nothing, as "bundle" does."""
    if not (words := query_words(query)):
        return Ranking([]) if words is None else None
    standings = listing.standings()
    # A bundle that the person may not see has no say, not even in how rare a word is or how it is spelt.
    unfiltered = Listing(public_only=listing.public_only)
    visible = set(standings) if listing == unfiltered else unfiltered.id_set()
    by_words, model = WordMatches(words, visible), get_model(get_settings())
    by_meaning = MeaningMatches(bare(query), model) if model else None
    named = visible.intersection(having(WHOLE_NAME, [name])) if (name := whole_name(query)) else set()
    spelling = None if named else respell(words, by_words.unknown, visible)
    found = named | _worth_showing(by_words, by_meaning)
    if listing.sort != "best":
        return Ranking([id for id in listing.ids() if id in found], spelling)

    shown = sorted(found.intersection(standings))  # Bundles of equal merit keep this order.
    relevances = by_words.relevance(shown)
    if by_meaning:
        relevances = by_meaning.blend(shown, relevances, MEANING_SHARE)
    least, step = 1 - SCORE_SHARE, SCORE_SHARE / TOP_STANDING
    merits = [each * (least + step * standings[id]) for id, each in zip(shown, relevances, strict=True)]
    ranked = [shown[place] for place in sorted(range(len(shown)), key=merits.__getitem__, reverse=True)]
    ranked[:LEADING] = _maintained_first(ranked[:LEADING], by_words, by_meaning)
    return Ranking(sorted(ranked, key=named.__contains__, reverse=True) if named else ranked, spelling)


def _worth_showing(by_words: WordMatches, by_meaning: MeaningMatches | None) -> set[int]:
    found = by_words.featuring | by_words.having_all()
    doubtful = list(by_words.mentioning_often - found)
    found |= {
        id for id, n in zip(doubtful, by_words.relevance(doubtful), strict=True) if n >= LEAST_RELEVANCE
    }
    if by_meaning:
        found |= by_meaning.at_least(LEAST_COSINE)
        found |= by_words.having_any(by_meaning.at_least(LEAST_COSINE_WITH_A_WORD) - found)
    return found


def _maintained_first(ids: list[int], by_words: WordMatches, by_meaning: MeaningMatches | None) -> list[int]:
    """Move each maintained bundle up to just above the first dead one that does the same job."""
    words = {id: by_words.words_about(id) for id in ids}
    relevance = dict(zip(ids, by_words.relevance(ids), strict=True))

    def same_job(old: int, new: int) -> bool:
        if by_meaning and (cosine := by_meaning.between(old, new)) is not None:
            return cosine >= SAME_JOB_COSINE
        is_about_the_same = bool(words[old]) and words[old] <= words[new]
        return is_about_the_same and relevance[new] >= SAME_JOB_RELEVANCE * relevance[old]

    dead, places = dead_among(ids), {id: float(place) for place, id in enumerate(ids)}
    for place, id in enumerate(ids):
        if id not in dead:
            above = (other for other in ids[:place] if other in dead and same_job(other, id))
            places[id] = places[next(above, id)] - 0.5
    return sorted(ids, key=places.__getitem__)
