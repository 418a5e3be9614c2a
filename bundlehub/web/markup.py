"""Turns Markdown and reStructuredText into safe HTML. `readme` runs this file, with a job on each line."""

import json
import re
import sys
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

import nh3
from docutils import nodes
from docutils.core import publish_parts
from docutils.parsers.rst import Directive, directives, roles
from docutils.parsers.rst.directives import images
from docutils.parsers.rst.languages import en
from docutils.writers.html5_polyglot import Writer
from linkify_it import LinkifyIt
from markdown_it import MarkdownIt

LONGEST_HTML = 2_000_000
MEMORY = 1024**3
ID_PREFIX = "readme-"  # No id of the page around it starts so.

_TAGS = """
    a abbr aside b blockquote br caption cite code dd del details div dl dt em figcaption figure
    h1 h2 h3 h4 h5 h6 hr i img ins kbd li ol p pre s samp section small span strong sub summary sup
    table tbody td tfoot th thead tr ul var
"""
_SPHINX_ROLES = "class method namespace phpclass phpmethod phpfunction ref doc file"
_ATTRIBUTES = {
    "*": {"id", "title", "align"},
    "a": {"href", "name"},
    "img": {"src", "alt", "width", "height"},
    "details": {"open"},
    "ol": {"start"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
}
_DOCUTILS = {
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "_disable_config": True,
    "report_level": 5,
    "halt_level": 5,
    "traceback": True,
    "doctitle_xform": False,
    "docinfo_xform": False,
    "initial_header_level": 1,
    "syntax_highlight": "none",
    "embed_stylesheet": False,
    "image_loading": "link",
}


def render(text: str, kind: str, path: str, files: str | None, raw: str | None) -> str:
    """`files` and `raw` are the addresses of the repository's root, for pages and for images."""
    return nh3.clean(
        _markdown(text) if kind == "markdown" else _rst(text),
        tags=set(_TAGS.split()),
        attributes=_ATTRIBUTES,
        attribute_filter=partial(_attribute, path, files, raw),
        url_schemes={"http", "https", "mailto"},
        link_rel="nofollow ugc noopener noreferrer",
        # Without a tab stop, a keyboard could not scroll what is too wide.
        set_tag_attribute_values={"img": {"loading": "lazy"}, "pre": {"tabindex": "0"}},
    )


def _attribute(path: str, files: str | None, raw: str | None, tag: str, name: str, value: str) -> str | None:
    if name in ("id", "name"):
        return ID_PREFIX + value.lower()
    if name not in ("href", "src"):
        return value
    value = value.strip()
    if name == "href" and value.startswith("#"):
        return f"#{ID_PREFIX}{value[1:].lower()}" if value[1:] else "#"
    try:
        url = _resolved(value, path, files if name == "href" else raw)
    except ValueError:
        return None
    if name == "src" and files and raw and url.startswith(files):
        return raw + url.removeprefix(files)
    # An address that stayed relative would lead into this site.
    return url if re.match(r"https?://[^/\\]|mailto:", url, re.IGNORECASE) else None


def _resolved(url: str, path: str, root: str | None) -> str:
    if url.startswith("//"):
        return f"https:{url}"
    if urlsplit(url).scheme or root is None:
        return url
    return urljoin(root, f".{url}") if url.startswith("/") else urljoin(root + quote(path), url)


def _markdown(text: str) -> str:
    parser = MarkdownIt("gfm-like")
    # Without a scheme, README.md and install.sh would pass for hosts, and git@github.com for a person.
    parser.linkify = LinkifyIt({"//": None, "ftp:": None}, {"fuzzy_link": False, "fuzzy_email": False})
    tokens, seen = parser.parse(text), Counter[str]()
    for token, following in zip(tokens, tokens[1:], strict=False):
        if token.type == "heading_open":
            # As GitHub names them, since that is what a README's table of contents links to.
            words = (
                part.content for part in following.children or () if part.type in ("text", "code_inline")
            )
            slug = re.sub(r"[^\w\- ]", "", "".join(words).lower()).replace(" ", "-")
            token.attrSet("id", f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
        elif style := token.attrs.pop("style", None):
            token.attrSet("align", str(style).removeprefix("text-align:"))
    html = parser.renderer.render(tokens, parser.options, {})
    alert = r"(?<=<blockquote>\n<p>)\[!(NOTE|TIP|IMPORTANT|WARNING|CAUTION)\]"
    return re.sub(alert, lambda found: f"<strong>{found[1].title()}</strong><br>", html)


def _rst(text: str) -> str:
    # Docutils drops a directive that it does not know, with its content, and Sphinx has many.
    for name in set(re.findall(r"\.\. ([\w:-]+)::", text)):
        if name.lower() in ("code-block", "sourcecode"):
            directives.register_directive(name.lower(), _Code)
        elif name.lower() not in en.directives:
            directives.register_directive(name.lower(), _Unknown)
    # This option embeds a file from our disk, and not every release asks file_insertion_enabled first.
    for directive in (images.Image, images.Figure):
        (directive.option_spec or {}).pop("loading", None)
    for name in _SPHINX_ROLES.split():
        roles.register_local_role(name, _sphinx_role)
    return str(publish_parts(text, writer=Writer(), settings_overrides=_DOCUTILS)["body"])


class _Code(Directive):
    has_content = True

    def run(self) -> list[nodes.Node]:
        # With no argument declared, the language and the options arrive as content, up to the first gap.
        lines = list(self.content)
        if self.content_offset < self.lineno or (lines and lines[0].startswith(":")):
            lines = lines[lines.index("") + 1 :] if "" in lines else lines[1:]
        return [nodes.literal_block("", "\n".join(lines))]


class _Unknown(Directive):
    has_content = True

    def run(self) -> list[nodes.Node]:
        box = nodes.container()
        self.state.nested_parse(self.content, self.content_offset, box)
        return [box]


def _sphinx_role(name: str, rawtext: str, text: str, *_: Any, **__: Any) -> tuple[list[Any], list[Any]]:
    """Shows :ref:`a title <target>` as its title."""
    title = nodes.unescape(text).partition(" <")[0]
    return [nodes.inline("", title) if name in ("ref", "doc") else nodes.literal("", title)], []


def main() -> None:
    with suppress(ImportError, ValueError, OSError):  # Not every system has this limit.
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    for line in sys.stdin.buffer:
        html = None
        with suppress(Exception):  # Whatever a parser makes of a stranger's text, the page shows that text.
            html = render(**json.loads(line))
        print(json.dumps(html if html is not None and len(html) <= LONGEST_HTML else None), flush=True)


if __name__ == "__main__":
    main()
