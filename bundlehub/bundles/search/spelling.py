"""Suggests a spelling for the words that no bundle has."""

from collections.abc import Collection, Sequence

from ...models.bundles.search import DESCRIPTION, having, in_use
from .candidates import Candidates
from .english import respellings


def respell(words: Sequence[str], unknown: Collection[str], candidates: Candidates) -> str | None:
    """The words with their typos mended, or None if there is nothing to mend."""
    mended = [_commonest_respelling(word, candidates) if word in unknown else word for word in words]
    return " ".join(mended) if mended != list(words) else None


def _commonest_respelling(word: str, candidates: Candidates) -> str:
    """The one that most of the bundles have outside their READMEs, or else the word itself."""
    guesses = sorted(in_use(DESCRIPTION, respellings(word)))
    counts = {guess: int(candidates.among(having(DESCRIPTION, [guess])).sum()) for guess in guesses}
    return max(filter(counts.get, guesses), key=counts.__getitem__, default=word)
