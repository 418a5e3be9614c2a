"""Knows the fields that we do not store, but that change what a number means.

Names are matched without their letter case, spaces and punctuation.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from ...clock import now
from ...models.stock.updates import Count, Move, PriceUpdate, Update
from .values import simplify

LOCATION = re.compile(
    r"(stock|storage|inventory)?(location|warehouse|whse?|wh|loc|site|store|depot|plant|branch|facility)"
    r"(id|code|name|no|num|nbr|number)?|sourcecode"
    # SAP's field names, then German, French, Spanish, Portuguese, Italian, Dutch and Polish.
    r"|werks|lgort|(code|cod|id)?(lager(ort)?|standort|filiale|entrep[oô]t|dépôt|magasin|almac[eé]n|bodega"
    r"|sucursal|dep[oó]sito|armaz[eé]m|magazzino|magazijn|magazyn)(id|code|name|nr|nummer)?"
)
#: The other end of a transfer, which is rightly another location.
COUNTERPART = re.compile(r"from|to|dest|target|origin|counterpart|transfer")
#: An object that says more about the update itself, and not about a product or a buyer.
WRAPPER = re.compile(r"(message)?headers?|meta(data)?|context|envelope|conditions?")
#: A date under such a name has a better claim to be `at` than a bare `timestamp` has.
HAPPENED = re.compile(r"count|stocktake|asof|post(ed|ing)|occurred")

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?i:r?uary|ch|il|e|y|ust|t|tember|ober|ember)?"
_DATE = re.compile(
    r"\d{4}([./-])\d\d?\1\d\d?(?!\d)|\d\d?([./ -])(\d\d?|[A-Za-z]{3,9})\2\d{4}(?!\d)|/Date\("
    rf"|(\w{{3,9}},? )?(\d\d?[ -]{_MONTH}[ -]\d\d|{_MONTH} \d\d?,? \d\d)"
)
#: These could be a shelf or an amount too, so they count only under a name that speaks of time.
_SHORT_DATE = re.compile(r"\d\d?([./-])\d\d?\1\d\d(?!\d)|\d{8}")
_SPREADSHEET_DAY = re.compile(r"4\d{4}(\.\d+)?")
_TIME_NAME = re.compile(r"updated|modified|changed|posted|stamp|asof|^ts$|(?<!lead)time$|date$|edat$")
_CHANGE_NAME = re.compile(r"updated|modified|changed|stamp|asof|^ts$")
_OTHER_DATE = re.compile(r"expir|bestbefore|useby|due|^eta|scheduled|removal|restock|expected")
_PIECES = re.compile(
    r"1|ea|each|pcs?|pce|pieces?|units?|items?|nos|st|c62"
    r"|stk|stück|stuks?|szt|pz|pezz[oi]|pi[eè]ces?|unit[ée]s?|unidad(e|es)?|u|ud|uds|un"
)
_NOT_ON_HAND = re.compile(
    r"damaged|defective|blocked|quarantined?|reserved|allocated|committed|expired|intransit|incoming"
    r"|(on|qc|quality)?hold|(quality)?inspection|unavailable|unsellable"
    r"|onorder|cancell?ed|void(ed)?|deleted|draft|planned|pending|reversed|inactive"
)
_OUTWARD = re.compile(
    r"-|o|(goods|stock|material|inventory|transfer)?(out(bound|going|ward)?|issued?|pick(ed)?|sales?(order)?"
    r"|sold|ship(ment|ped)?|dispatch(ed)?|scrap(ped)?|writeoff|decreased?|decrement(ed)?|removed?|subtract)"
)
_INWARD = re.compile(
    r"\+|(goods|stock|material|inventory|transfer)?(in(bound|coming|ward)?|receipt|received|return(ed)?"
    r"|purchase|increased?|increment(ed)?|add(ed)?|delta|movement|relative|adjust(ment)?|transfer)"
)


@dataclass(frozen=True)
class Meaning:
    name: re.Pattern[str]
    #: Whether this value, in this update, changes the meaning.
    matters: Callable[[Any, Update], bool]
    effect: str


def _word(value: Any) -> str:
    return simplify(str(value)[:60])


def _is_set(value: Any) -> bool:
    return str(value).lower() not in ("false", "no", "n") and not _equals(value, 0)


def _equals(value: Any, *numbers: int) -> bool:
    with suppress(ArithmeticError):
        return Decimal(str(value)) in numbers
    return False


def _has_begun(value: Any) -> bool:
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(str(value))
        # With no zone, only a time that has passed everywhere has surely begun.
        return moment <= (now() if moment.tzinfo else now().replace(tzinfo=None) - timedelta(hours=12))
    return False


def _turns_the_sign(value: Any, update: Update) -> bool:
    if isinstance(update, Move):
        return update.change > 0 and bool(_OUTWARD.fullmatch(_word(value)))
    return isinstance(update, Count) and any(each.fullmatch(_word(value)) for each in (_OUTWARD, _INWARD))


def _meanings(*rows: tuple[str, Callable[[Any, Update], bool], str]) -> list[Meaning]:
    return [Meaning(re.compile(name), matters, effect) for name, matters, effect in rows]


_ANY_NUMBER = _meanings(
    (
        r"(sales|price|quantity|qty)?(unit|uom|unitofmeasure(ment)?)(code|name)?|(price)?per|packsize"
        r"|meins|(mengen)?einheit|unit[éeà]|unidade?|eenheid|jednostka",
        lambda value, _: not (_PIECES.fullmatch(_word(value)) or _equals(value, 1)),
        "may put the number in another unit",
    ),
    (
        r"(stock|inventory)?(status|state|condition|type)",
        lambda value, _: bool(_NOT_ON_HAND.fullmatch(_word(value))),
        "says that the number is not in force",
    ),
    (
        r"(is)?(deleted|cancell?ed|void(ed)?|reversed|reversal)",
        lambda value, _: _is_set(value),
        "withdraws it",
    ),
)
MEANINGS = {
    "inventory": _ANY_NUMBER
    + _meanings(
        (
            r"(lot|batch|serial|lotserial|bin|pallet)(id|no|num|nbr|number|code|location)?"
            r"|charg|charge|chargen(nr|nummer)|lagerplatz|lote|lotto|partij|partia",
            lambda _, update: isinstance(update, Count),
            "makes it a count of only part of the SKU (--sum-over adds up a file's parts)",
        ),
        (
            r"(movement|transaction|entry|event)?(direction|type|kind)|sign|operation|action|mode|event",
            _turns_the_sign,
            "says which way the stock moves",
        ),
        (
            r"movement(type|code)",
            lambda value, update: isinstance(update, Count) and "count" not in _word(value),
            "makes it a movement, whose number is its `change`",
        ),
    ),
    "pricing": _ANY_NUMBER
    + _meanings(
        (
            r"(min|minimum|from|tier|break)(order)?(qty|quantity|units)|(qty|quantity)(from|min|break)?|tier|moq",
            lambda value, _: not _equals(value, 0, 1),
            "limits the price to some quantities",
        ),
        (
            r"(max|maximum|to)(qty|quantity)",
            lambda value, _: _is_set(value),
            "limits the price to some quantities",
        ),
        (
            r"(price)?(valid(ity)?|effective|(is)?active|(is)?enabled|special)(from|since|on|at|after|start)?(date|time)?"
            r"|(price)?(start(s|ing)?|begins?)(at|on|date|time)?|fromdate|date(from|start)",
            lambda value, _: _word(value) not in ("true", "1", "yes", "y") and not _has_begun(value),
            "says that the price is not in force",
        ),
        (
            r"(price)?(valid(ity)?|effective|active|special)(to|until|till|upto|through|end)(date|time)?"
            r"|(price)?(end(s|ing)?|expires|expiry|expiration)(at|on|date|time)?|todate|date(to|end)",
            lambda value, _: not str(value).startswith("9999"),
            "ends the price",
        ),
        (
            r"(customer|customergroup|pricelist|pricegroup|pricetype|contract|channel)(id|code|name|no)?",
            lambda value, update: isinstance(update, PriceUpdate) and _word(value) not in ("all", "default"),
            "limits the price to some buyers",
        ),
        (r"discount(percent|pct|amount)?", lambda value, _: _is_set(value), "changes the price"),
    ),
    "catalog": _meanings(
        (
            r"locale|lang|language",
            lambda *_: True,
            "makes it a translation, which would replace the other languages",
        ),
        (r"(is)?deleted", lambda value, _: _is_set(value), "withdraws it"),
    ),
}


def could_be_at(kind: str, name: str, value: Any) -> bool:
    """Yesterday's count, taken for today's because its time went unread, would erase today's movements."""
    if _OTHER_DATE.search(name) or (kind == "catalog" and not _CHANGE_NAME.search(name)):
        return False
    text = str(value) if isinstance(value, str | int | Decimal) else ""
    return bool(
        _DATE.match(text)
        or (_TIME_NAME.search(name) and _SHORT_DATE.match(text))
        or (name.endswith("date") and _SPREADSHEET_DAY.fullmatch(text))
    )
