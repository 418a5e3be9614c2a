"""Version numbers, read and ordered as Composer does."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

MAX_LENGTH = 255
FLAGS = re.ASCII | re.IGNORECASE
SUFFIX = (
    r"[._-]?(?:(?P<stage>stable|beta|b|rc|alpha|a|patch|pl|p)(?P<count>(?:[.-]?\d+)*+))?(?P<dev>[.-]?dev)?"
)

_ALIAS = re.compile(r"([^,\s]++) ++as ++[^,\s]++", re.ASCII)
_STABILITY = re.compile(r"@(?:stable|rc|beta|alpha|dev)\Z", FLAGS)
_BUILD = re.compile(r"([^,\s+]++)\+\S++", FLAGS)
_DOTTED = re.compile(r"v?(?P<numbers>\d{1,5}(?:\.\d++){0,3})" + SUFFIX, FLAGS)
_DATED = re.compile(r"v?(?P<numbers>\d{4}(?:[.:-]?\d\d){1,6}(?:[.:-]?\d{1,3})?)" + SUFFIX, FLAGS)
_SERIES = re.compile(r"v?(\d++(?:\.(?:\d++|[x*])){0,3})\s*+[.-]?dev", FLAGS)
_TOKEN = re.compile(r"\d+|[a-z]+", FLAGS)
_STAGES = {"a": "alpha", "b": "beta", "p": "patch", "pl": "patch", "rc": "RC"}

# PHP's version_compare puts the end of a version after every pre-release word and before every number.
END = -1
_RANKS = {"dev": -5, "alpha": -4, "beta": -3, "RC": -2, "rc": -2, "patch": 2**63}
_OTHER_WORD = -6

Key = tuple[int, ...]

STABLE, DEV = 0, 4
STABILITIES = {"stable": STABLE, "rc": 1, "beta": 2, "alpha": 3, "dev": DEV}


@dataclass(frozen=True, slots=True, order=True)
class Version:
    """A release's version. Two spellings of one version are equal."""

    key: Key = field(repr=False)
    normalised: str = field(compare=False)
    text: str = field(compare=False)
    stable: bool = field(compare=False)


def parse_version(tag: str) -> Version | None:
    """The version that Composer would publish this tag as. It publishes no `dev` tag."""
    return _parse(tag) if len(tag) <= MAX_LENGTH else None


def latest(tag_names: Iterable[str]) -> str | None:
    """The tag of the highest stable version, else of the highest version."""
    ranked = ((version.stable, version.key, name) for name in tag_names if (version := parse_version(name)))
    best = max(ranked, default=None)
    return best[2] if best else None


def in_order(tag_names: Iterable[str]) -> list[str]:
    """The highest version first, then the tags that are no version, by name."""
    keys = [(version.key if (version := parse_version(name)) else (), name) for name in tag_names]
    versions = sorted((pair for pair in keys if pair[0]), reverse=True)
    return [name for _, name in versions] + sorted(name for key, name in keys if not key)


@lru_cache(maxsize=16_384)
def normalise(text: str) -> str | None:
    """Composer's full spelling of a version or branch: `v1.2-b3` is `1.2.0.0-beta3`."""
    text = text.strip(" \t\n\r")
    text = _STABILITY.sub("", without_alias(text))
    if text in ("master", "trunk", "default"):
        return f"dev-{text}"
    if text[:4].lower() == "dev-":
        return f"dev-{text[4:]}"
    if build := _BUILD.fullmatch(text):
        text = build[1]

    if match := _DOTTED.fullmatch(text):
        numbers = match["numbers"] + ".0" * (3 - match["numbers"].count("."))
    elif match := _DATED.fullmatch(text):
        numbers = re.sub("[:-]", ".", match["numbers"])
    elif match := _SERIES.fullmatch(text):
        return re.sub("[xX*]", "9999999", match[1] + ".x" * (3 - match[1].count("."))) + "-dev"
    else:
        return None

    if match["stage"] == "stable":
        return numbers
    if stage := (match["stage"] or "").lower():
        numbers += f"-{_STAGES.get(stage, stage)}{match['count'].lstrip('.-')}"
    return f"{numbers}-dev" if match["dev"] else numbers


def branch_version(branch: str) -> str:
    """What Composer calls a branch: `main` is `dev-main`, and `2.1` is `2.1.x-dev`."""
    numbers = _SERIES.fullmatch(f"{branch}-dev")
    return f"{re.sub(r'(?:[.][xX*])+$', '', branch)}.x-dev" if numbers else f"dev-{branch}"


def without_alias(text: str) -> str:
    """`dev-main as 1.0.0` is `dev-main`."""
    return match[1] if (match := _ALIAS.fullmatch(text)) else text


@lru_cache(maxsize=16_384)
def sort_key(normalised: str) -> Key:
    tokens = _TOKEN.findall(normalised)
    return (*(int(token) if token.isdigit() else _RANKS.get(token, _OTHER_WORD) for token in tokens), END)


def is_stable(normalised: str) -> bool:
    return stability(normalised) == STABLE


def stability(normalised: str) -> int:
    """One of STABILITIES: the higher, the less stable."""
    if "-" not in normalised:
        return STABLE
    return max((rank for word, rank in STABILITIES.items() if word in normalised.lower()), default=STABLE)


@lru_cache(maxsize=16_384)
def _parse(tag: str) -> Version | None:
    name = tag.replace("release-", "").strip()
    normalised = normalise(name)
    if normalised is None or "dev" in normalised:
        return None
    return Version(sort_key(normalised), normalised, name.lstrip("vV"), is_stable(normalised))
