"""Markdown as GitHub shows it. The HTML is not yet safe."""

import html
import re
import unicodedata
from collections import Counter

import emoji
from linkify_it import LinkifyIt
from linkify_it.main import Match
from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin

from .highlighting import highlighted

_HEADING = re.compile(r"<(h[1-6])\b([^>]*)>(.*?)</\1>", re.S | re.I)
_CODE_OR_TAG = re.compile(r"(<pre\b.*?</pre>|<code\b.*?</code>|<[^>]*>)", re.S | re.I)


def from_markdown(text: str) -> str:
    parser = MarkdownIt("gfm-like2", {"highlight": lambda code, language, _: highlighted(code, language)})
    parser.use(footnote_plugin, inline=False)
    parser.linkify = _Links()
    page = re.sub(r'(<t[dh]) style="text-align:', r'\1 align="', parser.render(text))  # No style is let in.
    return _with_emoji(_with_anchors(page))


class _Links(LinkifyIt):
    """Finds the addresses that start with a scheme or with `www.`, as GitHub does.

    With looser rules, README.md and install.sh would pass for hosts, and git@github.com for a person.
    """

    def __init__(self) -> None:
        schemas = {"//": None, "ftp:": None, "www.": {"validate": self._length, "normalize": self._complete}}
        super().__init__(schemas, {"fuzzy_link": False, "fuzzy_email": False})

    def _length(self, text: str, start: int) -> int:
        """The length of the address after `www.`, which ends where it would after `http://`."""
        return max(0, int(self.test_schema_at(f"//{text[start:]}", "http:", 0)) - len("//"))

    def _complete(self, link: Match) -> None:
        link.url = f"http://{link.url}"


def _with_anchors(page: str) -> str:
    """Names the headings as GitHub does. The parser's plug-in would miss those that are written in HTML."""
    seen = Counter[str]()

    def named(found: re.Match[str]) -> str:
        tag, attributes, content = found.groups()
        words = html.unescape(re.sub("<[^>]*>", "", content)).strip().lower()
        slug = "".join(filter(_stays_in_anchor, words)).replace(" ", "-")
        name = f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1
        if re.search(r"\sid\s*=", attributes, re.I):
            return f'<{tag}{attributes}><a id="{name}"></a>{content}</{tag}>'
        return f'<{tag} id="{name}"{attributes}>{content}</{tag}>'

    return _HEADING.sub(named, page)


def _stays_in_anchor(character: str) -> bool:
    """Marks and joiners stay, such as Hindi's vowels and the invisible parts of an emoji."""
    return bool(re.match(r"[\w\- \u200c\u200d]", character)) or unicodedata.category(character)[0] == "M"


def _with_emoji(page: str) -> str:
    parts = _CODE_OR_TAG.split(page)
    parts[::2] = [emoji.emojize(text, language="alias") for text in parts[::2]]
    return "".join(parts)
