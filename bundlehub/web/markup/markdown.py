"""Markdown as GitHub shows it. The HTML is not yet safe."""

import html
import re
from collections import Counter

import emoji
from linkify_it import LinkifyIt
from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin

from .highlighting import highlighted

_HEADING = re.compile(r"<(h[1-6])\b([^>]*)>(.*?)</\1>", re.S | re.I)
_CODE_OR_TAG = re.compile(r"(<pre\b.*?</pre>|<code\b.*?</code>|<[^>]*>)", re.S | re.I)


def from_markdown(text: str) -> str:
    parser = MarkdownIt("gfm-like2", {"highlight": lambda code, language, _: highlighted(code, language)})
    parser.use(footnote_plugin, inline=False)
    # Without a scheme, README.md and install.sh would pass for hosts, and git@github.com for a person.
    parser.linkify = LinkifyIt({"//": None, "ftp:": None}, {"fuzzy_link": False, "fuzzy_email": False})
    page = re.sub(r'(<t[dh]) style="text-align:', r'\1 align="', parser.render(text))  # No style is let in.
    return _with_emoji(_with_anchors(page))


def _with_anchors(page: str) -> str:
    """Names the headings as GitHub does. The parser's plug-in would miss those that are written in HTML."""
    seen = Counter[str]()

    def named(found: re.Match[str]) -> str:
        tag, attributes, content = found.groups()
        words = html.unescape(re.sub("<[^>]*>", "", content)).strip().lower()
        slug = re.sub(r"[^\w\- ]", "", words).replace(" ", "-")
        name = f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1
        if re.search(r"\sid\s*=", attributes, re.I):
            return f'<{tag}{attributes}><a id="{name}"></a>{content}</{tag}>'
        return f'<{tag} id="{name}"{attributes}>{content}</{tag}>'

    return _HEADING.sub(named, page)


def _with_emoji(page: str) -> str:
    parts = _CODE_OR_TAG.split(page)
    parts[::2] = [emoji.emojize(text, language="alias") for text in parts[::2]]
    return "".join(parts)
