"""Reads one field's value. Whatever is wrong with it raises BadInput or LimitExceeded."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from ...clock import DAY, stamp_now, to_moment, to_stamp
from ...errors import BadInput, LimitExceeded
from ...models.stock.decimals import DIGITS, EXACT
from ...models.stock.undated import CLOCK_TOLERANCE

_LARGEST = 10**DIGITS
_KEY = re.compile("[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,200}")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_PLAIN_NUMBER = re.compile(rf"[0-9]{{1,{DIGITS}}}(?:\.[0-9]{{1,{DIGITS}}})?")
# Seconds, milliseconds, microseconds or nanoseconds since 1970. No date is written with so many digits.
EPOCH = re.compile(r"([0-9]{10})((?:[0-9]{3}){0,3})(?:\.([0-9]+))?")
# .NET and OData write milliseconds since 1970 in UTC. An offset after them only names the sender's zone.
DOTNET_TIME = re.compile(r"/Date\(([0-9]{1,13})([+-][0-9]{4})?\)/")


class Missing(BadInput):
    """An update lacks one of our fields."""

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


def is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def split_list(text: str) -> list[str]:
    """Split at | and line breaks, or else at commas. A web address keeps the commas within it."""
    if re.search(r"[|\n]", text):
        separator = r"[|\n]"
    else:
        separator = r",(?=\s|https?://|$)" if text.lstrip().startswith(("http://", "https://")) else ","
    return [item.strip() for item in re.split(separator, text) if item.strip()]


def read_key(value: Any, name: str) -> str:
    if type(value) is str and value.isprintable() and 0 < len(plain := value.strip()) <= 200:
        return plain
    if value is None or value == "":
        raise Missing(f'the body lacks "{name}"', name)
    text = str(value) if type(value) is int else value
    if not (isinstance(text, str) and _KEY.fullmatch(text := text.strip())):
        raise BadInput(f'"{name}" must be text of 1 to 200 characters on one line, not {quote(value)}')
    return text


def read_number(value: Any, name: str) -> Decimal:
    if type(value) is int and -_LARGEST < value < _LARGEST:
        return Decimal(value)
    if type(value) is str and _PLAIN_NUMBER.fullmatch(value):  # Most prices, which need no further check.
        return Decimal(value)
    if value is None or value == "":
        raise Missing(f'the body lacks "{name}"', name)
    if not (type(value) in (int, Decimal) or (isinstance(value, str) and _NUMBER.fullmatch(value.strip()))):
        raise BadInput(f'"{name}" must be a number such as 12 or "12.50", not {quote(value)}')
    number = Decimal(value)
    if number.adjusted() < DIGITS:
        if int(number.as_tuple().exponent) >= -DIGITS:
            return number
        # A wide database column pads its numbers with zeros.
        if (fitted := number.quantize(Decimal(f"1e-{DIGITS}"), context=EXACT)) == number:
            return fitted
    raise LimitExceeded(f'"{name}" has more than {DIGITS} digits before or after the point')


def read_flag(value: Any, name: str) -> bool:
    word = "" if value is None else str(value).strip().lower()
    if word not in ("true", "1", "yes", "false", "0", "no", ""):
        raise BadInput(f'"{name}" must be true or false, not {quote(value)}')
    return word in ("true", "1", "yes")


def read_time(value: Any, zone: ZoneInfo | None, part_of_day: str | None) -> int:
    """Return the stamp of an `at`.

    A date without a time is read as `part_of_day` says: `opening`, `noon` or `closing`. With None it is
    refused.
    """
    if type(value) not in (str, int, Decimal):
        raise _no_time(value)
    return _past_stamp(str(value), zone, part_of_day)


@lru_cache(maxsize=4096)  # Safe to cache: a past time stays past, and errors are not cached.
def _past_stamp(text: str, zone: ZoneInfo | None, part_of_day: str | None) -> int:
    earliest, stamp = stamps_of(text, zone, part_of_day)
    if earliest > stamp_now() + CLOCK_TOLERANCE:
        raise BadInput(f'"at" is more than 5 minutes ahead: {quote(text)}; check its clock and zone')
    if stamp < 0:
        raise BadInput(f'"at" is before 1970: {quote(text)}; leave it out if the time is unknown')
    return stamp


def stamps_of(text: str, zone: ZoneInfo | None, part_of_day: str | None) -> tuple[int, int]:
    """The earliest moment that the text can mean, and the one that it is taken for."""
    if epoch := EPOCH.fullmatch(text):
        stamp = int(f"{epoch[1]}{epoch[2]}{epoch[3] or ''}"[:16].ljust(16, "0"))
        return stamp, stamp
    if dotnet := DOTNET_TIME.fullmatch(text):
        stamp = int(dotnet[1]) * 1000
        if stamp % DAY or dotnet[2] or part_of_day != "closing":
            return stamp, stamp
        text = to_moment(stamp).date().isoformat()  # OData writes a date alone as its midnight in UTC.
    if len(text) > 64:
        raise _no_time(text)
    day = None
    if len(text) <= 10:
        with suppress(ValueError):
            day = date.fromisoformat(text)
    try:
        moment = datetime.fromisoformat(
            f"{text[:8]}T{text[8:]}" if text[:14].isdigit() and text[13:] else text.upper()
        )
    except ValueError:
        raise _no_time(text) from None
    if day and part_of_day is None:
        raise BadInput(
            f"the count of {day} has no time, so it is unclear whether it includes that day's movements;"
            " add the time, or say opening or closing with --counted or builders.inventory.counted"
        )
    if moment.tzinfo is None:
        if not day and part_of_day == "closing" and moment.time() == time.min:
            raise BadInput(
                f"{quote(text)} may be a date that a database has padded, or that day's start; give a closing"
                " count only its date (--date-format '%Y-%m-%d 00:00:00' does), or add the zone"
            )
        if zone is None:
            raise BadInput(f'"at" has no zone: {quote(text)}; add Z or an offset, or set `timezone`')
        moment = moment.replace(tzinfo=zone)
    start = to_stamp(moment)
    if day and part_of_day == "noon":
        return start, to_stamp(datetime.combine(day, time(12), zone))
    if day and part_of_day == "closing" and day < date.max:
        return start, to_stamp(moment + timedelta(days=1)) - 1
    return start, start


def _no_time(value: Any) -> BadInput:
    return BadInput(f'"at" must be a time such as 2026-12-01T08:00:00Z or 1796112000, not {quote(value)}')


def quote(value: Any) -> str:
    text = str(value) if isinstance(value, Decimal) else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def simplify(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold() or name
