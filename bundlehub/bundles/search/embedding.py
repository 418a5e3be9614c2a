"""Gives each bundle a vector of what it says about itself, cut into passages that the model can take."""

import hashlib
import re

from ...models.bundles.bundle import Bundle
from ...models.bundles.embeddings import Embedding
from ...models.bundles.git_data import StoredOutline
from ...models.bundles.lookups import readme_of
from ...models.bundles.search import descriptions
from ...models.bundles.words import COMMON, spelled_out, subject_of
from .model import Model

SUMMARY_CHARACTERS, TEXT_CHARACTERS = 2000, 16_000
PASSAGE_WORDS, PASSAGES_PER_TEXT = 90, 4
OUTLINE_WEIGHT = 0.6  # Of each of its three texts. The summary and the README weigh 1 each.
SCALE = 127  # Each number of a stored vector is one signed byte.

_CODE = re.compile(r"```.*?(?:```|\Z)|<!--.*?(?:-->|\Z)|^(?: {4}|\t|\.\. )[^\n]*", re.S | re.M)
_IMAGE_TAG_OR_ADDRESS = re.compile(r"!\[[^\[\]]*\]|<[^<>]*>|https?://[^\s)]+|\]\([^()]*\)")
_WORD = re.compile(r"[^\W_]+[.,]?")


def embedding_of(bundle: Bundle, model: Model) -> Embedding:
    """The row that the bundle should have. The model runs only if the stored one is of another text."""
    passages = _passages(bundle)
    digest = hashlib.blake2b(ascii((bundle.id, model.key, passages)).encode(), digest_size=4).digest()
    row = Embedding(bundle=bundle.id, model=model.key, digest=int.from_bytes(digest), indexed=bundle.indexed)
    stored = Embedding.get_or_none(Embedding.bundle == bundle.id, Embedding.digest == row.digest)
    if stored:
        row.vector = bytes(stored.vector)
    else:
        vector = model.embed(passages)
        row.vector = (vector * (SCALE / abs(vector).max())).round().astype("int8").tobytes()
    return row


def _passages(bundle: Bundle) -> dict[str, float]:
    """Each passage, and its weight in the bundle's vector."""
    outline = StoredOutline.of([bundle.id])[bundle.id]
    found = {_summary(bundle): 1.0}
    for text, weight in (
        (readme_of(bundle) or "", 1),
        (outline.docs, OUTLINE_WEIGHT),
        (_spelled_out(outline.files), OUTLINE_WEIGHT),
        (_spelled_out(outline.options), OUTLINE_WEIGHT),
    ):
        passages = _first_passages(text)
        # They point in different directions, so the length of their sum grows only with this root.
        found = {passage: weight / len(passages) ** 0.5 for passage in passages} | found
    return found


def _summary(bundle: Bundle) -> str:
    keywords = dict.fromkeys(each.lower() for each in (*bundle.keywords, *bundle.topics))
    parts = (
        subject_of(bundle.name) or subject_of(bundle.package or ""),  # As for Cron/Symfony-Bundle.
        *descriptions(bundle),
        ", ".join(each for each in keywords if each not in COMMON),
    )
    return ". ".join(parts)[:SUMMARY_CHARACTERS]


def _spelled_out(names: str) -> str:
    return ", ".join(map(spelled_out, names.split(", ")))


def _first_passages(text: str) -> list[str]:
    """The start of the text, without badges, links and code."""
    words = _WORD.findall(_IMAGE_TAG_OR_ADDRESS.sub(" ", _CODE.sub(" ", text[:TEXT_CHARACTERS])))
    starts = range(0, len(words), PASSAGE_WORDS)[:PASSAGES_PER_TEXT]
    return [" ".join(words[start : start + PASSAGE_WORDS]) for start in starts]
