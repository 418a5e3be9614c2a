"""What is done in the same way to prices and to catalog entries."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, Protocol

from .newest_value import ALL_FIELDS, NewValues, Value, ValueKey, Values
from .place import PlaceContext
from .prices import Price
from .products import Product

#: A SKU, and the start of the names of those of its values that can affect each other.
Family = tuple[str, str]


class ValueTable(Protocol):
    def read(self, place: str, skus: Collection[str]) -> Values: ...

    def read_families(self, place: str, families: Iterable[Family]) -> Values: ...

    def families(self, updates: Sequence[Any]) -> set[Family]:
        """The families that must be read before these updates are applied."""

    def family(self, name: str) -> str: ...

    def offer(self, old: Values, updates: Sequence[Any]) -> tuple[Values, dict[int, str]]:
        """Return the values that these updates replace or add, and the reason for each refused index."""

    def ends(self, name: str, text: str) -> int | None:
        """From when a value that is stored now waits to be forgotten, if ever."""

    def gaps(self, ours: Values, theirs: Values) -> Values:
        """The values that a merge takes over from the other place."""

    def write(self, context: PlaceContext, old: Values, new: Values) -> None:
        """Store the new values, and report them."""

    def report(self, context: PlaceContext, old: Values, new: NewValues) -> None:
        """Tell the context's watcher what differs."""


VALUE_TABLES: dict[str, ValueTable] = {"pricing": Price, "catalog": Product}


def apply_values(context: PlaceContext, updates: Sequence[Any]) -> dict[int, str]:
    """Apply prices or catalog entries, and return the reason for each refused index."""
    table = VALUE_TABLES[context.kind]
    old = table.read_families(context.place, table.families(updates))
    new, refused = table.offer(old, updates)
    if new:
        table.write(context, old, new)
    return refused


def rivals(ours: Values, theirs: Values) -> Iterator[tuple[ValueKey, Value | None, ValueKey]]:
    """Pair another place's values with ours: yield a key, our value for it, and the key of their value.

    On either side, the deletion of a catalog entry stands in for each field that this side lacks.
    """
    names = defaultdict(list)
    for sku, name in ours:
        names[sku].append(name)
    for sku, name in theirs:
        yield (sku, name), ours.get((sku, name)) or ours.get((sku, ALL_FIELDS)), (sku, name)
        for own in names[sku] if name == ALL_FIELDS else ():
            if (sku, own) not in theirs:
                yield (sku, own), ours[sku, own], (sku, name)


def newer_values(ours: Values, theirs: Values) -> Values:
    """The values that a rename takes over from the old name."""
    return {
        key: theirs[source]
        for key, own, source in rivals(ours, theirs)
        if own is None or theirs[source].stamp > own.stamp or own.inherited > theirs[source].inherited
    }
