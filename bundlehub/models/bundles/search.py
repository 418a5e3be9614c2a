"""Finds listed bundles by words, and keeps the index for that.

A term is a word behind a digit that says how prominent it is in the bundle. So the index alone gives
the relevance, where bm25 and ts_rank would read every match and disagree with each other.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import peewee

from ...composer.symfony import parse_minor
from ..rows import assign, tuples
from . import fulltext
from .bundle import LISTED, Bundle
from ...bundles.search.english import forms
from .git_data import Readme
from .lookups import BEST_FIRST
from .words import name_words, query_words, split_version, text_words, whole_name

README_BYTES = 32_000
OFTEN = 4
SHORTEST_PREFIX = 3

# From NAME on, each level also holds the words of those before it.
WHOLE_NAME, NAME, KEYWORDS, DESCRIPTION, SUBJECT, ANYWHERE = range(6)

# The first line that all the words meet gives the points that are added to the score.
RELEVANCE = (
    # level, whether the start of a word will do, points
    (NAME, False, 100),
    (KEYWORDS, False, 80),
    (DESCRIPTION, False, 65),
    (NAME, True, 60),
    (SUBJECT, True, 30),
)
# For any of the words outside the README. It is more than a README and a score can make up for.
PROMINENT_POINTS = 150
NAMED_POINTS = 15  # For any of several words in the names.
AS_TYPED_POINTS = 20  # For all the words outside the README, since "customer" and "custom" share a stem.
WHOLE_NAME_POINTS = 1000


def search(words: str, *, symfony: str | None = None) -> peewee.ModelSelect:
    """The listed bundles that have all the words, best first. With no words, that is all of them.

    A Symfony version among the words stands in for `symfony`. Raises BadInput if that is no version.
    """
    words, typed_version = split_version(words)
    query = listed(symfony or typed_version)
    wanted = query_words(words)
    order: tuple[Any, ...] = BEST_FIRST
    if wanted is None:
        query = query.where(Bundle.id.is_null())
    elif wanted:
        query = query.where(has(groups(wanted, ANYWHERE, prefix=True)))
        order = ((relevance(wanted, whole_name(words)) + Bundle.score).desc(), *order)
    ordered: peewee.ModelSelect = query.order_by(*order)
    return ordered


def listed(symfony: str | None = None) -> Any:
    query = Bundle.select().where(Bundle.status.in_(LISTED))
    return query.where(Bundle.declares(parse_minor(symfony))) if symfony else query


def index_bundles(bundles: Sequence[Bundle]) -> None:
    """Index those whose texts changed, in the caller's transaction. The caller saves them."""
    stale = {bundle.id: bundle for bundle in bundles if bundle.indexed != _digest(bundle)}
    if not stale:
        return
    starts = Readme.select(Readme.bundle, peewee.fn.substr(Readme.data, 1, README_BYTES).coerce(False))
    readmes = dict(tuples(starts.where(Readme.bundle.in_(list(stale)))))
    for id, bundle in stale.items():
        fulltext.put(id, _terms(bundle, (readmes.get(id) or b"").decode(errors="replace")))
        assign(bundle, indexed=_digest(bundle))


def relevance(words: list[str], name: str) -> Any:
    cases = [(has([[f"{WHOLE_NAME}{name}"]]), WHOLE_NAME_POINTS)] if name else []
    cases += [(has(groups(words, level, prefix=prefix)), points) for level, prefix, points in RELEVANCE]
    total: Any = peewee.Case(None, cases, 0) + points_for(features_any(words), PROMINENT_POINTS)
    if len(words) > 1:
        total += points_for(_has_any(groups(words, NAME, prefix=False)), NAMED_POINTS)
    as_typed = [[f"{DESCRIPTION}{word}", f"{DESCRIPTION}{word}s"] for word in words]
    return total + points_for(has(as_typed), AS_TYPED_POINTS)


def points_for(condition: Any, points: int) -> Any:
    return peewee.Case(None, [(condition, points)], 0)


def features_any(words: list[str]) -> Any:
    """Whether a bundle has any of the words outside its README."""
    return _has_any([*groups(words, DESCRIPTION, prefix=False), *groups(words, NAME, prefix=True)])


def groups(words: list[str], level: int, *, prefix: bool) -> list[list[str]]:
    """For each word, the terms that stand for it."""
    return [[f"{level}{form}" for form in _forms(word, prefix=prefix)] for word in words]


def has(term_groups: list[list[str]]) -> Any:
    return Bundle.id.in_(fulltext.matching(term_groups))


def _forms(word: str, *, prefix: bool) -> Sequence[str]:
    found = forms(word)
    if not prefix or len(word) < SHORTEST_PREFIX or found[0].endswith("*"):
        return found
    return [f"{word}*", *(form for form in found if not form.startswith(word))]


def _has_any(term_groups: list[list[str]]) -> Any:
    return has([[term for group in term_groups for term in group]])


def _digest(bundle: Bundle) -> str:
    """The README is not at hand, so `Bundle.judge` clears the digest whenever one has been read."""
    texts = (bundle.name, bundle.package, bundle.topics, bundle.keywords, _descriptions(bundle))
    return hashlib.blake2b(ascii(texts).encode(), digest_size=8).hexdigest()


def _descriptions(bundle: Bundle) -> str:
    return f"{bundle.github.get('description') or ''} {bundle.manifest.get('description') or ''}"


def _terms(bundle: Bundle, readme: str) -> set[str]:
    # The host, or the folders above a local repository, are no part of its subject.
    names = [
        "/".join(name.split("/")[-2:]).removesuffix(".git") for name in (bundle.name, bundle.package) if name
    ]
    short = [name.rpartition("/")[2] for name in names if name.lower().endswith("bundle")]
    terms = {f"{WHOLE_NAME}{whole_name(name)}" for name in (*names, *short)}
    counts = text_words(readme)
    levels = {
        NAME: name_words("/".join(names)),
        KEYWORDS: text_words(" ".join((*bundle.topics, *bundle.keywords))),
        DESCRIPTION: text_words(_descriptions(bundle)),
        SUBJECT: [word for word, count in counts.items() if count >= OFTEN],
        ANYWHERE: counts,
    }
    words: set[str] = set()
    for level, more in levels.items():
        words.update(more)
        terms.update(f"{level}{word}" for word in words)
    return terms
