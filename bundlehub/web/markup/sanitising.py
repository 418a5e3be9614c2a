"""Lets through what a README may show, and points its addresses at the repository."""

import re
from functools import partial
from urllib.parse import quote, unquote, urljoin, urlsplit

import nh3

from .highlighting import CLASS_PREFIX

ID_PREFIX = "readme-"  # No id of the page around it starts so.
_README_CARD = "readme"  # The id of the page's section that holds the README.
_TOPS = {f"{ID_PREFIX}{name}" for name in ("", "top", "readme", "readme-ov-file")}
_INVISIBLE = re.compile("[\ufe0e\ufe0f\u200d]")  # Parts of an emoji, which links are written with or without.

_TAGS = """
    a abbr aside b blockquote br caption cite code dd del details div dl dt em figcaption figure
    h1 h2 h3 h4 h5 h6 hr i img input ins kbd li ol p pre s samp section small span strong sub summary sup
    table tbody td tfoot th thead tr ul var
"""
_ATTRIBUTES = {
    "*": {"id", "title", "align", "class"},
    "a": {"href", "name"},
    "img": {"src", "alt", "width", "height"},
    "input": {"checked"},
    "details": {"open"},
    "ol": {"start"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
}
_FORCED = {
    "img": {"loading": "lazy"},
    "input": {"type": "checkbox", "disabled": ""},  # For task lists.
    "pre": {"tabindex": "0"},  # Without a tab stop, a keyboard could not scroll what is too wide.
}
# The renderers' own. With any other, a README could pass for a part of the page around it.
_CLASS = re.compile(rf"{CLASS_PREFIX}\w+|markdown-alert(-\w+)?|admonition-title|task-list-item|footnotes")


def sanitised(html: str, path: str, files: str | None, raw: str | None) -> str:
    """`files` and `raw` are the addresses of the repository's root, for pages and for images."""
    return nh3.clean(
        html,
        tags=set(_TAGS.split()),
        attributes=_ATTRIBUTES,
        attribute_filter=partial(_attribute, _targets(html), path, files, raw),
        url_schemes={"http", "https", "mailto"},
        link_rel="nofollow ugc noopener noreferrer",
        set_tag_attribute_values=_FORCED,
    )


def _targets(html: str) -> dict[str, str]:
    """The id that each link within the README leads to. The README's own ids come before any stand-in."""
    ids = []

    def collect(tag: str, name: str, value: str) -> None:
        if name in ("id", "name"):
            ids.append(_anchor(value))

    nh3.clean(html, tags=set(_TAGS.split()), attributes=_ATTRIBUTES, attribute_filter=collect)
    loose = {spelling: id for id in reversed(ids) for spelling in _spellings(id)}
    return loose | dict.fromkeys(_TOPS, _README_CARD) | {id: id for id in ids}


def _spellings(anchor: str) -> list[str]:
    """The anchor, then without an emoji's invisible parts, then also without the hyphen that it leaves."""
    visible = _INVISIBLE.sub("", anchor)
    return [anchor, visible, ID_PREFIX + visible.removeprefix(ID_PREFIX).strip("-")]


def _attribute(
    targets: dict[str, str], path: str, files: str | None, raw: str | None, tag: str, name: str, value: str
) -> str | None:
    if name == "class":
        return " ".join(filter(_CLASS.fullmatch, value.split())) or None
    if name in ("id", "name"):
        return _anchor(value)
    if name not in ("href", "src"):
        return value
    value = value.strip()
    if name == "href" and value.startswith("#"):
        anchor = _anchor(unquote(value[1:]))
        return "#" + next((targets[each] for each in _spellings(anchor) if each in targets), anchor)
    try:
        url = _resolved(value, path, files if name == "href" else raw)
    except ValueError:
        return None
    # An address that stayed relative would lead into this site.
    if not re.match(r"https?://[^/\\]|mailto:", url, re.IGNORECASE):
        return None
    return _image(url, files, raw) if name == "src" else url


def _anchor(name: str) -> str:
    """GitHub puts `user-content-` before every id, and follows links with and without it."""
    return ID_PREFIX + name.lower().removeprefix("user-content-")


def _image(url: str, files: str | None, raw: str | None) -> str:
    if files and raw and url.startswith(files):
        return raw + url.removeprefix(files)
    if raw and url.startswith(urljoin(raw, "/")):
        return url
    return re.sub("^http:", "https:", url, flags=re.IGNORECASE)  # The page may load no other.


def _resolved(url: str, path: str, root: str | None) -> str:
    if url.startswith("//"):
        return f"https:{url}"
    if urlsplit(url).scheme or root is None:
        return url
    return urljoin(root, f".{url}") if url.startswith("/") else urljoin(root + quote(path), url)
