"""Cuts what a bundle says about itself into passages that are short enough for the model."""

import re

from ...models.bundles.bundle import Bundle
from ...models.bundles.git_data import StoredOutline
from ...models.bundles.lookups import readme_of
from ...models.bundles.search import descriptions
from ...models.bundles.words import COMMON, spelled_out, subject_of

SUMMARY_CHARACTERS, TEXT_CHARACTERS = 2000, 16_000
PASSAGE_WORDS, PASSAGES_PER_TEXT = 90, 4
OUTLINE_WEIGHT = 0.6  # Of each of its three texts. The summary and the README weigh 1 each.

_CODE = re.compile(r"```.*?(?:```|\Z)|<!--.*?(?:-->|\Z)|^(?: {4}|\t|\.\. )[^\n]*", re.S | re.M)
_IMAGE_TAG_OR_ADDRESS = re.compile(r"!\[[^\[\]]*\]|<[^<>]*>|https?://[^\s)]+|\]\([^()]*\)")
_WORD = re.compile(r"[^\W_]+[.,]?")


def passages_of(bundle: Bundle) -> dict[str, float]:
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
