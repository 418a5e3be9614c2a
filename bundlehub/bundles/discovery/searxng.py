"""The links in a SearXNG instance's results."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ...errors import SettingsError, Throttled, Unavailable
from ...settings import Settings
from ..http.get import get
from .links import links_in_text

MAX_PAGES = 3


class _Result(msgspec.Struct):
    url: str | None = None
    content: str | None = None


class _Page(msgspec.Struct):
    results: list[_Result]
    unresponsive_engines: list[Any] = []


def searxng_links(settings: Settings) -> Iterator[str]:
    """Yield the links, and the URLs in the excerpts, from the first pages of each query's results."""
    sources = settings.sources
    if not sources.searxng_url:
        return
    found = failed = False
    for query in sources.searxng_queries:
        for number in range(1, MAX_PAGES + 1):
            page = _read(query, number, settings)
            if not page.results:
                failed = failed or bool(page.unresponsive_engines)
                break
            found = True
            for result in page.results:
                yield from filter(None, (result.url, *links_in_text(result.content or "")))
    if failed and not found:
        raise Unavailable("SearXNG found nothing, and its search engines do not answer it")


def probe(settings: Settings) -> None:
    _read("symfony", 1, settings)


def _read(query: str, number: int, settings: Settings) -> _Page:
    url = f"{(settings.sources.searxng_url or '').rstrip('/').removesuffix('/search')}/search"
    try:
        reply = get("SearXNG", url, settings, {"q": query, "format": "json", "pageno": number})
    except Throttled as error:
        if error.stated:
            raise
        # A 429 without a retry time comes from SearXNG's bot filter, so waiting would not help.
        raise SettingsError(
            "SearXNG's limiter turns programs away; set server.limiter to false in its settings.yml, "
            "or add this machine to pass_ip in its limiter.toml"
        ) from None
    if reply.status == 403:
        raise SettingsError(f"{reply.service} has JSON off; add json to search.formats in its settings.yml")
    return reply.json(_Page)
