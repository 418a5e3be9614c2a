"""Applies a mapping to one row. Messages, the command line and files are all read with it."""

from collections.abc import Collection, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from ...errors import BadInput
from ...models.stock.updates import Update
from .amounts import PIECES, currency_of, split_amount
from .location_names import NOWHERE, Places, is_in_city
from .mapping import ALL_OTHERS, Mapping
from .update_types import FIELDS as FIELDS
from .update_types import TYPES, Given
from .values import is_empty, quote, simplify

# Such a field must name a place of ours, or its update is refused. So none can be misread in silence.
LOCATION_NAMES = ("location", "warehouse", "sourcecode", "site", "store", "plant")
CHANNEL_NAMES = ("channel", "location")
UNIT_NAMES = ("unit", "uom")
SHAPES_KEPT = 256

Row = dict[str, Any]


class Other(NamedTuple):
    """A field that is not ours, and that the mapping does not name."""

    name: str
    simple: str
    is_harmless: bool


@dataclass(slots=True)
class Shape:
    """A mapping, compiled for one set of field names. Most senders repeat the same names, so it is cached."""

    #: For each of our fields, the names that hold it: one, or several to be joined.
    ours: dict[str, list[str]] = field(default_factory=dict)
    places: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)
    summed: list[str] = field(default_factory=list)
    #: For each condition of `only`: its name, whether the row has that field, and the values that pass.
    only: list[tuple[str, bool, frozenset[str]]] = field(default_factory=list)
    others: list[Other] = field(default_factory=list)
    #: Those of the others that we ask about if they have a value.
    unknown: list[Other] = field(default_factory=list)
    #: The objects into which a name of the mapping leads.
    nested: list[str] = field(default_factory=list)
    #: The names that may hold a list of updates.
    items: list[str] = field(default_factory=list)
    #: Our name and theirs for each value, unless some are joined.
    renames: list[tuple[str, str]] | None = None
    #: Whether every name is ours as it stands.
    is_plain: bool = False
    #: Whether the names alone show that the row is one update, with no unknown field.
    is_simple: bool = False


@dataclass
class RowFormat:
    """How one sender writes one type of update."""

    kind: str
    places: Places
    zone: ZoneInfo | None = None
    mapping: Mapping = field(default_factory=Mapping)
    #: Where the settings have the mapping, such as `senders.till.inventory`. It is empty for a file.
    origin: str = ""

    def __post_init__(self) -> None:
        mapping, self.type = self.mapping, TYPES[self.kind]
        self.fields = mapping.fields
        self.counted: str | None = mapping.counted
        self.units = PIECES | set(map(simplify, mapping.units))
        self._mentioned = {simplify(path) for name in mapping.names() for path in (*_parents(name), name)}
        self._opened = {simplify(path) for name in mapping.names() for path in _parents(name)}
        self._ignored = set(map(simplify, mapping.ignore))
        self._shapes: dict[tuple[str, ...], Shape] = {}

    def counted_as(self, counted: str) -> "RowFormat":
        form = copy(self)
        form.counted = counted
        return form

    def mentions(self, name: str) -> bool:
        """Whether the mapping names this field or an object around it, other than those around `items`."""
        around_items = _parents(self.fields.get("items", ""))
        paths = [path for path in (*_parents(name), name) if path not in around_items]
        return any(simplify(path) in self._mentioned for path in paths)

    def shape(self, names: tuple[str, ...]) -> Shape:
        if (shape := self._shapes.get(names)) is None:
            if len(self._shapes) >= SHAPES_KEPT:
                self._shapes.clear()
            shape = self._shapes[names] = self._compile(names)
        return shape

    def flat(self, row: Row) -> tuple[Row, Shape]:
        """Replace each object that the mapping leads into with its fields, named as in `article.code`."""
        shape = self.shape(tuple(row))
        while shape.nested and (objects := [name for name in shape.nested if type(row[name]) is dict]):
            row = dict(row)
            for name in objects:
                row |= {f"{name}.{inner}": value for inner, value in row.pop(name).items()}
            shape = self.shape(tuple(row))
        return row, shape

    def passes_over(self, row: Row, shape: Shape) -> bool:
        """Whether a field has another value than the mapping's `only` asks for."""
        return any(there and _as_text(row.get(name)) not in values for name, there, values in shape.only)

    def wants(self, row: Row, shape: Shape) -> bool:
        """Whether a whole row passes `only`. One that lacks the field is refused."""
        if self.passes_over(row, shape):
            return False
        for name, is_there, values in shape.only:
            if not is_there and "" not in values:
                raise BadInput(f"it has no {name!r}, so it is unclear whether `only` lets it pass")
        return True

    def ours(self, row: Row, shape: Shape) -> Given:
        """Return the row's values under our field names."""
        if shape.is_plain:
            return row
        if shape.renames is not None:
            return {our: row[their] for our, their in shape.renames if their in row}
        given = {
            our: row.get(names[0]) if len(names) == 1 else _joined(row.get(name) for name in names)
            for our, names in shape.ours.items()
            if names[0] in row
        }
        if self.type.keeps_others:
            given |= {name: row[name] for name, _, _ in shape.others if name in row}
        return given

    def skips(self, row: Row, shape: Shape) -> bool:
        """Whether `skip_empty` leaves the row out, for lack of a SKU or of its quantity or price."""
        given = self.with_constants(self.ours(row, shape))
        for names in filter(None, (("sku",), self.type.amounts)):
            if all(is_empty(given.get(name)) for name in names):
                # If the field is not even there, it may have come under a name that is not declared.
                is_there = not shape.ours.keys().isdisjoint(names)
                return is_there or all(is_empty(row.get(name)) for name, _, _ in shape.unknown)
        return False

    def without_units(self, given: Given) -> Given:
        """Take the unit or the currency off an amount such as `4 kg` or `$15.00`."""
        for name in self.type.amounts:
            text = given.get(name)
            if type(text) is not str or text.isdigit() or (text[:1].isdigit() and text[-1].isdigit()):
                continue
            number, unit = split_amount(text)
            if unit and name == "price":
                default = self.mapping.constants.get("currency")
                given = given | {name: number, "currency": currency_of(unit, given.get("currency"), default)}
            elif unit and simplify(unit) in self.units:
                given = given | {name: number}
            elif unit:
                problem = f"{unit!r} is not among the declared units (`units`, --unit)"
                raise BadInput(f"{name} is {quote(text)}, but {problem}")
        return given

    def undeclared_units(self, row: Row, shape: Shape) -> list[str]:
        """The fields that give a unit in which stock is not known to be kept."""
        names = (name for name in shape.units if not is_empty(row.get(name)))
        return [name for name in names if simplify(str(row[name])) not in self.units]

    def with_constants(self, given: Given) -> Given:
        for name, value in self.mapping.constants.items():
            if name != "location" and is_empty(given.get(name)):
                given = given | {name: value}
        return given

    def update(self, given: Given, default_id: str | None = None) -> Update:
        """Check values that are under our field names, and make an update of them."""
        return self.type.read(given, self.zone, self.counted, default_id)

    def place(self, row: Row, shape: Shape, expected: str | None) -> str | None:
        """The place that the row names, if any."""
        city = row.get(shape.ours["city"][0]) if "city" in shape.ours else None
        named = {
            self.places.one(value, name, expected=expected, city=city)
            for name, value in self.place_names(row, shape)
        }
        if len(named) > 1:
            names = " and ".join(map(repr, shape.places))
            raise BadInput(f"{names} name different places; declare which one is the `location`")
        place = named.pop() if named else None
        if (
            city
            and "." in (meant := place or expected or "")
            and place != NOWHERE
            and not is_in_city(meant, city)
        ):
            raise BadInput(f"'city' is {quote(city)}, but {meant} is not there")
        return place

    def place_names(self, row: Row, shape: Shape) -> list[tuple[str, Any]]:
        """Each field that says where the row belongs, with its value."""
        found = [(name, row[name]) for name in shape.places if not is_empty(row.get(name))]
        constant = self.mapping.constants.get("location")
        return found or ([("location", constant)] if constant else [])

    def _compile(self, names: tuple[str, ...]) -> Shape:
        shape, mapping = Shape(), self.mapping
        shape.nested = [name for name in names if simplify(name) in self._opened]
        shape.items = find_columns(self.fields.get("items", "items"), names) or find_columns("items", names)
        for our, their in self.fields.items():
            if our != "items" and (found := find_columns(their, names)):
                shape.ours[our] = found
        taken = {name for found in shape.ours.values() for name in found}
        left = {name: simplify(name) for name in names if name not in taken and not self._is_ignored(name)}
        self._find_our_names(shape, left)

        shape.summed = [name for column in mapping.sum_over for name in find_columns(column, names)]
        for name, values in mapping.only.items():
            found = find_columns(name, names) or shape.ours.get(name, [])
            shape.only.append((found[0] if found else name, bool(found), frozenset(map(_as_text, values))))
        declared = {*shape.summed, *(name for name, _, _ in shape.only)}
        is_per_location = any("." in place for place in self.places.places)
        shape.places = _take(shape, left, "location", LOCATION_NAMES if is_per_location else CHANNEL_NAMES)
        if not self.type.keeps_others:
            shape.units = [name for name in _take(shape, left, "unit", UNIT_NAMES) if name not in declared]
        self._sort_others(shape, left, declared)

        if not self.type.keeps_others and all(len(found) == 1 for found in shape.ours.values()):
            shape.renames = [(our, found[0]) for our, found in shape.ours.items()]
        shape.is_plain = all(shape.ours.get(name) == [name] for name in names) and "city" not in names
        shape.is_simple = not (
            any((shape.unknown, shape.items, shape.places[1:], *(not there for _, there, _ in shape.only)))
            or any(("city" in shape.ours, "location" in mapping.constants, mapping.skip_empty))
            or find_columns("snapshot", names)
        )
        return shape

    def _is_ignored(self, name: str) -> bool:
        parents = {simplify(path) for path in _parents(name)} & self._opened
        return simplify(name) in self._ignored or not parents.isdisjoint(self._ignored)

    def _find_our_names(self, shape: Shape, left: dict[str, str]) -> None:
        """Move the names that are ours, in any spelling or as a synonym, from `left` into the shape."""
        known = {simplify(our): our for our in (*self.type.fields, "city")}
        for spelling in (known, self.type.synonyms):
            for our in known.values():
                found = [name for name, simple in left.items() if spelling.get(simple) == our]
                if len(found) > 1 and our not in shape.ours:
                    raise BadInput(
                        f"{' and '.join(map(repr, found))} both stand for {our!r}; choose with `fields` or"
                        f" --column, where {our}={'+'.join(found)} joins them"
                    )
                if found and our not in shape.ours:
                    shape.ours[our] = found
                    del left[found[0]]
                elif spelling is known:  # The mapping says that another field holds this value.
                    for name in found:
                        del left[name]

    def _sort_others(self, shape: Shape, left: dict[str, str], declared: Collection[str]) -> None:
        update_type, ignores_all = self.type, ALL_OTHERS in self.mapping.ignore
        for name, simple in left.items():
            if update_type.keeps_others and ignores_all:
                continue
            if update_type.keeps_others:
                is_harmless = simple not in update_type.not_kept
            else:
                # `article.name` is a name if the mapping opens `article`. `Warehouse.Name` may be a place.
                parent, _, last = name.rpartition(".")
                own = simplify(last) if simplify(parent) in self._opened else simple
                is_harmless = ignores_all or own in update_type.harmless
            shape.others.append(Other(name, simple, is_harmless or name in declared))
        shape.unknown = [other for other in shape.others if not other.is_harmless]


def find_columns(wanted: str, names: Sequence[str]) -> list[str]:
    """Return the column with this name, or each column of a joined name such as `Date+Time`.

    The result is empty if any is missing.
    """
    if wanted in names:
        return [wanted]
    simple = {simplify(name): name for name in names}
    for parts in (wanted.split("+"), [wanted]):
        if all(simplify(part) in simple for part in parts):
            return [simple[simplify(part)] for part in parts]
    return []


def _take(shape: Shape, left: dict[str, str], our: str, spellings: Collection[str]) -> list[str]:
    """Return the names that the mapping gives for `our`, or else take those of its spellings from `left`."""
    if our in shape.ours:
        return shape.ours.pop(our)
    found = [name for name, simple in left.items() if simple in spellings]
    for name in found:
        del left[name]
    return found


def _parents(name: str) -> list[str]:
    """`a` and `a.b`, for `a.b.c`."""
    return [name[:i] for i, character in enumerate(name[:200]) if character == "."]


def _as_text(value: Any) -> str:
    return "" if is_empty(value) else str(value).strip().casefold()


def _joined(values: Iterable[Any]) -> str | None:
    return " ".join(str(value) for value in values if value is not None) or None
