"""Composer's version constraints, as the ranges of versions and the branches that they admit."""

import re
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import and_

from ..errors import BadInput
from .versions import END, FLAGS, SUFFIX, Key, is_stable, normalise, sort_key, without_alias

MAX_LENGTH = 2000
MAX_TERMS = 50  # The limit for one alternative, since joining its terms takes quadratic time.
LOWEST: Key = ()
HIGHEST: Key = (2**128,)

_OR = re.compile(r"\|\|?")
_AND = re.compile(r"(?<=[^=>< ,])(?<!as) *(?<!-)[, ](?!-) *(?!,|as|\Z)")
_SPACES = re.compile(" {3,}")
_STABILITY = re.compile(r"([^,\s]*?)@(stable|rc|beta|alpha|dev)", FLAGS)
_COMMIT = re.compile(r"(dev-[^,\s@]+?|[^,\s@]+?\.x-dev)#.+", FLAGS)
_ANY = re.compile(r"v?[x*](?:\.[x*])*", FLAGS)
_WILDCARD = re.compile(r"v?(\d++(?:\.\d++){0,2})(?:\.[xX*])++", re.ASCII)
_PARTIAL = re.compile(
    rf"v?(?P<numbers>\d++(?:\.\d++){{0,3}})(?:{SUFFIX}|\.(?P<x>[x*][.-]?dev))(?:\+\S+)?", FLAGS
)
_HYPHEN = re.compile(r"(\S++) ++- ++(\S++)")
_COMPARISON = re.compile(r"(<>|!=|>=?|<=?|==?|)\s*(.*)", re.DOTALL)
_ENDS_IN_SUFFIX = re.compile(rf"-{SUFFIX}\Z", FLAGS)
_BRANCH = re.compile(r"[0-9a-zA-Z./-]*-dev")


@dataclass(frozen=True, slots=True)
class Constraint:
    """A set of versions. Branches such as `dev-main` have no order, so they lie in no range."""

    # Half-open ranges: the first key is included, and the second is not.
    ranges: tuple[tuple[Key, Key], ...] = ()
    branches: frozenset[str] = frozenset()
    other_branches: bool = False  # It admits every branch but those listed.

    def admits(self, version: str) -> bool:
        """The version must be normalised."""
        if version.startswith("dev-"):
            return (version in self.branches) != self.other_branches
        return self.spans(sort_key(version))

    def spans(self, key: Key) -> bool:
        for low, high in self.ranges:  # noqa: SIM110 A plan asks this most, and `any` takes twice as long.
            if low <= key < high:
                return True
        return False

    def stable_ranges(self) -> list[tuple[Key, Key]]:
        """The ranges that hold a stable X.Y.Z, each as its first such version and its upper bound."""
        found: list[tuple[Key, Key]] = []
        for low, high in self.ranges:
            major, minor, patch = (max(number, 0) for number in (*low, 0, 0, 0)[:3])
            first = major, minor, patch + ((major, minor, patch, 0, END) < low)
            if (*first, 0, END) < high:
                found.append((first, high))
        return found

    def __bool__(self) -> bool:
        return bool(self.ranges or self.branches or self.other_branches)

    def __invert__(self) -> "Constraint":
        gaps, reached = [], LOWEST
        for low, high in (*sorted(self.ranges), (HIGHEST, HIGHEST)):
            if reached < low:
                gaps.append((reached, low))
            reached = max(reached, high)
        return Constraint(tuple(gaps), self.branches, not self.other_branches)

    def __and__(self, other: "Constraint") -> "Constraint":
        return ~(~self | ~other)

    def __or__(self, other: "Constraint") -> "Constraint":
        rest = self.other_branches or other.other_branches
        named = self.branches | other.branches
        branches = frozenset(name for name in named if (self.admits(name) or other.admits(name)) != rest)
        return Constraint(self.ranges + other.ranges, branches, rest)


NOTHING = Constraint()
ANYTHING = Constraint(((LOWEST, HIGHEST),), other_branches=True)


def parse_constraint(text: str) -> Constraint | None:
    """None where Composer would refuse the text."""
    readable = len(text) <= MAX_LENGTH and text.isascii() and "\0" not in text
    return _parse(text) if readable else None


def terms(text: str) -> list[list[str]]:
    """The alternatives of a constraint, each as the terms that must all hold."""
    # Long runs of spaces are shortened first, since splitting them takes quadratic time.
    return [_AND.split(alternative.strip()) for alternative in _OR.split(_SPACES.sub("  ", text))]


def exactly(version: str) -> Constraint:
    if version.startswith("dev-"):
        return Constraint(branches=frozenset({version}))
    return _between(sort_key(version), _after(version))


@lru_cache(maxsize=8192)
def _parse(text: str) -> Constraint | None:
    whole = NOTHING
    try:
        for alternative in terms(text):
            if len(alternative) > MAX_TERMS:
                return None
            whole |= reduce(and_, map(_term, alternative))
    except BadInput:
        return None
    return whole


@lru_cache(maxsize=8192)
def _term(term: str) -> Constraint:
    term, stability = without_alias(term), None
    if match := _STABILITY.fullmatch(term):
        term, stability = match[1] or "*", match[2]
    if match := _COMMIT.fullmatch(term):
        term = match[1]

    if _ANY.fullmatch(term):
        return ANYTHING if len(term) == 1 else _between(LOWEST, HIGHEST)
    if term.startswith(("~", "^")) and (match := _PARTIAL.fullmatch(term, 1)):
        numbers = match["numbers"].split(".")
        if term[0] == "~":
            fixed = max(1, len(numbers) - (not match["x"]))
        else:
            fixed = next((place for place, n in enumerate(numbers[:3], 1) if n != "0"), min(len(numbers), 3))
        return _between(_start(match), _next(numbers[:fixed]))
    if match := _WILDCARD.fullmatch(term):
        numbers = match[1].split(".")
        return _between(_first_of(numbers), _next(numbers))
    if match := _HYPHEN.fullmatch(term):
        first, last = _PARTIAL.fullmatch(match[1]), _PARTIAL.fullmatch(match[2])
        if first and last:
            numbers, high = last["numbers"].split("."), _normalised(last[0])
            exact = len(numbers) > 2 or _has_suffix(last)
            return _between(_start(first), _after(high) if exact else _next(numbers))
    return _comparison(term, stability)


def _comparison(term: str, stability: str | None) -> Constraint:
    match = _COMPARISON.fullmatch(term)
    assert match  # Both of its parts may be empty.
    operator, text = match.groups()
    version = f"dev-{text[:-4]}" if _BRANCH.fullmatch(text) and not normalise(text) else _normalised(text)
    if not operator.strip("="):
        return exactly(version)
    if version.startswith("dev-"):
        return (
            Constraint(ANYTHING.ranges, frozenset({version}), True) if operator in ("!=", "<>") else NOTHING
        )

    if stability not in (None, "stable") and is_stable(version):
        version += f"-{stability}"
    elif operator in ("<", ">=") and not _ENDS_IN_SUFFIX.search(text):
        version += "-dev"  # Composer reads `<2.0` and `>=2.0` with 2.0's pre-releases counted as 2.0.
    key, after = sort_key(version), _after(version)
    bounds = {"<": (LOWEST, key), "<=": (LOWEST, after), ">": (after, HIGHEST), ">=": (key, HIGHEST)}
    if operator in bounds:
        return _between(*bounds[operator])
    return Constraint(((LOWEST, key), (after, HIGHEST)), other_branches=True)


def _between(low: Key, high: Key) -> Constraint:
    return Constraint(((low, high),)) if low < high else NOTHING


def _has_suffix(match: re.Match[str]) -> bool:
    return any(match.group("stage", "dev", "x"))


def _start(match: re.Match[str]) -> Key:
    return sort_key(_normalised(match[0]) + ("" if _has_suffix(match) else "-dev"))


def _normalised(text: str) -> str:
    if version := normalise(text):
        return version
    raise BadInput(f"{text!r} is no version")


def _first_of(numbers: list[str]) -> Key:
    return sort_key(".".join([*numbers, "0", "0", "0"][:4]) + "-dev")


def _next(numbers: list[str]) -> Key:
    return _first_of([*numbers[:-1], str(int(numbers[-1]) + 1)])


def _after(version: str) -> Key:
    return (*sort_key(version), 0)  # No version lies between a key and the same key made longer.
