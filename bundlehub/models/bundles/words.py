"""Turns names, prose and queries into search words, the same for every database."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

from ...clock import now
from ...composer.symfony import RELEASE_DATES, is_long_term, released

MAX_WORD = 64
MAX_QUERY = 500
MAX_QUERY_WORDS = 8

# Nearly every bundle has these, or could, so they tell none from another.
COMMON = frozenset({"symfony", "bundle", "bundles", "php", "a", "an", "and", "for", "in", "is", "of", "on"})
COMMON |= {"or", "the", "to", "with"}
# People type these around what they need. A query leaves them out, unless it has no other word.
FILLER = frozenset({"i", "me", "my", "we", "our", "you", "your", "it", "its", "this", "that", "some", "any"})
FILLER |= {"how", "what", "which", "who", "when", "do", "does", "can", "want", "need", "be", "are", "each"}
FILLER |= {"as", "at", "by", "from", "into", "after", "before", "between", "every", "use", "using", "via"}

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han put no space between words.
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+")
# HWIOAuth may be HWIO Auth or HWI OAuth, so both cuts are made, and neighbours are joined again.
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z\d])|(?<=\d)(?=\D)|(?<=[A-Z])(?=[A-Z]{1,2}[a-z]|\d)")
_NAME_PART = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z]?[^A-Z]+|[A-Z]")
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_STROKED = dict(zip("øØłŁđĐıæÆœŒ", [*"oOlLdDi", "ae", "Ae", "oe", "Oe"], strict=True))
_URL = re.compile(r"https?://[^\s)>\"']+")
_VERSION = re.compile(
    r"(?<![^\s(])(?:(?P<of>symfony|sf|php)(?: version)?[ :-]{0,3})?(?:[v^~]|>=)?"
    r"(?P<major>\d\d?)(?:\.(?P<minor>\d|[x*])(?:\.[\dx*]{1,3})?)?\+?(?:[.!;]+(?!\S)|(?![^\s,)?]))",
    re.I | re.ASCII,
)
_ADDRESS = re.compile(
    r"(?:(?:\w+://)?(?:www\.)?packagist\.org/packages/|\w+://[^/\s]+/|git@[^:\s]+:|(?:www\.)?github\.com/)"
    r"([^/\s]+/[^/\s#?]+)\S*",
    re.I,
)


def name_words(name: str) -> set[str]:
    """Every run of a name's parts: knp-menu-bundle and KnpMenuBundle both give menu, knpmenu and so on."""
    words = set(_pairs(name))
    for segment in _plain(name).split("/"):
        words.update(_runs([part for word in _WORD.findall(segment) for part in _HUMP.split(word)], 10))
    return words - COMMON


def text_words(text: str) -> Counter[str]:
    """How often each word stands in prose. Addresses, such as those of badges, say nothing of the subject."""
    text = _plain(_URL.sub(" ", text))
    counts = Counter(_pairs(text))
    for word, count in Counter(_WORD.findall(text)).items():
        for each in _with_parts(word[:MAX_WORD]):
            counts[each] += count
    return counts


def split_version(query: str) -> tuple[str, str | None]:
    """The query without its versions of Symfony and PHP, and the last of Symfony's."""
    minors: list[str] = []

    def take(found: re.Match[str]) -> str:
        product = (found["of"] or "").lower()
        if product != "php" and (minor := _minor(found["major"], found["minor"], named=bool(product))):
            minors.append(minor)
        elif product != "php":
            return found[0]
        return ""

    rest = " ".join(_VERSION.sub(take, query.strip()[:MAX_QUERY]).split())
    return rest.replace("()", "").strip(" ,"), minors[-1] if minors else None


def query_words(query: str) -> list[str] | None:
    """The words to look for. None where the query has text but no word, as with an emoji."""
    text = _plain(bare(query))
    words = [word.casefold()[:MAX_WORD] for word in _WORD.findall(text)]
    words = [word if word in COMMON else word.removesuffix("bundle") for word in words]
    words += [run[n : n + 2] for run in _UNSPACED_RUN.findall(text) for n in range(max(len(run) - 1, 1))]
    if text and not words:
        return None
    words = [word for word in dict.fromkeys(words) if word not in COMMON]
    return ([word for word in words if word not in FILLER] or words)[:MAX_QUERY_WORDS]


def subject_of(name: str) -> str:
    """A repository's name without its owner, as words: KnpLabs/KnpMenuBundle gives "knp menu"."""
    return spelled_out(name.removesuffix(".git").rpartition("/")[2])


def spelled_out(identifier: str) -> str:
    """SoftDeleteListener and soft_delete_listener both give "soft delete listener"."""
    words = _WORD.findall(_plain(identifier))
    parts = [part.casefold() for word in words for part in _NAME_PART.findall(word)]
    return " ".join(part for part in parts if part not in COMMON)


def whole_name(text: str) -> str:
    """One word for every spelling of a name, and none for a phrase. Only a path's last two parts count."""
    text = _plain(bare(text))
    name = "/".join(text.rstrip("/").split("/")[-2:])
    return "" if " " in text else "".join(_WORD.findall(name)).casefold()[: 2 * MAX_WORD]


def _minor(major: str, minor: str | None, *, named: bool) -> str | None:
    """`named` says that the word Symfony stands before it. A major alone means its newest minor."""
    if minor is None or not minor.isdigit():
        series = [each for each in released(now().date()) if each.startswith(f"{major}.")]
        return series[-1] if named and series else None
    if (version := f"{major}.{minor}") not in RELEASE_DATES:
        return None
    # Low numbers are mostly another product's, as in "oauth 2.0" and "bootstrap 5.3".
    likely = version in released(now().date()) and (int(major) >= 6 or is_long_term(version))
    return version if named or likely else None


def bare(query: str) -> str:
    """A pasted address stands for the repository's name."""
    query = query.strip()[:MAX_QUERY]
    return (match[1] if (match := _ADDRESS.fullmatch(query)) else query).removesuffix(".git")


def _plain(text: str) -> str:
    return _NON_ASCII.sub(lambda match: _unaccented(match[0]), text)


@lru_cache(maxsize=8192)
def _unaccented(character: str) -> str:
    if _UNSPACED_RUN.match(character):
        return character if character.isalnum() else ""
    letters = unicodedata.normalize("NFKD", character)
    return "".join(_STROKED.get(each, each) for each in letters if unicodedata.category(each)[0] != "M")


@lru_cache(maxsize=8192)
def _with_parts(word: str) -> tuple[str, ...]:
    return tuple({word.casefold()[:MAX_WORD], *_runs(_HUMP.split(word), 2)} - COMMON)


def _runs(parts: list[str], longest: int) -> Iterator[str]:
    for start in range(len(parts)):
        for end in range(start + 1, min(start + longest, len(parts)) + 1):
            yield "".join(parts[start:end]).casefold()[:MAX_WORD]


def _pairs(text: str) -> Iterable[str]:
    """Each character of an unspaced script, alone and with the next."""
    runs = _UNSPACED_RUN.findall(text)
    return (run[n : n + size] for run in runs for size in (1, 2) for n in range(len(run) - size + 1))
