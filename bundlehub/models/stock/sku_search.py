"""Finds SKUs by a part of their text."""

import re
from collections import defaultdict
from functools import cache
from typing import Any

import peewee

from ..sql import on_postgres
from .reads import PRICES, PRODUCTS, STOCK, Purchase, Selection
from .skus import composed

_END_OF_ALPHABETS = 0x1F000  # No later character has a letter case.


def find_skus(text: str, limit: int) -> list[str]:
    """Return the known SKUs that contain the text, ignoring letter case. An exact match comes first."""
    text = composed(text)
    found: set[str] = set()
    everything, for_sale = Selection(), Selection(purchase=Purchase())
    for table, selection in ((STOCK, everything), (PRICES, for_sale), (PRODUCTS, everything)):
        sku = table.model.sku
        for condition in (sku == text, _contains(sku, sku.db_value(text))):
            found.update(table.find_skus(condition, selection, limit))
    return sorted(found, key=lambda sku: (sku.casefold() != text.casefold(), sku))[:limit]


def _contains(column: peewee.Field, text: str) -> Any:
    """Spell out each letter's cases, as in `[äÄ][pP]`. A database may know only those of ASCII."""
    spellings = [_cases().get(character.casefold(), character) for character in text]
    if on_postgres():
        pattern = "".join(f"[{each}]" if len(each) > 1 else re.escape(each) for each in spellings)
        return peewee.Expression(column, "~", pattern)
    pattern = "".join(f"[{each}]" if len(each) > 1 or each in "*?[" else each for each in spellings)
    return peewee.Expression(column, "GLOB", f"*{pattern}*")


@cache
def _cases() -> dict[str, str]:
    """All the spellings of each letter, by its folded form."""
    cases: dict[str, str] = defaultdict(str)
    for character in map(chr, range(_END_OF_ALPHABETS)):
        if character.lower() != character.upper():
            cases[character.casefold()] += character
    return dict(cases)
