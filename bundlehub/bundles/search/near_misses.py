"""What to offer a person when few bundles have all the words: a spelling, and those with some of them."""

from typing import Any

from ...models.bundles import fulltext
from ...models.bundles.bundle import Bundle
from .english import respellings
from ...models.bundles.lookups import BEST_FIRST
from ...models.bundles.search import ANYWHERE, DESCRIPTION, features_any, groups, has, listed, points_for
from ...models.bundles.words import query_words
from ...models.rows import tuples

MOST_OFFERED = 10


def near_misses(
    query: str, *, symfony: str | None = None, public_only: bool = False
) -> tuple[str | None, list[int]]:
    """The words with their typos mended, if any, and the best ids among those that lack a word as typed.

    With `public_only`, no private bundle has a say, not even in the spelling.
    """
    typed = query_words(query) or []
    anywhere, fitting = listed(), listed(symfony)
    if public_only:
        anywhere, fitting = anywhere.where(Bundle.public), fitting.where(Bundle.public)
    words = [_spelling(word, anywhere) for word in typed]
    if words == typed and len(words) < 2:
        return None, []
    has_all = has(groups(words, ANYWHERE, prefix=True))
    order = [*BEST_FIRST]
    if len(words) > 1:
        featured: Any = sum(points_for(features_any([word]), 1) for word in words)
        order.insert(0, featured.desc())
    found = fitting.select(Bundle.id).where(features_any(words))
    found = (
        found.where(~has_all).order_by(*order) if words == typed else found.order_by(has_all.desc(), *order)
    )
    spelling = " ".join(words) if words != typed else None
    return spelling, [id for (id,) in tuples(found.limit(MOST_OFFERED))]


def _spelling(word: str, bundles: Any) -> str:
    """The word if any of the bundles has it, or else the respelling that most have outside their READMEs."""
    guesses = respellings(word)
    if not guesses or bundles.where(has(groups([word], ANYWHERE, prefix=True))).count():
        return word
    terms = fulltext.existing(f"{DESCRIPTION}{guess}" for guess in sorted(guesses))
    votes = {term: count for term in terms if (count := bundles.where(has([[term]])).count())}
    return max(votes, key=votes.__getitem__).removeprefix(str(DESCRIPTION)) if votes else word
