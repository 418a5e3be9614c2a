"""The stable releases of Symfony that a constraint admits, as a set.

A set is an integer with one bit for each release from 0.0.0 to 19.9.99, in order, so that "and", "or" and
"but not" are each one operation. Symfony's calendar stays inside that range until 2049.
"""

from functools import lru_cache
from typing import NamedTuple

from .constraints import parse_constraint
from .versions import END, Key

MAJORS, MINORS, PATCHES = 20, 10, 100
_SIZE = MAJORS * MINORS * PATCHES
EVERYTHING = (1 << _SIZE) - 1


class Patches(NamedTuple):
    allowed: int
    named: int  # What it spells out: an alternative with no upper bound names only the major it starts in.


@lru_cache(maxsize=512)
def patches(text: str) -> Patches | None:
    """None where Composer would refuse the text."""
    if (constraint := parse_constraint(text)) is None:
        return None
    allowed = named = 0
    for low, high in constraint.ranges:
        releases = _before(high) & ~_before(low)
        allowed |= releases
        if releases.bit_length() == _SIZE:
            first_major = ((releases & -releases).bit_length() - 1) // (MINORS * PATCHES)
            releases &= _before((first_major + 1, 0, 0))
        named |= releases
    return Patches(allowed, named)


def series(major: int, minor: int) -> int:
    """The set of every MAJOR.MINOR.z."""
    return ((1 << PATCHES) - 1) << (major * MINORS + minor) * PATCHES


def _before(key: Key) -> int:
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
