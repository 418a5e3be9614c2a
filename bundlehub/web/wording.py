"""The templates' filters."""

import re
from datetime import datetime

from markupsafe import Markup

from ..clock import now
from ..models.bundles.site import slug_of
from ..redaction import printable

_UNITS = (("year", 365 * 86400), ("month", 30 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60))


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
    "slug": slug_of,
    "web_address": web_address,
    "when": when,
}
