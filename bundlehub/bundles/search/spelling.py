"""Suggests a spelling for the words that no bundle has."""

from collections.abc import Collection, Sequence

from ...models.bundles.search import DESCRIPTION, having, in_use
from .english import respellings


def respell(words: Sequence[str], unknown: Collection[str], among: set[int]) -> str | None:
    """The words with their typos mended, or None if there is nothing to mend."""
    mended = [_commonest_respelling(word, among) if word in unknown else word for word in words]
    return " ".join(mended) if mended != list(words) else None


def _commonest_respelling(word: str, among: set[int]) -> str:
    """The one that most of the bundles have outside their READMEs, or else the word itself."""
    guesses = sorted(in_use(DESCRIPTION, respellings(word)))
    votes = {
        guess: count for guess in guesses if (count := len(among.intersection(having(DESCRIPTION, [guess]))))
    }
    return max(votes, key=votes.__getitem__, default=word)
