"""The links in a Mastodon hashtag's posts."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import msgspec

from ...errors import BadToken
from ...models.bundles.references import host_of
from ...settings import Settings
from ..http.get import get
from .links import links_in_html

MAX_PAGES = 25
PAGE = 40


class _Status(msgspec.Struct):
    id: str
    content: str | None = None


def mastodon_links(cursor: dict[str, Any], settings: Settings) -> Iterator[str]:
    """The links in the posts that are new since `cursor`, which is updated after each page.

    The first run reads back from the newest post. Later runs read on from there.
    """
    sources = settings.sources
    if not sources.mastodon_url:
        return
    tag = sources.mastodon_tag.removeprefix("#")
    if cursor.get("timeline") != (timeline := f"{host_of(sources.mastodon_url)}#{tag}"):
        cursor.clear()
        cursor["timeline"] = timeline

    for _ in range(MAX_PAGES):
        bound = "max_id" if "max_id" in cursor else "min_id"
        statuses = _read({bound: cursor[bound]} if bound in cursor else {}, settings)
        if not statuses:  # A short page is not the end: an instance may filter after it has counted.
            break
        for status in statuses:
            yield from links_in_html(status.content or "")
        if "max_id" in cursor or "min_id" not in cursor:
            cursor.setdefault("min_id", statuses[0].id)
            cursor["max_id"] = statuses[-1].id
        else:
            cursor["min_id"] = statuses[0].id
    cursor.pop("max_id", None)


def probe(settings: Settings) -> None:
    _read({"limit": "1"}, settings)


def _read(bounds: dict[str, str], settings: Settings) -> list[_Status]:
    """Read one page. Mastodon lists the newest post first, whichever way we are paging."""
    sources = settings.sources
    tag, token = quote(sources.mastodon_tag.removeprefix("#"), safe=""), sources.mastodon_token
    url = f"{(sources.mastodon_url or '').rstrip('/')}/api/v1/timelines/tag/{tag}"
    reply = get("Mastodon", url, settings, {"limit": PAGE, **bounds}, token)
    if reply.status in (401, 422) or (reply.status == 403 and token):
        problem = "refused our token" if token else "wants a token"
        raise BadToken(f"{reply.service} {problem}; set sources.mastodon_token to one with read:statuses")
    return reply.json(list[_Status])
