"""Finds the URLs in a post or a page."""

import re
from collections.abc import Iterator
from contextlib import suppress
from html.parser import HTMLParser

_URL = re.compile(
    r"(?:https?://|(?<![\w./@-])(?:[a-z0-9-]+\.)+[a-z]{2,}/)[\w.~:/?#@!$&+,;=%-]+…?",
    re.ASCII | re.IGNORECASE,
)


def links_in_text(text: str) -> Iterator[str]:
    """Yield the URLs in plain text, with or without a scheme.

    One that ends in an ellipsis is skipped, since it was cut short and would name the wrong repository.
    """
    for match in _URL.finditer(text):
        if not match[0].endswith(("…", "...")):
            yield match[0].rstrip(".,;:!?")


def links_in_html(html: str) -> Iterator[str]:
    """The absolute hrefs, and the URLs in the text around them."""
    page = _LinkParser()
    with suppress(AssertionError):  # HTMLParser raises this for a broken declaration.
        page.feed(html)
        page.close()
    yield from page.hrefs
    yield from links_in_text("".join(page.text))


class _LinkParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.hrefs: list[str] = []
        self.text: list[str] = []
        self._in_link = False  # A link's label is often its URL, shortened.

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        href = (dict(attrs).get("href") or "").strip()
        if tag == "a" and href.lower().startswith(("http://", "https://")):
            self.hrefs.append(href)
            self._in_link = True
        self.text.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag == "a":
            self._in_link = False
        self.text.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._in_link:
            self.text.append(data)
