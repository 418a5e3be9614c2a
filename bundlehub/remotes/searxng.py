"""The links in a SearXNG instance's results."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ..errors import SettingsError, Unavailable
from ..settings import Settings
from .http import get
from .links import links_in_text

MAX_PAGES = 3


class _Result(msgspec.Struct):
    url: str | None = None
    content: str | None = None


class _Page(msgspec.Struct):
    results: list[_Result]
    unresponsive_engines: list[Any] = []


def searxng_links(settings: Settings) -> Iterator[str]:
    """The first pages of each query's results: where they lead, and the URLs in their excerpts."""
    sources = settings.sources
    if not sources.searxng_url:
        return
    url = f"{sources.searxng_url.rstrip('/').removesuffix('/search')}/search"
    found, failed = False, None
    for query in sources.searxng_queries:
        for number in range(1, MAX_PAGES + 1):
            reply = get("SearXNG", url, settings, {"q": query, "format": "json", "pageno": number})
            if reply.status == 403:
                raise SettingsError(
                    f"{reply.service} has JSON off; add json to search.formats in its settings.yml"
                )
            page = reply.json(_Page)
            if not page.results:
                failed = reply.service if page.unresponsive_engines else failed
                break
            found = True
            for result in page.results:
                yield from filter(None, (result.url, *links_in_text(result.content or "")))
    if failed and not found:
        raise Unavailable(f"{failed} found nothing, and its search engines do not answer it")
