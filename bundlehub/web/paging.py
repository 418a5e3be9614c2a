"""Reads a list's filter and page from the query string, for pages and the API alike."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from flask import request

from ..composer.symfony import parse_minor
from ..errors import BadInput

PER_PAGE = 30
LONGEST_QUERY = 200
LAST_PAGE = 1_000_000
LARGEST_ID = 2**63 - 1


@dataclass(frozen=True)
class Page:
    items: list[Any]
    total: int
    number: int
    size: int

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))

    def url(self, number: int) -> str | None:
        """The address of another page of this list, if there is such a page."""
        if not 1 <= number <= self.last:
            return None
        # Not through url_for, which would obey arguments such as `_scheme`.
        query = urlencode({**request.args.to_dict(), "page": number})
        return f"{request.script_root}{quote(request.path)}?{query}"


def read_symfony() -> str | None:
    text = request.args.get("symfony", "").strip()
    return parse_minor(text) if text else None


def read_number(name: str, default: int, most: int) -> int:
    text = request.values.get(name) or str(default)
    if not re.fullmatch("[0-9]{1,19}", text) or not 1 <= int(text) <= most:
        raise BadInput(f"{name} must be a whole number from 1 to {most}")
    return int(text)


def page_of(results: Any, size: int = PER_PAGE) -> Page:
    """The page that is asked for, or else the last one. `results` can be sliced and counted."""
    number = read_number("page", 1, LAST_PAGE)
    items = results[(number - 1) * size : number * size]
    whole = number == 1 and len(items) < size  # Counting would repeat the search.
    total = len(items) if whole else len(results) if isinstance(results, list) else results.count()
    page = Page(items, total, number, size)
    if number > page.last:
        return Page(results[(page.last - 1) * size : page.last * size], page.total, page.last, size)
    return page
