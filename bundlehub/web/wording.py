"""The templates' filters."""

import re
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from itertools import groupby

from markupsafe import Markup

from ..clock import now
from ..composer.symfony import RELEASE_DATES, released
from ..redaction import printable

_UNITS = (("year", 365 * 86400), ("month", 365 * 7200), ("day", 86400), ("hour", 3600), ("minute", 60))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def when(moment: datetime | str | None) -> Markup | str:
    if moment is None:
        return "never"
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    seconds = int((now() - moment).total_seconds())
    span = next((count(abs(seconds) // size, unit) for unit, size in _UNITS if abs(seconds) >= size), None)
    words = "just now" if span is None else f"{span} ago" if seconds > 0 else f"in {span}"
    stamp = moment.isoformat(timespec="seconds")
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(stamp, words)


def grade(score: int | None) -> str:
    return "good" if (score or 0) >= 70 else "fair" if (score or 0) >= 40 else "poor"


def spans(minors: Sequence[str]) -> str:
    """5.4 6.0 6.1 7.0 -> 5.4–6.1, 7.0"""
    runs = (list(run) for inside, run in groupby(RELEASE_DATES, key=minors.__contains__) if inside)
    return ", ".join(f"{run[0]}–{run[-1]}" if run[1:] else run[0] for run in runs)


def symfony_versions() -> list[str]:
    return released(now().date())[::-1]


def quantity(number: Decimal | int | str) -> str:
    """With no exponent, and no separator that a reader elsewhere would take for the decimal point."""
    return f"{Decimal(number):f}"


def line(text: str | None) -> str:
    """One line with nothing that XML forbids, or that would reverse the text around it."""
    return re.sub("[\ufffe\uffff]", "", printable(text or ""))


def web_address(text: str | None) -> str | None:
    return text if text and re.fullmatch(r"https?://[^/\\\s]\S*", text, re.IGNORECASE) else None


FILTERS = {
    "amount": "{:,}".format,
    "counted": count,
    "grade": grade,
    "line": line,
    "quantity": quantity,
    "spans": spans,
    "web_address": web_address,
    "when": when,
}
