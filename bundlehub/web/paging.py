"""Reads a list's filter and page from the query string, for pages and the API alike."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from flask import request, url_for

from ..composer.symfony import parse_minor
from ..errors import BadInput
from ..models.bundles import site
from .guards import view

PER_PAGE = 30
LONGEST_QUERY = 200
LAST_PAGE = 1_000_000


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
        return f"{url_for(request.endpoint or '', **(request.view_args or {}))}?{query}"


def read_filter(sort: str, owner: str | None) -> site.Filter:
    if sort not in site.SORTS:
        raise BadInput(f"sort must be one of {', '.join(site.SORTS)}")
    symfony = request.args.get("symfony", "").strip()
    words = request.args.get("q", "").strip()[:LONGEST_QUERY]
    return site.Filter(words, sort, parse_minor(symfony) if symfony else None, owner)


def read_number(name: str, default: int, most: int) -> int:
    text = request.args.get(name) or str(default)
    if not re.fullmatch("[0-9]{1,9}", text) or not 1 <= int(text) <= most:
        raise BadInput(f"{name} must be a whole number from 1 to {most}")
    return int(text)


def page_of_bundles(wanted: site.Filter, size: int = PER_PAGE) -> Page:
    number = read_number("page", 1, LAST_PAGE)
    bundles, total = view().bundles(wanted, (number - 1) * size, size)
    return Page(bundles, total, number, size)
