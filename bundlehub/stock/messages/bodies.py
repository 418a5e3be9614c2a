"""Reads message bodies. Whatever is wrong with one raises BadInput or LimitExceeded."""

import re
from dataclasses import replace
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from ...errors import BadInput, Lasting, LimitExceeded
from ...jsontext import load_json
from ...models.stock.decimals import encode
from ...models.stock.updates import Count, Message, Move, Snapshot, Update, identity
from ...settings import Settings
from .location_names import NOWHERE
from .row_format import MeaningLost, RowFormat, Shape, find_columns
from .values import quote, read_key, read_time

#: A body that `publish` made from a file starts with this. It already uses our field names, so neither an
#: adapter nor `fields` applies to it.
CHECKED = b'{"bundlehub":1,'
MOST_PARTS = 100_000
_ENVELOPE = ("snapshot", "part", "parts", "force", "counted")
_PAGING = re.compile(
    r"(total|current|next|last)?(page|part|chunk)s?(no|number|index|count)?|has(more|next)|next(cursor)?"
)
_INNER_OBJECT = re.compile(rb":\s*\{")
_decoder = msgspec.json.Decoder(float_hook=Decimal)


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
        if len(body) < 2 * depth or 2 * body.count(b"[") + len(_INNER_OBJECT.findall(body)) < depth:
            try:
                return _decoder.decode(body)
            except (ValueError, ArithmeticError, msgspec.DecodeError):
                pass
        try:
            return load_json(body, self.limits.json_depth, parse_float=Decimal)
        except (BadInput, LimitExceeded) as error:
            raise type(error)(f"the body is {error}") from None


def read_message(
    form: RowFormat, body: Any, place: str, message_id: str | None, shared: str | None = None
) -> Message:
    """Read parsed JSON for one place. If it came by a `shared` binding, rows for other places are skipped."""
    if type(body) is dict and "items" not in body and form.shape(tuple(body)).is_plain:
        return Message((form.update(body, message_id),), shared=shared)
    envelope, items = unwrap(form, body)
    if "counted" in envelope:
        form = replace(form, counted=envelope["counted"])
    updates: list[Update] = []
    firsts: dict[Any, tuple[str, dict[str, Any]]] = {}
    lost: BadInput | None = None
    is_for_all = True
    for number, row in enumerate(items, 1):
        where = "" if row is body else f"item {number}"
        try:
            if not isinstance(row, dict):
                raise BadInput("it is no JSON object")
            shape = form.shape(tuple(row))
            named = form.place(row, shape, place)
            is_for_all &= named is None
            if named == NOWHERE or (shared and named not in (None, place)):
                continue
            if named not in (None, place):
                raise elsewhere(shape.places, named, place)
            default_id = f"{message_id}/{number}" if where and message_id else message_id
            updates.append(update := form.update(form.ours(row, shape), default_id))
            first = firsts.setdefault(identity(update), (where, row))
            form.check_others(row, shape, update, place)
        except MeaningLost as error:
            lost = lost or at_line(where, error)  # Deferred, because a duplicate-row error is clearer.
        except Lasting as error:
            raise at_line(where, error) from None
        if first[0] != where:
            raise clash(update, first, (where, row))
    if lost:
        raise lost
    if shared and items and not updates and envelope.get("parts", 1) == 1:
        return Message([])
    if not updates and (common := envelope.get("common")):
        # Another location's snapshot must not become an empty snapshot, or an empty part, of this one.
        shape = form.shape(tuple(common))
        if (named := form.place(common, shape, place)) not in (None, place):
            if shared or named == NOWHERE:
                return Message([])
            raise elsewhere(shape.places, named, place)
    snapshot = _snapshot(form, envelope, updates, {update.at for update in updates})
    return Message(updates, snapshot, shared=shared if is_for_all else None)


def read_checked(form: RowFormat, body: dict[str, Any]) -> Message:
    """Read a body that starts with CHECKED."""
    del body["bundlehub"]
    if (counted := body.pop("counted", None)) in ("opening", "closing"):
        form = replace(form, counted=counted)
    items = [body] if "sku" in body else body.get("items")
    if not (isinstance(items, list) and all(type(item) is dict for item in items)):
        raise BadInput('the body lacks "items", a list of objects')
    updates = [form.update(item) for item in items]
    snapshot = None if "sku" in body else _snapshot(form, body, updates, set())
    return Message(updates, snapshot, atomic=False)


def unwrap(form: RowFormat, body: Any) -> tuple[dict[str, Any], list[Any]]:
    """Split a body into its envelope and its rows. Fields beside `items` are copied into each row."""
    if isinstance(body, list):
        return {}, body
    if not isinstance(body, dict):
        raise BadInput('the body must be a JSON object, such as {"sku": "A-1", ...}, or a list of them')
    found = find_columns(form.fields.get("items", "items"), list(body)) or find_columns("items", list(body))
    items = body[found[0]] if found else None
    if not isinstance(items, list) or (form.kind == "catalog" and "sku" in form.shape(tuple(body)).ours):
        if form.kind != "catalog" and any(body[name] for name in find_columns("snapshot", list(body))):
            raise BadInput('a snapshot lists its counts under "items"')
        return {}, [body]
    said = {name.lower(): value for name, value in body.items()}
    envelope = {
        name: said[name] for name in _ENVELOPE if name in said and ("snapshot" in said or name == "counted")
    }
    if envelope.get("counted") not in ("opening", "closing"):
        envelope.pop("counted", None)
    common = {name: body[name] for name in body if name != found[0] and name.lower() not in envelope}
    shape = form.shape(tuple(common))
    for name, simple, _ in shape.others if envelope.get("snapshot") and "parts" not in envelope else ():
        if _PAGING.fullmatch(simple):
            raise BadInput(
                f'{name!r} suggests one page of a snapshot, which would zero the others; say "part" and'
                ' "parts", or `ignore` that field'
            )
    envelope |= {"at": form.ours(common, shape).get("at"), "common": common}
    return envelope, [_filled(form, item, common, shape) if type(item) is dict else item for item in items]


def _filled(form: RowFormat, item: dict[str, Any], common: dict[str, Any], shape: Shape) -> dict[str, Any]:
    """Add the common fields to an item. Its own fields win, even under a synonym such as `qty`."""
    if shape.ours and (both := shape.ours.keys() & form.shape(tuple(item)).ours.keys()):
        beaten = {names[0] for our in both if len(names := shape.ours[our]) == 1 and our not in form.fields}
        common = {name: value for name, value in common.items() if name not in beaten}
    return common | item


def join_bodies(form: RowFormat, bodies: list[Any]) -> Any:
    """Join all the bodies that an adapter yielded into one."""
    if len(bodies) == 1:
        return bodies[0]
    unwrapped = [unwrap(form, body) for body in bodies]
    if any(envelope.get("snapshot") or "counted" in envelope for envelope, _ in unwrapped):
        raise BadInput('a body with "snapshot" or "counted" must be the only one that the adapter yields')
    return [item for _, items in unwrapped for item in items]


def at_line(where: str, error: Exception) -> BadInput:
    return BadInput(f"{where}: {error}" if where else str(error))


def elsewhere(names: list[str], named: str | None, place: str) -> BadInput:
    return BadInput(
        f"{names[0]!r} names {named}, but it was sent to {place}; send it there, or send a file to the"
        " type alone, as `publish inventory --file`"
    )


def clash(update: Update, first: tuple[str, dict[str, Any]], second: tuple[str, dict[str, Any]]) -> BadInput:
    """Return the error for two rows that would overwrite each other."""
    (here, one), (there, other) = first, second
    differing = [repr(name) for name in {**one, **other} if one.get(name) != other.get(name)]
    how = f"differ in {', '.join(differing)}" if differing else "are alike"
    if isinstance(update, Move):
        what = f"move {update.sku!r} under the id {update.id!r}"
        fix = "give each its own id, as --column id=Order+Line does, or add them up with --sum-over COLUMN"
    elif isinstance(update, Count):
        what = f"count {update.sku!r} at one time"
        fix = "if a column is the warehouse, use --column location=COLUMN; if a lot or bin, --sum-over COLUMN"
    else:
        what, fix = f"describe {update.sku!r} at one time", "keep one"
    return BadInput(f"{here} and {there} both {what}, and {how}; {fix}")


def _snapshot(
    form: RowFormat, envelope: dict[str, Any], updates: list[Update], times: set[int | None]
) -> Snapshot | None:
    name = envelope.get("snapshot")
    if name is None or name is False:
        return None
    if str(name).lower() in ("", "0", "false", "no", "n"):
        raise BadInput(f'"snapshot" must be true, false or a name, not {quote(name)}')
    if form.kind != "inventory" or any(type(update) is not Count for update in updates):
        raise BadInput("a snapshot holds only counts")
    if envelope.get("at") is not None:
        times.add(read_time(envelope["at"], form.zone, form.counted))
    if len(times) > 1:
        raise BadInput('a snapshot has one time, but its counts have several; put one "at" beside "items"')
    part, parts = envelope.get("part", 1), envelope.get("parts", 1)
    if not (type(part) is type(parts) is int and 1 <= part <= parts <= MOST_PARTS) or (
        ("part" in envelope) != ("parts" in envelope)
    ):
        raise BadInput(f'"part" and "parts" go together, as whole numbers from 1 to {MOST_PARTS:,}')
    at = times.pop() if times else None
    if parts > 1 and name is True and at is None:
        raise BadInput('the parts of a snapshot need one "at", or one name as "snapshot", to belong together')
    name = "" if name is True else read_key(name, "snapshot")
    return Snapshot(at, name, part, parts, envelope.get("force") is True)
