"""Finds the location that a name in a sender's data refers to."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache
from typing import Any

from ...errors import BadInput
from .values import quote, simplify

#: The target of an alias whose rows are to be skipped.
NOWHERE = ""


class Places:
    """A name is `CITY.LOCATION`, a location, a channel or an alias, in any letter case."""

    def __init__(
        self,
        places: Iterable[str],
        aliases: Mapping[str, str],
        shared: Mapping[str, Container[str]] | None = None,
    ) -> None:
        #: For each place, the bindings that it shares with others.
        self.shared = shared or {}
        self.places, self.aliases = sorted(set(places) - {NOWHERE}), aliases
        self._exact: dict[str, set[str]] = defaultdict(set)
        for place in self.places:
            for name in (place, place.partition(".")[2] or place):
                self._exact[name].add(place)
        self._exact.update({alias: {place} for alias, place in aliases.items()})
        self._loose: dict[str, set[str]] = defaultdict(set)
        for name, meant in self._exact.items():
            self._loose[_loosely(name)] |= meant
        self.whole = lru_cache(maxsize=4096)(self._whole)

    def _whole(self, name: str) -> str | None:
        """The place that a name stands for, if it is one whole place beyond doubt."""
        meant = self.named(name)
        return min(meant) if len(meant) == 1 and not self.is_within_one(name) else None

    def named(self, value: Any) -> set[str]:
        """Every place that the value could mean. `WH/Stock/Shelf 1` lies in `WH/Stock`."""
        name = str(value).strip()[:200] if isinstance(value, str | int) else ""
        while name:
            if meant := self._exact.get(name) or self._loose.get(_loosely(name)):
                return meant
            name = name.rpartition("/")[0]
        return set()

    def is_within_one(self, value: Any) -> bool:
        """Whether a known name is that of a shelf or the like, and not of a whole place."""
        name = value.strip() if isinstance(value, str) else ""
        return "/" in name and name not in self._exact and _loosely(name) not in self._loose

    def one(self, value: Any, field: str, *, expected: str | None = None, city: Any = None) -> str:
        """The place that a field names. Where several cities have it, `city` or `expected` says which."""
        meant = self.named(value)
        if city is not None and len(meant) > 1:
            meant = {place for place in meant if is_in_city(place, city)} or meant
        if expected in meant:
            return expected
        if len(meant) > 1:
            raise BadInput(several_places(field, value, meant))
        if not meant:
            raise BadInput(no_such_place(field, value))
        return next(iter(meant))


def no_such_place(field: str, value: Any) -> str:
    return f"{field!r} is {quote(value)}, which is no known location; add it to location_aliases"


def several_places(field: str, value: Any, meant: Iterable[str]) -> str:
    return f"{field!r} is {quote(value)}, which could be {' or '.join(sorted(meant))}"


def is_in_city(place: str, city: Any) -> bool:
    return simplify(place.partition(".")[0]) == simplify(str(city))


def _loosely(name: str) -> str:
    return re.sub(r"[^\w./]+", "_", name.casefold())
