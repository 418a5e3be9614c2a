"""Keeps the index of each listed bundle's words.

A term is a word behind a digit, its level, which says how prominent the word is in the bundle. The ranking
needs nothing else, so it does not depend on bm25 or ts_rank, which disagree with each other.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Sequence

import peewee

from ..rows import assign, tuples
from . import fulltext
from .bundle import Bundle
from .fetched import Outline
from .git_data import Readme, StoredOutline
from .words import FILLER, name_words, text_words, whole_name

README_BYTES = 32_000
OFTEN, MAIN_WORDS = 4, 20

# The numbers are stored. KEYWORDS, DESCRIPTION and MAIN each also hold the words of the level before them.
# The last two do not, since a search would then read most bundles three times for a common word.
WHOLE_NAME, NAME, KEYWORDS, DESCRIPTION, MAIN, SUBJECT, MENTIONED = 0, 1, 2, 3, 6, 4, 5


def index_bundles(bundles: Sequence[Bundle]) -> None:
    """Index those whose texts changed, in the caller's transaction. The caller saves them."""
    stale = {bundle.id: bundle for bundle in bundles if bundle.indexed != _digest(bundle)}
    if not stale:
        return
    starts = Readme.select(Readme.bundle, peewee.fn.substr(Readme.data, 1, README_BYTES).coerce(False))
    readmes = dict(tuples(starts.where(Readme.bundle.in_(list(stale)))))
    outlines = StoredOutline.of(stale.keys())
    for id, bundle in stale.items():
        fulltext.put(id, _terms(bundle, (readmes.get(id) or b"").decode(errors="replace"), outlines[id]))
        assign(bundle, indexed=_digest(bundle))


def having(level: int, words: Sequence[str]) -> list[int]:
    """The ids of the bundles that have any of the words at this level. A word that ends in * is a prefix."""
    return having_each([(level, words)])[0]


def having_each(choices: Iterable[tuple[int, Sequence[str]]]) -> list[list[int]]:
    """What `having` gives for each level and its words, from one statement."""
    return fulltext.matching([[f"{level}{word}" for word in _needed(words)] for level, words in choices])


def in_use(level: int, words: Iterable[str]) -> list[str]:
    """Those of the words that some bundle has at this level."""
    return [term[1:] for term in fulltext.existing(f"{level}{word}" for word in words)]


def rarity(bundles_with_it: int, bundles: int) -> float:
    """BM25's inverse document frequency. A word that no bundle has is as rare as one that one has."""
    count = max(bundles_with_it, 1)
    return math.log(1 + (max(bundles, count) - count + 0.5) / (count + 0.5))


def descriptions(bundle: Bundle) -> list[str]:
    """What its host and its composer.json say that it does."""
    given = (bundle.github.get("description"), bundle.manifest.get("description"))
    return list(dict.fromkeys(filter(None, given)))


def _needed(words: Sequence[str]) -> list[str]:
    """The database would read the bundles of "service*" again after those of "servic*"."""
    prefixes = {word[:-1] for word in words if word.endswith("*")}
    return sorted({w for w in words if not any(w.startswith(each) and w != f"{each}*" for each in prefixes)})


def _digest(bundle: Bundle) -> str:
    """The README and outline are not at hand, so `Bundle.judge` clears the digest when they are read."""
    described = f"{bundle.github.get('description') or ''} {bundle.manifest.get('description') or ''}"
    texts = (bundle.name, bundle.package, bundle.topics, bundle.keywords, described)
    return hashlib.blake2b(ascii(texts).encode(), digest_size=8).hexdigest()


def _terms(bundle: Bundle, readme: str, outline: Outline) -> set[str]:
    # The host, or the folders above a local repository, are no part of its subject.
    names = [
        "/".join(name.split("/")[-2:]).removesuffix(".git") for name in (bundle.name, bundle.package) if name
    ]
    short = [name.rpartition("/")[2] for name in names if name.lower().endswith("bundle")]
    terms = {f"{WHOLE_NAME}{whole_name(name)}" for name in (*names, *short)}
    counts = text_words(f"{readme}\n{outline.docs}")
    often = [word for word, count in counts.items() if count >= OFTEN]
    levels = {
        NAME: name_words("/".join(names)),
        KEYWORDS: text_words(" ".join((*bundle.topics, *bundle.keywords))),
        DESCRIPTION: text_words(" ".join(descriptions(bundle))),
        MAIN: _main_words(counts),
        SUBJECT: [*text_words(f"{outline.files} {outline.options}"), *often],
        MENTIONED: counts,
    }
    words: set[str] = set()
    for level, more in levels.items():
        new = set(more) - words
        words |= new
        terms.update(f"{level}{word}" for word in (new if level in (SUBJECT, MENTIONED) else words))
    return terms


def _main_words(counts: Counter[str]) -> list[str]:
    """Those that a text repeats most. Unlike those that it has often, they do not grow with its length."""
    repeated = [word for word, count in counts.items() if count > 1 and word not in FILLER]
    return sorted(repeated, key=lambda word: (-counts[word], word))[:MAIN_WORDS]
