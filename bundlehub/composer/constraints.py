"""Composer's version constraints, as sets of stable releases.

A set is an integer with one bit for each release from 0.0.0 to 19.9.99, in order, so that "and", "or" and
"but not" are each one operation. Symfony's calendar stays inside that range until 2049.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from ..errors import BadInput
from .versions import END, FLAGS, SUFFIX, is_stable, normalise, sort_key, without_alias

MAX_LENGTH = 400
MAJORS, MINORS, PATCHES = 20, 10, 100
_SIZE = MAJORS * MINORS * PATCHES
EVERYTHING = (1 << _SIZE) - 1

_OR = re.compile(r"\|\|?")
_AND = re.compile(r"(?<=[^=>< ,])(?<!as) *(?<!-)[, ](?!-) *(?!,|as|\Z)")
_STABILITY = re.compile(r"([^,\s]*?)@(stable|rc|beta|alpha|dev)", FLAGS)
_COMMIT = re.compile(r"(dev-[^,\s@]+?|[^,\s@]+?\.x-dev)#.+", FLAGS)
_ANY = re.compile(r"v?[x*](?:\.[x*])*", FLAGS)
_WILDCARD = re.compile(r"v?(\d++(?:\.\d++){0,2})(?:\.[xX*])++", re.ASCII)
_PARTIAL = re.compile(
    rf"v?(?P<numbers>\d++(?:\.\d++){{0,3}})(?:{SUFFIX}|\.(?P<x>[x*][.-]?dev))(?:\+\S+)?", FLAGS
)
_HYPHEN = re.compile(r"(\S++) ++- ++(\S++)")
_COMPARISON = re.compile(r"(<>|!=|>=?|<=?|==?|)\s*(.*)", re.DOTALL)
_BRANCH = re.compile(r"[0-9a-zA-Z./-]*-dev")


class Constraint(NamedTuple):
    allowed: int
    named: int  # What it spells out: an alternative with no upper bound names only the major it starts in.


def parse_constraint(text: str) -> Constraint | None:
    """None where Composer would refuse the text."""
    readable = len(text) <= MAX_LENGTH and text.isascii() and "\0" not in text
    return _parse(text) if readable else None


def series(major: int, minor: int) -> int:
    """The set of every MAJOR.MINOR.z."""
    return ((1 << PATCHES) - 1) << (major * MINORS + minor) * PATCHES


@lru_cache(maxsize=512)
def _parse(text: str) -> Constraint | None:
    allowed = named = 0
    for alternative in _OR.split(text):
        releases = EVERYTHING
        for term in _AND.split(alternative.strip()):
            try:
                releases &= _term(term)
            except BadInput:
                return None
        allowed |= releases
        if releases.bit_length() == _SIZE:
            first_major = ((releases & -releases).bit_length() - 1) // (MINORS * PATCHES)
            releases &= _below(f"{first_major + 1}.0.0.0")
        named |= releases
    return Constraint(allowed, named)


def _term(term: str) -> int:
    term, stability = without_alias(term), None
    if match := _STABILITY.fullmatch(term):
        term, stability = match[1] or "*", match[2]
    if match := _COMMIT.fullmatch(term):
        term = match[1]

    if _ANY.fullmatch(term):
        return EVERYTHING
    if term.startswith(("~", "^")) and (match := _PARTIAL.fullmatch(term, 1)):
        numbers = match["numbers"].split(".")
        if term[0] == "~":
            fixed = max(1, len(numbers) - (not match["x"]))
        else:
            fixed = next((place for place, n in enumerate(numbers[:3], 1) if n != "0"), min(len(numbers), 3))
        low = _normalised(match[0] + ("" if _has_suffix(match) else "-dev"))
        return _below(_next(numbers[:fixed])) & ~_below(low)
    if match := _WILDCARD.fullmatch(term):
        numbers = match[1].split(".")
        return _below(_next(numbers)) & ~_below(match[1])
    if match := _HYPHEN.fullmatch(term):
        first, last = _PARTIAL.fullmatch(match[1]), _PARTIAL.fullmatch(match[2])
        if first and last:
            numbers, high = last["numbers"].split("."), _normalised(last[0])
            exact = len(numbers) > 2 or _has_suffix(last)
            return (_up_to(high) if exact else _below(_next(numbers))) & ~_below(_normalised(first[0]))
    return _comparison(term, stability)


def _comparison(term: str, stability: str | None) -> int:
    match = _COMPARISON.fullmatch(term)
    assert match  # Both of its parts may be empty.
    operator, text = match.groups()
    version = f"dev-{text}" if _BRANCH.fullmatch(text) and not normalise(text) else _normalised(text)
    if version.startswith("dev-"):
        return EVERYTHING if operator in ("!=", "<>") else 0
    if operator.strip("=") and stability not in (None, "stable") and is_stable(version):
        version += f"-{stability}"

    below, up_to = _below(version), _up_to(version)
    equal = up_to ^ below
    sets = {"<": below, "<=": up_to, ">": ~up_to, ">=": ~below, "!=": ~equal, "<>": ~equal}
    return sets.get(operator, equal) & EVERYTHING


def _has_suffix(match: re.Match[str]) -> bool:
    return any(match.group("stage", "dev", "x"))


def _normalised(text: str) -> str:
    if version := normalise(text):
        return version
    raise BadInput(f"{text!r} is no version")


def _next(numbers: list[str]) -> str:
    return ".".join((*numbers[:-1], str(int(numbers[-1]) + 1)))


def _below(version: str) -> int:
    return _before(sort_key(version))


def _up_to(version: str) -> int:
    return _before((*sort_key(version), 0))  # No version lies between a key and the same key made longer.


def _before(key: tuple[int, ...]) -> int:
    """The releases that sort before this key."""
    count, size = 0, _SIZE
    for number, limit in zip(key, (MAJORS, MINORS, PATCHES), strict=False):
        size //= limit
        count += size * min(max(number, 0), limit)
        if not 0 <= number < limit:
            break
    else:
        count += key[3:] > (0, END)
    return (1 << count) - 1
