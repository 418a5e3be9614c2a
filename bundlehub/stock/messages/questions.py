"""Asks about the fields that nobody has declared, and writes the settings or options that would answer."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any

from ...errors import BadInput
from ...models.stock.updates import Count, Move, Update
from .mapping import PLACEHOLDER, Mapping
from .row_format import Row, RowFormat, Shape
from .update_types import HARMLESS_IN_A_MOVEMENT
from .values import Missing, is_empty, quote

SAMPLES, MOST_FIELDS, VALUES_COMPARED = 3, 100, 100_000
_OPTIONS = {"fields": "--column", "constants": "--constant", "units": "--unit"}

# These words choose the advice about a field, and never whether we ask about it.
_SUGGESTIONS = {
    "unit": r"uom|unit|measure|pack|^per$|einheit|meins",
    "sum_over": r"\b(lot|batch|serial|bin|shelf|pallet|charg)",
    "location": r"location|warehouse|\b(store|shop|site|depot|plant|branch|source)\b|lager|werks",
    "page": r"\b(pages?|part|parts|chunk|more|next|cursor)\b",
    "min_quantity": r"^(quantity|qty|menge|moq)$",
    "only": (
        r"stat(e|us)|type|kind|art$|condition|direction|sign\b|action|operation|reason|mode\b|event|active|enabled"
        r"|cancel|delet|void|revers|valid|expir|\b(start|end|from|to|min|max|moq|tier)|discount|customer|group"
        r"|list|channel|locale|lang|view|return|damag|defect|waste|scrap|quarant|block|transit|owner|consign"
        r"|delta|relative|absolute|factor|multipl|scale|decimals|\b(cents|tax|vat|net|gross|is|has)\b|curr"
    ),
}
_MEANINGS = {"at": "time", "location": "location", "unit": "unit", "min_quantity": "least that one must buy"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[T ])|\d\d?([./])\d\d?\2\d{2,4}\b|/Date\(|1\d{9}(\d{3})?$")


def option_of(key: str) -> str:
    """The option of `publish` for a key of a mapping."""
    return _OPTIONS.get(key, f"--{key.replace('_', '-')}")


def declaration(form: RowFormat, **keys: Any) -> str:
    """Write keys of a mapping as the user must give them: as options for a file, and else as settings.

    A setting includes what the mapping already has under its key, so that it can replace that line.
    """
    if form.origin:
        combined = form.mapping | Mapping(**keys)
        return " and ".join(f"`{key}: {_as_yaml(getattr(combined, key))}`" for key in keys)
    words = []
    for key, values in keys.items():
        option = option_of(key)
        if isinstance(values, dict):
            values = [f"{name}={each if type(each) is str else each[0]}" for name, each in values.items()]
        words += [option] if values is True else [f"{option} {shlex.quote(each)}" for each in values]
    return " ".join(words)


class Questions:
    """Collects what is undeclared in the rows of one message or file, so that one error can name it all."""

    def __init__(self, form: RowFormat) -> None:
        self.form, self.noun = form, "field" if form.origin else "column"
        self.where: str | None = None  # The first row that raised a question.
        self.samples: dict[str, list[str]] = {}
        self.units: dict[str, list[str]] = {}
        self.shelves: dict[str, list[str]] = {}
        #: The fields that tell two counts or prices of one SKU apart, and that therefore matter.
        self.telling: set[str] = set()
        self._first_values: dict[tuple[str, str], Any] = {}
        self.has_undated = self.has_movements = self.is_snapshot = False

    def __bool__(self) -> bool:
        return self.where is not None

    def note(self, where: str, row: Row, shape: Shape, update: Update | None = None) -> None:
        form, is_dated = self.form, update is not None and update.at is not None
        found = []
        for name, simple, _ in shape.unknown:
            if is_empty(value := row.get(name)) or (
                form.type.keeps_others and value in (False, "false", "0")
            ):
                continue
            if is_dated and form.type.synonyms.get(simple) == "at":
                continue
            if not (type(update) is Move and simple in HARMLESS_IN_A_MOVEMENT):
                found.append((self.samples, name, value))
        if shape.units:
            found += [(self.units, name, row[name]) for name in form.undeclared_units(row, shape)]
        for name in shape.places if type(update) is Count else ():
            if name not in shape.summed and form.places.is_within_one(row.get(name)):
                found.append((self.shelves, name, row[name]))
        for noted, name, value in found:
            self.where = where if self.where is None else self.where
            self.has_undated |= not is_dated
            self.has_movements |= type(update) is Move
            if update and type(update) is not Move and len(self._first_values) < VALUES_COMPARED:
                first = self._first_values.setdefault((update.sku, name), value)
                self.telling.update([name] if first != value else ())
            if name in noted or len(noted) < MOST_FIELDS:
                values = noted.setdefault(name, [])
                if len(values) < SAMPLES and (text := _sample(value)) not in values:
                    values.append(text)

    def error(self) -> BadInput:
        return BadInput(f"{self.where}: {self.text()}" if self.where else self.text())

    def text(self) -> str:
        return ". ".join(self._sentences())

    def explain(self, error: Missing, row: Row, shape: Shape) -> BadInput:
        """Say how to supply a field that is missing. It may well be one of the undeclared."""
        form, name, own = self.form, error.field, Questions(self.form)
        own.note("", row, shape)
        ways = [f"name its {self.noun} with {declaration(form, fields={name: self.noun.upper()})}"]
        if name == "currency":
            ways.append(f"give one for all with {declaration(form, constants={name: 'CODE'})}")
        elif (name == "sku" or name in form.type.amounts) and form.skips(row, shape):
            ways.append(f"leave out such rows with {declaration(form, skip_empty=True)}")
            if self.is_snapshot and name != "sku":
                ways[-1] += ", after which the snapshot counts them as zero"
        text = f"{error}. {self._start('To mend that')}, {', or '.join(ways)}"
        return BadInput(f"{text}. Not declared: {_listed(own.samples)}" if own.samples else text)

    def _sentences(self) -> Iterator[str]:
        form = self.form
        if self.samples:
            yield f"we do not know what these {self.noun}s mean: {_listed(self.samples)}"
            yield f"{self._start('Declare each')}: {'; '.join(self._advice())}"
        for name, values in self.units.items():
            yield (
                f"{name!r} is {' or '.join(map(quote, values))}, and not pieces. {self._start('Declare it')},"
                f" if those SKUs are always counted in that unit: {declaration(form, units=tuple(values))}"
            )
        for name, values in self.shelves.items():
            yield (
                f"{name!r} is {quote(values[0])}, which makes it a count of only part of its location. If all"
                f" parts come together, add them up with {declaration(form, sum_over=(name,))}; if it is the"
                " whole, give that name an alias"
            )

    def _advice(self) -> Iterator[str]:
        form, by_topic = self.form, dict[str, list[str]]()
        for name, values in self.samples.items():
            by_topic.setdefault(self._topic(name, values), []).append(name)
        for our, what in _MEANINGS.items():
            for name in by_topic.get(our, ()):
                yield f"if {name!r} is the {what}, {declaration(form, fields={our: name})}"
        if names := by_topic.get("sum_over"):
            parts = declaration(form, sum_over=tuple(names))
            yield f"if all parts of a SKU come together and are to be added up, {parts}"
        if names := by_topic.get("only"):
            only = declaration(form, only=dict.fromkeys(names, (PLACEHOLDER,)))
            yield f"to take some values and pass over the rest, {only}"
            if self.has_movements:
                yield 'if a value means that stock goes out, the sender or an adapter must negate "change"'
        for name in by_topic.get("object", ()):
            yield f"name a field within {name!r} as {name}.FIELD, and we then ask about its others"
        if by_topic.get("page"):
            yield 'one page of a snapshot would zero the others, so it must say "part" and "parts"'
        if names := by_topic.get("ignore"):
            ignore = declaration(form, ignore=tuple(names))
            yield f"only for those that cannot change what the number means, {ignore}"

    def _topic(self, name: str, values: list[str]) -> str:
        """Choose what to advise. `ignore` is only for a field with no sign that it matters."""
        form = self.form
        if form.type.keeps_others:
            return "only"
        if values[0].startswith(("{", "[{")):
            return "object"
        words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
        topic = next((topic for topic, pattern in _SUGGESTIONS.items() if re.search(pattern, words)), None)
        if topic == "page" and not self.is_snapshot:
            topic = None
        if topic == "sum_over":
            return topic if form.kind == "inventory" else "only"
        if topic == "min_quantity":
            return topic if form.kind == "pricing" else "only"
        if any(form.places.named(value) for value in values):
            return "location"
        if not topic and self.has_undated and any(map(_DATE.match, values)):
            return "at"
        is_flag = values[0].lower() in ("true", "false")
        return topic or ("only" if is_flag or name in self.telling else "ignore")

    def _start(self, words: str) -> str:
        return f"{words} under {self.form.origin}" if self.form.origin else words


def _sample(value: Any) -> str:
    return (value if isinstance(value, str) else json.dumps(value, default=str).strip('"'))[:40]


def _listed(samples: dict[str, list[str]]) -> str:
    return ", ".join(f"{quote(name)} ({', '.join(map(repr, values))})" for name, values in samples.items())


def _as_yaml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_as_yaml(key)}: {_as_yaml(each)}' for key, each in value.items())}}}"
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_as_yaml, value))}]"
    is_plain = isinstance(value, str) and value != "null" and re.fullmatch(r"\w([\w .+/-]*\w)?", value)
    return value if is_plain else json.dumps(value, ensure_ascii=False, default=str)
