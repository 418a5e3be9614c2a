"""Turns one row into an update. Messages, the command line and files all pass these checks."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo

from ...errors import BadInput
from ...models.stock.decimals import encode
from ...models.stock.updates import Count, Move, PriceUpdate, ProductUpdate, Update
from .location_names import NOWHERE, Places, is_in_city
from .meanings import COUNTERPART, HAPPENED, LOCATION, MEANINGS, WRAPPER, Meaning, could_be_at
from .values import quote, read_key, read_number, read_time, simplify

CATALOG_FIELDS = ("name", "description", "images", "packaging")
FIELDS = {
    "inventory": ("sku", "at", "quantity", "change", "id"),
    "pricing": ("sku", "at", "price", "currency"),
    "catalog": ("sku", "at", *CATALOG_FIELDS),
}
PLACE_FIELDS = ("location", "city")
SYNONYMS = {"qty": "quantity", "timestamp": "at", "datetime": "at", "date": "at", "time": "at"}
SHAPES_KEPT = 256


class MeaningLost(BadInput):
    """A field that would be dropped changes the meaning of the rest."""


@dataclass
class Shape:
    """What the field names of a row stand for. Most senders repeat one set of names, so this is cached."""

    #: For each of our fields, the names that hold it: one, or several to be joined.
    ours: dict[str, list[str]] = field(default_factory=dict)
    places: list[str] = field(default_factory=list)
    #: Each other name, with its simple spelling and what it may mean.
    others: list[tuple[str, str, list[Meaning]]] = field(default_factory=list)
    is_plain: bool = False
    #: Whether a synonym stands in for `at`.
    is_at_guessed: bool = False


@dataclass
class RowFormat:
    """How one sender writes one type of update."""

    kind: str
    places: Places
    zone: ZoneInfo | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    counted: str | None = None
    shapes: dict[tuple[str, ...], Shape] = field(default_factory=dict, init=False)

    def shape(self, names: tuple[str, ...]) -> Shape:
        if (shape := self.shapes.get(names)) is None:
            if len(self.shapes) >= SHAPES_KEPT:
                self.shapes.clear()
            shape = self.shapes[names] = self._shape(names)
        return shape

    def ours(self, row: dict[str, Any], shape: Shape) -> dict[str, Any]:
        """Return the row's values under our field names."""
        if shape.is_plain:
            return row
        given = {
            our: row.get(names[0]) if len(names) == 1 else _joined(row.get(name) for name in names)
            for our, names in shape.ours.items()
            if names[0] in row
        }
        if self.kind == "catalog":
            given |= {name: row[name] for name, _, _ in shape.others if name in row}
        return given

    def update(self, given: dict[str, Any], default_id: str | None = None) -> Update:
        """Check values that are under our field names, and make an update of them."""
        sku, at = read_key(given.get("sku"), "sku"), given.get("at")
        if self.kind != "inventory":
            at = None if at is None else read_time(at, self.zone, "opening")
            return (_price if self.kind == "pricing" else _entry)(given, sku, at)
        quantity, change = given.get("quantity"), given.get("change")
        if (quantity is None) == (change is None):
            found = 'lacks "quantity" or "change"' if change is None else 'has both "quantity" and "change"'
            raise BadInput(f"the body {found}; a count has the first, a movement the second")
        if at is not None:
            at = read_time(at, self.zone, self.counted if change is None else "noon")
        if change is None:
            return Count(sku, at, at or 0, read_number(quantity, "quantity"))
        if (name := given.get("id")) is None and not (name := default_id):
            raise BadInput('the movement lacks "id", so a repeat of it could not be told from a new one')
        return Move(sku, at, at or 0, read_number(change, "change"), read_key(name, "id"))

    def place(self, row: dict[str, Any], shape: Shape, expected: str | None) -> str | None:
        """The place that the row names, if any."""
        city = row.get(shape.ours["city"][0]) if "city" in shape.ours else None
        named = {
            self.places.one(row[name], name, expected=expected, city=city)
            for name in shape.places
            if row.get(name) not in (None, "")
        }
        if len(named) > 1:
            raise BadInput(f"{' and '.join(map(repr, shape.places))} name different places; `ignore` one")
        place = named.pop() if named else None
        if (
            city
            and "." in (meant := place or expected or "")
            and place != NOWHERE
            and not is_in_city(meant, city)
        ):
            raise BadInput(f"'city' is {quote(city)}, but {meant} is not there; `ignore` it if that is right")
        return place

    def check_others(self, row: dict[str, Any], shape: Shape, update: Update, place: str | None) -> None:
        """Raise MeaningLost if a field that we would drop changes the meaning of the row."""
        for name in shape.places if type(update) is Count else ():
            if self.places.is_within_one(row.get(name)):
                raise MeaningLost(
                    f"{name!r} is {quote(row[name])}, which makes it a count of only part of its location"
                    " (--sum-over adds up a file's parts); if it is the whole, give that name an alias"
                )
        for name, simple, meanings in shape.others:
            if (value := row.get(name)) is None or value == "":
                continue
            for meaning in meanings:
                if meaning.matters(value, update):
                    problem = f"{name!r} is {quote(value)}, which {meaning.effect}"
                    raise MeaningLost(f"{problem}; to store it all the same, `ignore` that field")
            if isinstance(value, dict) and self.kind != "catalog" and WRAPPER.fullmatch(simple):
                self._check_wrapper(name, row, shape, update, place)
            may_be_at = (
                "at" not in shape.ours
                or (shape.is_at_guessed and HAPPENED.search(simple))
                or (update.at is None and simple in SYNONYMS)
            )
            if may_be_at and not meanings and could_be_at(self.kind, simple, value):
                raise MeaningLost(
                    f"{name!r} holds a date; rename it to `at` with `fields` or --column, or `ignore` it"
                )
            if self.kind == "catalog" or shape.places or not isinstance(value, str) or value.isdigit():
                continue
            if (meant := self.places.named(value)) and place not in meant and not COUNTERPART.match(simple):
                raise MeaningLost(
                    f"{name!r} is {quote(value)}, which is another location; make it the `location` with"
                    " `fields` or --column, or `ignore` it"
                )

    def _check_wrapper(
        self, name: str, row: dict[str, Any], shape: Shape, update: Update, place: str | None
    ) -> None:
        """Check a nested object such as `header`, whose fields are not read but may change the meaning."""
        flat = row[name] | {other: value for other, value in row.items() if other != name}
        whole = self.shape(tuple(flat))
        has_time = "at" in whole.ours and "at" not in shape.ours
        if has_time or self.place(flat, whole, place) not in (None, place):
            raise MeaningLost(
                f"{name!r} holds {'its time' if has_time else 'another location'}, which is not read there;"
                " move that up with an `adapter`, or `ignore` the field"
            )
        self.check_others(flat, whole, update, place)

    def _shape(self, names: tuple[str, ...]) -> Shape:
        shape, known = Shape(), (*FIELDS[self.kind], "city")
        for our, their in self.fields.items():
            if our != "items" and (found := find_columns(their, names)):
                shape.ours[our] = found
        taken = {name for found in shape.ours.values() for name in found}
        ignored = set(map(simplify, self.ignore))
        left = {name: simplify(name) for name in names if name not in taken and simplify(name) not in ignored}
        for spelling in ({our: our for our in known}, SYNONYMS):
            for our in known:
                found = [name for name, simple in left.items() if spelling.get(simple) == our]
                if len(found) > 1 and our not in shape.ours:
                    raise BadInput(
                        f"{' and '.join(map(repr, found))} both stand for {our!r}; choose with `fields` or"
                        f" --column, where {our}={'+'.join(found)} joins them"
                    )
                if found and our not in shape.ours:
                    shape.ours[our] = found
                    shape.is_at_guessed |= our == "at" and spelling is SYNONYMS
                    del left[found[0]]
        chosen = shape.ours.pop("location", [])
        per_channel = not any("." in place for place in self.places.places)
        for name, simple in left.items():
            if simple in known:
                continue  # `fields` maps another column to this name.
            if simple in ("channel", "location") if per_channel else LOCATION.fullmatch(simple):
                shape.places.append(name)
            else:
                meanings = [each for each in MEANINGS[self.kind] if each.name.fullmatch(simple)]
                shape.others.append((name, simple, meanings))
        shape.places = chosen or shape.places
        shape.is_plain = all(shape.ours.get(name) == [name] for name in names) and "city" not in names
        return shape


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


def _joined(values: Iterable[Any]) -> str | None:
    return " ".join(str(value) for value in values if value is not None) or None


def _price(given: dict[str, Any], sku: str, at: int | None) -> Update:
    price, currency = read_number(given.get("price"), "price"), read_key(given.get("currency"), "currency")
    if price < 0:
        raise BadInput(f'"price" is negative: {price}')
    if not re.fullmatch("[A-Za-z]{3}", currency):
        raise BadInput(f'"currency" must be a three-letter code such as USD, not {quote(currency)}')
    return PriceUpdate(sku, at, at or 0, price.copy_abs(), currency.upper())


def _entry(given: dict[str, Any], sku: str, at: int | None) -> Update:
    fields = {
        name: value for name, value in given.items() if name not in ("sku", "at", "channel", *PLACE_FIELDS)
    }
    if not fields:
        raise BadInput(f"the body lacks a field to update, such as {', '.join(CATALOG_FIELDS)}")
    for name in fields:
        if read_key(name, "a field's name") != name:
            raise BadInput(f"the field {quote(name)} has spaces around its name")
    for name in ("name", "description"):
        if not isinstance(fields.get(name), str | None):
            raise BadInput(f'"{name}" must be text, not {quote(fields[name])}')
    for name, kind, example in (("images", str, '["a.jpg"]'), ("packaging", dict, '[{"name": "case"}]')):
        value = fields.get(name)
        if value is not None and not (isinstance(value, list) and all(isinstance(v, kind) for v in value)):
            raise BadInput(f'"{name}" must be a list such as {example}, not {quote(value)}')
    for variation in fields.get("packaging") or ():
        if variation.get("units") is not None and read_number(variation["units"], "units") <= 0:
            raise BadInput(f'"units" must be more than 0, not {quote(variation["units"])}')
    encode(fields)  # This refuses a lone surrogate, which is valid JSON but cannot be stored.
    return ProductUpdate(sku, at, at or 0, fields)
