"""Reads the dates, the list and the tier of a price."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from ...errors import BadInput
from ...models.stock.level_arithmetic import plain
from ...models.stock.updates import NO_START, UNDATED
from .values import is_empty, quote, read_key, read_number, stamps_of

# ERPs write such a date where there is none. The last is 31 December 9999 as OData writes it.
_NO_DATE = re.compile(r"(0000|0001|1753|1899|1900|9999)(-.*|\d{4})|/Date\(2534\d{11}\)/")
_LOCAL_MIDNIGHT = re.compile(r".{8,10}[Tt ]00:00(:00(\.0+)?)?")


def read_period(start: Any, end: Any, zone: ZoneInfo | None) -> tuple[int, int | None]:
    """Return the first moment at which a price is in force, and the first at which it no longer is."""
    first = None if is_empty(start) else _limit(str(start).strip(), "valid_from", zone)
    last = None if is_empty(end) else _limit(str(end).strip(), "valid_to", zone)
    if first is None:
        return UNDATED if last is None else NO_START, last
    if last is not None and last <= first:
        raise BadInput(f'"valid_to" is {quote(end)}, which is not after "valid_from", {quote(start)}')
    return first, last


def read_price_list(value: Any) -> str:
    """The general prices have the empty name."""
    name = "" if is_empty(value) else read_key(value, "price_list")
    return "" if name.lower() in ("all", "default") else name


def read_tier(value: Any) -> str:
    """Spell it in one way, since it is part of the price's key. 0 and 1 both mean any quantity."""
    number = 1 if is_empty(value) else plain(read_number(value, "min_quantity")) or 1
    if number < 1:
        raise BadInput(f'"min_quantity" must be 1 or more, not {quote(value)}')
    return f"{Decimal(number):f}"


@lru_cache(maxsize=4096)
def _limit(text: str, name: str, zone: ZoneInfo | None) -> int | None:
    if _NO_DATE.fullmatch(text):
        return None
    is_end = name == "valid_to"
    if is_end and _LOCAL_MIDNIGHT.fullmatch(text):
        raise BadInput(
            f'"valid_to" is {quote(text)}, which may be that day\'s start, or a date that a database has'
            " padded; give only the date (--date-format '%Y-%m-%d 00:00:00' does), or add the zone"
        )
    try:
        start, stamp = stamps_of(text, zone, "closing" if is_end else "opening")
    except BadInput as error:
        raise BadInput(str(error).replace('"at"', f'"{name}"', 1)) from None
    # For a date alone, `stamp` is the last microsecond of that day.
    return max(stamp + (stamp != start), 0)
