"""Which of a SKU's prices is in force, and how a price is written as a `Value`. No database is used here."""

import json
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec

from ...clock import to_moment
from .newest_value import GONE, NewValues, Value, ValueKey, Values, newest
from .updates import NO_START, UNDATED, PriceUpdate, Terms, Update, get_terms

#: When an ended price is forgotten, one row with this `valid_from` keeps its stamp, for all the forgotten
#: prices of that currency, list and tier.
FORGOTTEN = UNDATED - 1

_DEFAULTS = {
    field.name: field.default
    for field in msgspec.structs.fields(PriceUpdate)
    if field.name not in (*Update.__struct_fields__, *Terms._fields, "price")
}
#: The columns that a value's text holds.
AMOUNT = ("price", *_DEFAULTS)
_USUAL_DETAILS = tuple(_DEFAULTS.values())
_VALID_TO = AMOUNT.index("valid_to")
_get_amount = attrgetter(*AMOUNT)


def rank(terms: Terms) -> tuple[bool, int, Decimal]:
    """Among the prices that apply, the one with the highest rank is in force."""
    return bool(terms.price_list), terms.valid_from, Decimal(terms.min_quantity)


def is_general(terms: Terms) -> bool:
    """Whether anybody who buys a single unit gets it. Events and the view know only such prices."""
    return not terms.price_list and terms.min_quantity == "1"


def applies_at(terms: Terms, text: str, moment: int) -> bool:
    return text != GONE and terms.valid_from <= moment and not _has_ended(text, moment)


def general_in_force(values: NewValues, now: int) -> set[ValueKey]:
    """The keys of the general prices that are in force, one at most for each SKU and currency."""
    best: dict[tuple[str, str], ValueKey] = {}
    for key, value in values.items():
        terms = _general_terms(key[1])
        if terms is None or value is None or value.text == GONE:
            continue
        if terms.valid_from == UNDATED or applies_at(terms, value.text, now):
            rival = best.setdefault((key[0], terms.currency), key)
            if rival is not key and rank(terms) > rank(terms_of(rival[1])):
                best[key[0], terms.currency] = key
    return set(best.values())


def next_change(terms: Terms, text: str, now: int) -> int | None:
    """The next moment at which a general price begins or ends."""
    if terms.valid_from <= UNDATED or not is_general(terms) or _has_ended(text, now):
        return None
    return terms.valid_from if terms.valid_from > now else _valid_to(text)


def ended_at(terms: Terms, text: str, now: int) -> int | None:
    """From when a dated price that is stored now counts as ended, and waits to be forgotten."""
    if terms.valid_from <= UNDATED:
        return None
    return now if _has_ended(text, now) else _valid_to(text)


def offer(old: Values, updates: Sequence[PriceUpdate], now: int) -> tuple[Values, dict[int, str]]:
    """Return the values that these updates replace or add, and the reason for each refused index."""
    new: Values = {}
    refused = {}
    for i, update in enumerate(updates):
        key = update.sku, name_of(get_terms(update))
        text = GONE if update.price is None else text_of(f"{update.price:f}", _get_amount(update)[1:])
        stored = new.get(key) or old.get(key)
        if stored is None and update.valid_from != UNDATED:
            forgotten = old.get((update.sku, _forgotten_name(key[1])))
            if forgotten and update.stamp <= forgotten.stamp:
                if not _has_ended(text, now):
                    refused[i] = (
                        f"this price of {update.sku!r} is no newer than one that ended long ago, which may"
                        ' have replaced it; if it still holds, send it with a later "at"'
                    )
                continue
        if (value := newest(stored, update, text)) is not stored:
            new[key] = value
    return new, refused


def forget(old: Values, ended: Sequence[ValueKey]) -> NewValues:
    """Return the changes that remove these ended prices, and keep the newest of their stamps."""
    new: dict[ValueKey, Value | None] = {}
    for sku, name in ended:
        key = sku, _forgotten_name(name)
        earlier = new.get(key) or old.get(key)
        new[key] = Value(max(old[sku, name].stamp, earlier.stamp if earlier else 0), GONE)
        new[sku, name] = None
    return new


@lru_cache(maxsize=4096)
def name_of(terms: tuple[Any, ...]) -> str:
    return msgspec.json.encode(terms).decode()


@lru_cache(maxsize=4096)
def terms_of(name: str) -> Terms:
    return Terms(*json.loads(name))


@lru_cache(maxsize=4096)
def family_of(currency: str, price_list: str) -> str:
    """The start of the names of all prices in this currency and list."""
    return f"{name_of((currency, price_list))[:-1]},"


@lru_cache(maxsize=4096)
def currency_and_list(family: str) -> tuple[str, ...]:
    return tuple(json.loads(f"{family[:-1]}]"))


def text_of(price: str, details: tuple[Any, ...]) -> str:
    """The price, followed by those of its details that were given."""
    if details == _USUAL_DETAILS:
        return price
    given = {name: value for name, value in zip(_DEFAULTS, details, strict=True) if value != _DEFAULTS[name]}
    return f"{price} {json.dumps(given)}"


def amount_of(text: str) -> tuple[Any, ...]:
    """The values of the columns in `AMOUNT`."""
    if " " not in text:
        return (text, *_USUAL_DETAILS)
    price, _, details = text.partition(" ")
    return price, *_details(details)


def describe(columns: dict[str, Any]) -> dict[str, Any]:
    """The terms and details that make a price more than a plain one, as a program reads them."""
    usual = PriceUpdate("", None, 0, None, "")
    found = {name: value for name, value in columns.items() if value != getattr(usual, name)}
    if found.get("valid_from") == NO_START:
        del found["valid_from"]
    return {name: _READABLE[name](value) if name in _READABLE else value for name, value in found.items()}


_READABLE: dict[str, Any] = {"min_quantity": Decimal, "valid_from": to_moment, "valid_to": to_moment}


@lru_cache(maxsize=4096)
def _general_terms(name: str) -> Terms | None:
    return terms if is_general(terms := terms_of(name)) else None


@lru_cache(maxsize=4096)
def _details(text: str) -> tuple[Any, ...]:
    return tuple((_DEFAULTS | json.loads(text)).values())


def _valid_to(text: str) -> int | None:
    stamp: int | None = amount_of(text)[_VALID_TO]
    return stamp


def _has_ended(text: str, moment: int) -> bool:
    return text == GONE or ((end := _valid_to(text)) is not None and end <= moment)


def _forgotten_name(name: str) -> str:
    return name_of(terms_of(name)._replace(valid_from=FORGOTTEN))
