"""The other words that a typed one may stand for: its inflections, and what it may be a typo of."""

import re
from functools import lru_cache
from string import ascii_lowercase

import Stemmer

SHORTEST_TYPO, LONGEST_TYPO = 4, 20
SHORTEST_PREFIX = 3
SHORTEST_ROOT = 5  # A shorter one would start too many other words, as "cach" starts "cachet".

_ENDINGS = (
    "",
    "e",
    "s",
    "es",
    "ed",
    "ing",
    "ings",
    "y",
    "ies",
    "ied",
    "ying",
    "ly",
    "er",
    "ers",
    "ion",
    "ions",
)


@lru_cache(maxsize=1024)
def forms(word: str) -> tuple[str, ...]:
    """What matches the words with this one's Snowball stem. A form that ends in * is a prefix.

    The index holds words as they were written, which prefixes and spelling need. So a query names their
    common root, or spells out the forms of a short one. A form that is no word merely matches nothing.
    """
    if len(word) < 3 or not (word.isascii() and word.isalpha()):
        return (word,)
    stem_of = Stemmer.Stemmer("english").stemWord  # One cannot be shared between threads.
    # The stemmer takes the s of "menus" for that of "status".
    singular = word[:-1] if word.endswith("us") and len(word) > 4 else word
    stem = stem_of(singular)
    root = stem[:-1] if stem.endswith(("i", "e")) else stem  # As in "entity" and "combining".
    if len(root) >= SHORTEST_ROOT and word.startswith(root):
        return (f"{root}*",)
    guesses = {start + ending for start in (stem, root, stem + stem[-1]) for ending in _ENDINGS}
    stems = (stem, stem_of(word))
    return tuple(sorted({word, f"{singular}s", *(guess for guess in guesses if stem_of(guess) in stems)}))


def loose_forms(word: str) -> tuple[str, ...]:
    """What is less sure to mean the same: the words that start with it, and "log" for "logger"."""
    if len(word) < SHORTEST_PREFIX:
        return ()
    agent = re.fullmatch(r"([a-z]{3,})[eo]rs?", word)
    return (f"{word}*", *(forms(f"{agent[1]}ing") if agent else ()))


def respellings(word: str) -> set[str]:
    """Everything that differs by one letter more, less or other, or by two neighbours swapped."""
    if not (SHORTEST_TYPO <= len(word) <= LONGEST_TYPO and word.isascii()):
        return set()
    found = set()
    for place in range(len(word) + 1):
        before, after = word[:place], word[place:]
        found |= {before + after[1:], before + after[1:2] + after[:1] + after[2:]}
        found |= {before + letter + rest for letter in ascii_lowercase for rest in (after, after[1:])}
    return found - {word}
