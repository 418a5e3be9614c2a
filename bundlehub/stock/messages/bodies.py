"""Reads message bodies. Whatever is wrong with one raises BadInput or LimitExceeded."""

import logging
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from ...errors import BadInput, Lasting, LimitExceeded
from ...jsontext import load_json
from ...models.stock.decimals import encode
from ...models.stock.updates import Message, Update
from ...settings import Settings
from .envelopes import read_snapshot, unwrap
from .location_names import NOWHERE, no_such_place, several_places
from .questions import Questions, declaration
from .row_format import Row, RowFormat, Shape
from .same_sku import Clashes, Sums, row_key
from .values import Missing, is_empty

#: A body that `publish` made from a file starts with this. It already uses our field names, so no mapping
#: applies to it.
CHECKED = b'{"bundlehub":1,'
_INNER_OBJECT = re.compile(rb":\s*\{")
_decoder = msgspec.json.Decoder(float_hook=Decimal)

log = logging.getLogger("bundlehub")


class Unplaced(BadInput):
    """A message on a key that several places share belongs to none of them, so all of them refuse it."""


def to_body(value: Any) -> bytes:
    """Turn a Python caller's value into a body. Text and bytes are taken to be JSON already."""
    if isinstance(value, str):
        return value.encode(errors="surrogatepass")
    return value if isinstance(value, bytes) else encode(value)


class Reader:
    def __init__(self, settings: Settings) -> None:
        self.zone = ZoneInfo(settings.timezone) if settings.timezone else None
        self.limits = settings.limits

    def check_size(self, body: bytes) -> None:
        if len(body) > self.limits.message_kb * 1024:
            limit = f"{self.limits.message_kb:g} kB (limits.message_kb)"
            raise LimitExceeded(f"the body has {len(body):,} bytes, more than {limit}")

    def json(self, body: bytes) -> Any:
        self.check_size(body)
        depth = self.limits.json_depth
        # msgspec is several times faster. If it refuses the body, or the body may nest too deeply, the slower
        # parser reads it and gives the reason.
        if (
            len(body) < 2 * depth
            or body.count(b"[") + body.count(b"{") < depth
            or 2 * body.count(b"[") + len(_INNER_OBJECT.findall(body)) < depth
        ):
            try:
                return _decoder.decode(body)
            except (ValueError, ArithmeticError, msgspec.DecodeError):
                pass
        try:
            return load_json(body, self.limits.json_depth, parse_float=Decimal)
        except (BadInput, LimitExceeded) as error:
            raise type(error)(f"the body is {error}") from None


def read_message(
    form: RowFormat,
    body: Any,
    place: str,
    message_id: str | None,
    shared: str | None = None,
    also_sent_to: Container[str] = (),
) -> Message:
    """Read parsed JSON for one place.

    Rows for other places are skipped if it came by a `shared` binding, or if it was `also_sent_to` them.
    """
    if type(body) is dict and (message := _read_simple(form, body, place, message_id, shared)):
        return message
    return _Reading(form, place, message_id, shared, also_sent_to).read(body)


def _read_simple(
    form: RowFormat, body: Row, place: str, message_id: str | None, shared: str | None
) -> Message | None:
    """Read a single update that raises no question, several times faster than `_Reading` does.

    Return None for any other body.
    """
    row, shape = form.flat(body)
    if not shape.is_simple or (shape.only and form.passes_over(row, shape)):
        return None
    if shape.places:
        named = form.places.whole(name) if type(name := row[shape.places[0]]) is str else None
        if named != place:
            return Message([]) if shared and named else None
        shared = None
    elif shared and "location" in form.fields:
        return None
    if shape.units and form.undeclared_units(row, shape):
        return None
    try:
        given = form.without_units(form.ours(row, shape))
        update = form.update(form.with_constants(given) if form.mapping.constants else given, message_id)
    except Missing:
        return None
    return Message((update,), shared=shared)


@dataclass
class _Reading:
    """Reads one message for one place."""

    form: RowFormat
    place: str
    message_id: str | None
    shared: str | None
    also_sent_to: Container[str]
    is_for_all: bool = True
    left_out: int = 0

    def read(self, body: Any) -> Message:
        envelope, items = unwrap(self.form, body)
        if "counted" in envelope:
            self.form = self.form.counted_as(envelope["counted"])
        self.questions = Questions(self.form)
        self.questions.is_snapshot = bool(envelope.get("snapshot"))
        rows = list(self.wanted(items, is_list=bool(envelope) or isinstance(body, list)))
        updates = self._updates(rows)
        # A snapshot that was meant for another place, or passed over, must not become an empty one here.
        is_passed_over = bool(items and not updates and envelope.get("parts", 1) == 1)
        if not (updates or is_passed_over) and (common := envelope.get("common")):
            shape = self.form.shape(tuple(common))
            is_passed_over = self.form.passes_over(common, shape)
            if self.shared and not (is_passed_over or items):
                _require_place(self.form, self.shared, common, shape, 0)
            is_passed_over = is_passed_over or not self._is_here(common, shape)
            if not is_passed_over:
                self.questions.note("", common, shape)
        if self.questions:
            raise self.questions.error()
        if self.left_out:
            log.info(
                "%s: left out %d of a message's updates, as %s asks",
                self.place,
                self.left_out,
                self.form.origin,
            )
        if is_passed_over:
            return Message([])
        snapshot = read_snapshot(self.form, envelope, updates, {update.at for update in updates})
        return Message(updates, snapshot, shared=self.shared if self.is_for_all else None)

    def wanted(self, items: list[Any], is_list: bool) -> Iterator[tuple[int, Row, Shape]]:
        """Yield the rows that the mapping does not leave out, numbered from 1 if they stand in a list."""
        form = self.form
        for number, item in enumerate(items, int(is_list)):
            try:
                if not isinstance(item, dict):
                    raise BadInput("it is no JSON object")
                row, shape = form.flat(item)
                if (shape.only and not form.wants(row, shape)) or (
                    form.mapping.skip_empty and form.skips(row, shape)
                ):
                    self.left_out += 1
                    continue
            except Lasting as error:
                raise at_line(_item(number), error) from None
            if self.shared:
                _require_place(form, self.shared, row, shape, number)
            yield number, row, shape

    def _updates(self, rows: list[tuple[int, Row, Shape]]) -> list[Update]:
        form, found = self.form, []
        for number, row, shape in rows:
            where = _item(number)
            try:
                if not self._is_here(row, shape):
                    continue
                given = form.with_constants(form.without_units(form.ours(row, shape)))
                has_own_number = number and self.message_id
                update = form.update(
                    given, f"{self.message_id}/{number}" if has_own_number else self.message_id
                )
            except Missing as error:
                raise at_line(where, self.questions.explain(error, row, shape)) from None
            except Lasting as error:
                raise at_line(where, error) from None
            self.questions.note(where, row, shape, update)
            found.append((number, row, shape, given, update))
        clashes, sums = Clashes(self.questions), Sums(form)
        for number, row, shape, given, update in found if found[1:] else ():
            clashes.add(row_key(None, update, row, shape), _item(number), row, update)
            if form.mapping.sum_over:
                sums.add("item", number, None, given, update)
        return [form.update(given) for _, _, given in sums] or [each[-1] for each in found]

    def _is_here(self, row: Row, shape: Shape) -> bool:
        named = self.form.place(row, shape, self.place)
        self.is_for_all &= named is None
        if named in (None, self.place):
            return True
        if named == NOWHERE or self.shared or named in self.also_sent_to:
            return False
        raise elsewhere(shape.places, named, self.place)


def _require_place(form: RowFormat, binding: str, row: Row, shape: Shape, number: int) -> None:
    """Check a row that came by a key which several places share, and each of them reads in the same way."""
    names = form.place_names(row, shape)
    if not names and form.kind == "inventory" and (shape.places or "location" in form.fields):
        name = shape.places[0] if shape.places else form.fields["location"]
        raise Unplaced(at_line(_item(number), f"{name!r} is empty, so it is unclear which location is meant"))
    for name, value in names:
        if not (meant := form.places.named(value)):
            raise Unplaced(at_line(_item(number), no_such_place(name, value)))
        rivals = [place for place in meant if binding in form.places.shared.get(place, ())]
        if rivals[1:] and ("city" not in shape.ours or is_empty(row.get(shape.ours["city"][0]))):
            raise Unplaced(at_line(_item(number), several_places(name, value, rivals)))


def places_named(form: RowFormat, body: Any) -> set[str]:
    """Return the places that a body's updates belong to. Each update that is wanted must name one."""
    envelope, items = unwrap(form, body)
    reading, places = _Reading(form, "", None, None, ()), set()
    rows = list(reading.wanted(items, is_list=bool(envelope) or isinstance(body, list)))
    if envelope and not items:
        rows = [(0, *form.flat(envelope["common"]))]
    for number, row, shape in rows:
        try:
            if (place := form.place(row, shape, None)) is None:
                raise names_no_place(form)
        except Lasting as error:
            raise at_line(_item(number), error) from None
        places.add(place)
    return places - {NOWHERE}


def read_checked(form: RowFormat, body: dict[str, Any]) -> Message:
    """Read a body that starts with CHECKED."""
    del body["bundlehub"]
    if (counted := body.pop("counted", None)) in ("opening", "closing"):
        form = form.counted_as(counted)
    items = [body] if "sku" in body else body.get("items")
    if not (isinstance(items, list) and all(type(item) is dict for item in items)):
        raise BadInput('the body lacks "items", a list of objects')
    read, zone, counted = form.type.read, form.zone, form.counted
    updates = [read(item, zone, counted, None) for item in items]
    snapshot = None if "sku" in body else read_snapshot(form, body, updates, set())
    return Message(updates, snapshot, atomic=False)


def at_line(where: str, error: Exception | str) -> BadInput:
    return BadInput(f"{where}: {error}" if where else str(error))


def elsewhere(names: list[str], named: str | None, place: str) -> BadInput:
    return BadInput(
        f"{names[0] if names else 'location'!r} names {named}, but it was sent to {place}; send it there, or"
        " publish it with the type alone as its key"
    )


def names_no_place(form: RowFormat) -> BadInput:
    noun = "field" if form.origin else "column"
    example = declaration(form, fields={"location": noun.upper()})
    return BadInput(f"it names no location; say which {noun} does, with {example}")


def _item(number: int) -> str:
    return f"item {number}" if number else ""
