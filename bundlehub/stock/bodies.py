"""Reads and writes message bodies. Whatever is wrong with one raises BadInput or LimitExceeded."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Context, Decimal
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from ..clock import HOUR, stamp_now, to_stamp
from ..errors import BadInput, LimitExceeded
from ..jsontext import load_json
from ..settings import Settings

DIGITS = 18  # On each side of the decimal point.
EXACT = Context(prec=2 * DIGITS + 20)  # Wide enough that no sum of permitted numbers is rounded.
CATALOG_FIELDS = ("name", "description", "images", "packaging")

_LARGEST = 10**DIGITS
_KEY = re.compile("[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,200}")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_encoder = msgspec.json.Encoder(decimal_format="number", enc_hook=dict)


@dataclass(slots=True)
class Update:
    """`stamp` is the body's `at`, or else the arrival, once the message has one."""

    sku: str
    at: int | None
    stamp: int


@dataclass(slots=True)
class Count(Update):
    quantity: Decimal


@dataclass(slots=True)
class Move(Update):
    change: Decimal
    id: str


@dataclass(slots=True)
class PriceUpdate(Update):
    price: Decimal
    currency: str


@dataclass(slots=True)
class Entry(Update):
    fields: dict[str, Any]


def encode(value: Any) -> bytes:
    """JSON in which a Decimal is an exact number and a datetime is ISO 8601."""
    try:
        return _encoder.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"the body cannot be written as JSON: {error}") from None


def to_body(value: Any) -> bytes:
    """What a Python caller gave as a body. Text and bytes are JSON already."""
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
        try:
            return load_json(body, self.limits.json_depth, parse_float=Decimal)
        except (BadInput, LimitExceeded) as error:
            raise type(error)(f"the body is {error}") from None

    def update(self, kind: str, body: bytes, message_id: str | None) -> Update:
        """The body of one of the built-in types."""
        fields = self.json(body)
        if not isinstance(fields, dict):
            raise BadInput('the body must be one JSON object, such as {"sku": "A-1", ...}')
        at = fields.get("at")
        return _TYPES[kind](fields, _key(fields, "sku"), None if at is None else self._at(at), message_id)

    def _at(self, text: Any) -> int:
        try:
            moment = datetime.fromisoformat(text.upper())
        except (AttributeError, ValueError):
            raise BadInput(f'"at" must be a time such as 2026-12-01T08:00:00Z, not {_quote(text)}') from None
        if moment.tzinfo is None:
            if self.zone is None:
                raise BadInput(f'"at" has no zone: {_quote(text)}; add Z or an offset, or set `timezone`')
            moment = moment.replace(tzinfo=self.zone)
        stamp = to_stamp(moment)
        if stamp > stamp_now() + HOUR:
            raise BadInput(f'"at" is more than an hour ahead: {_quote(text)}; check its clock and zone')
        if stamp < 0:
            raise BadInput(f'"at" is before 1970: {_quote(text)}; leave it out if the time is unknown')
        return stamp


def _inventory(fields: dict[str, Any], sku: str, at: int | None, message_id: str | None) -> Update:
    counts, moves = fields.get("quantity") is not None, fields.get("change") is not None
    if counts == moves:
        found = 'has both "quantity" and "change"' if counts else 'lacks "quantity" or "change"'
        raise BadInput(f"the body {found}; a count has the first, a movement the second")
    if counts:
        return Count(sku, at, at or 0, _number(fields, "quantity"))
    if fields.get("id") is None:
        if not message_id:
            raise BadInput('the movement lacks "id", so a repeat of it could not be told from a new one')
        fields["id"] = message_id
    return Move(sku, at, at or 0, _number(fields, "change"), _key(fields, "id"))


def _pricing(fields: dict[str, Any], sku: str, at: int | None, message_id: str | None) -> Update:
    price, currency = _number(fields, "price"), _key(fields, "currency")
    if price < 0:
        raise BadInput(f'"price" is negative: {price}')
    if not re.fullmatch("[A-Za-z]{3}", currency):
        raise BadInput(f'"currency" must be a three-letter code such as USD, not {_quote(currency)}')
    return PriceUpdate(sku, at, at or 0, price.copy_abs(), currency.upper())


def _catalog(fields: dict[str, Any], sku: str, at: int | None, message_id: str | None) -> Update:
    given = {name: fields[name] for name in CATALOG_FIELDS if name in fields}
    if not given:
        raise BadInput(f"the body lacks a field to update: one of {', '.join(CATALOG_FIELDS)}")
    for name in ("name", "description"):
        if not isinstance(given.get(name), str | None):
            raise BadInput(f'"{name}" must be text, not {_quote(given[name])}')
    for name, kind, example in (("images", str, '["a.jpg"]'), ("packaging", dict, '[{"name": "case"}]')):
        value = given.get(name)
        if value is not None and not (isinstance(value, list) and all(isinstance(v, kind) for v in value)):
            raise BadInput(f'"{name}" must be a list such as {example}, not {_quote(value)}')
    for variation in given.get("packaging") or ():
        if variation.get("units") is not None and _number(variation, "units") <= 0:
            raise BadInput(f'"units" must be more than 0, not {_quote(variation["units"])}')
    encode(given)  # Half a surrogate pair is valid JSON, but no text.
    return Entry(sku, at, at or 0, given)


_TYPES: dict[str, Callable[[dict[str, Any], str, int | None, str | None], Update]] = {
    "inventory": _inventory,
    "pricing": _pricing,
    "catalog": _catalog,
}


def _key(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    if value is None:
        raise BadInput(f'the body lacks "{name}"')
    text = str(value) if type(value) is int else value
    if not (isinstance(text, str) and _KEY.fullmatch(text := text.strip())):
        raise BadInput(f'"{name}" must be text of 1 to 200 characters on one line, not {_quote(value)}')
    return text


def _number(fields: dict[str, Any], name: str) -> Decimal:
    value = fields.get(name)
    if type(value) is int and -_LARGEST < value < _LARGEST:
        return Decimal(value)
    if value is None:
        raise BadInput(f'the body lacks "{name}"')
    if not (type(value) in (int, Decimal) or (isinstance(value, str) and _NUMBER.fullmatch(value.strip()))):
        raise BadInput(f'"{name}" must be a number such as 12 or "12.50", not {_quote(value)}')
    number = Decimal(value)
    if number.adjusted() < DIGITS:
        if int(number.as_tuple().exponent) >= -DIGITS:
            return number
        # A wide database column pads its numbers with zeros.
        if (fitted := number.quantize(Decimal(f"1e-{DIGITS}"), context=EXACT)) == number:
            return fitted
    raise LimitExceeded(f'"{name}" has more than {DIGITS} digits before or after the point')


def _quote(value: Any) -> str:
    text = str(value) if isinstance(value, Decimal) else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
