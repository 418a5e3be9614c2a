"""Reads the unit or the currency that is written beside a number."""

import re
from typing import Any

from ...errors import BadInput
from .values import Missing, is_empty, quote

#: Stock is counted in pieces, unless a mapping's `units` has more. These are spelt as `simplify` does.
PIECES = frozenset(
    (
        *("1", "ea", "each", "pc", "pcs", "pce", "piece", "pieces", "unit", "units", "item", "items", "nos"),
        *("c62", "st", "stk", "stück", "stuks", "szt", "pz", "pièce", "unité", "unidad", "un"),
    )
)
_DOLLARS = ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP", "UYU")
#: The currencies that each symbol can stand for.
_SYMBOLS = {"$": _DOLLARS, "€": ("EUR",), "£": ("GBP",), "₹": ("INR",), "¥": ("JPY", "CNY")}
_UNIT = rf"[{''.join(_SYMBOLS)}]|[^\W\d_]+"
_AMOUNT = re.compile(rf"({_UNIT})?\s*(-?\d(?:[\d.,'\u2019\s]*\d)?)\s*({_UNIT})?")


def split_amount(text: str) -> tuple[str, str | None]:
    """Return the number and the unit of `4 kg` or `$15.00`. Any other text comes back with no unit."""
    found = _AMOUNT.fullmatch(text.strip()) if len(text) < 100 else None
    if found and bool(found[1]) != bool(found[3]):
        return found[2], found[1] or found[3]
    return text, None


def currency_of(written: str, given: Any, default: Any) -> str:
    """The currency of a price with a code or a symbol beside it.

    `given` is the update's own `currency`, and `default` is the mapping's constant.
    """
    if written not in _SYMBOLS and not re.fullmatch("[A-Z]{3}", written):
        raise BadInput(f"the price has {quote(written)} beside it, which is no currency such as USD")
    possible = _SYMBOLS.get(written, (written,))
    if is_empty(given) and len(possible) == 1:
        return possible[0]
    stated = default if is_empty(given) else given
    if stated is None:
        raise Missing(f"the price is in {written}, which stands for several currencies", "currency")
    if str(stated).strip().upper() not in possible:
        raise BadInput(f"the price is in {written}, but its currency is {quote(stated)}")
    return str(stated)
