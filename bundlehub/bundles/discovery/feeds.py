"""The links in an RSS or Atom feed."""

from collections.abc import Iterator

from ...errors import SettingsError
from ...settings import Settings
from ..http.get import get
from .links import links_in_html, links_in_text


def feed_links(url: str, settings: Settings) -> Iterator[str]:
    """Yield each entry's links, and the URLs in its title and text."""
    import feedparser  # It is slow to load, and most processes read no feed.

    reply = get("the feed", url, settings)
    # Given bare bytes, feedparser would first try them as the name of a file.
    feed = feedparser.parse(reply.content(), sanitize_html=False)
    if not feed.get("version") and not feed.entries:
        raise SettingsError(f"{reply.service} is neither RSS nor Atom; check its address in sources.feeds")
    for entry in feed.entries:
        for link in entry.get("links", []):
            if link.get("href", "").lower().startswith(("http://", "https://")):
                yield link["href"]
        texts = (entry.get("title_detail"), entry.get("summary_detail"), *entry.get("content", []))
        for text in filter(None, texts):
            yield from (links_in_html if "html" in text.type else links_in_text)(text.value)
