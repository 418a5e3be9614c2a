"""The links in the posts that X's recent search finds."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ...errors import BadToken, SettingsError
from ...settings import Settings
from ..http.get import Reply, get

MAX_PAGES = 5  # X charges for every post that is read.


class _Url(msgspec.Struct):
    expanded_url: str | None = None
    unwound_url: str | None = None  # Where another shortener's link ends.


class _Entities(msgspec.Struct):
    urls: list[_Url] = []


class _Text(msgspec.Struct):
    entities: _Entities = msgspec.field(default_factory=_Entities)


class _Post(_Text):
    note_tweet: _Text = msgspec.field(default_factory=_Text)  # The whole of a long post.


class _Meta(msgspec.Struct):
    newest_id: str | None = None
    next_token: str | None = None


class _Page(msgspec.Struct):
    meta: _Meta
    data: list[_Post] = []


def x_links(cursor: dict[str, Any], settings: Settings) -> Iterator[str]:
    """The links in the posts that are new since `cursor`, which is updated after each page."""
    sources = settings.sources
    if not sources.x_token:
        return
    if cursor.get("query") != sources.x_query:
        _start_over(cursor, settings)
    for _ in range(MAX_PAGES):
        reply = _ask(cursor, settings)
        if reply.status == 400 and cursor.keys() & {"since_id", "next_token"}:
            _start_over(cursor, settings)  # X refuses a cursor that is more than seven days old.
            reply = _ask(cursor, settings)
        page = _page(reply)
        for post in page.data:
            for url in post.entities.urls + post.note_tweet.entities.urls:
                if link := url.unwound_url or url.expanded_url:
                    yield link
        # Pages go from new to old, so since_id may move only after the last.
        if page.meta.newest_id:
            cursor.setdefault("newest_id", page.meta.newest_id)
        if not page.meta.next_token:
            cursor.pop("next_token", None)
            if "newest_id" in cursor:
                cursor["since_id"] = cursor.pop("newest_id")
            return
        cursor["next_token"] = page.meta.next_token


def probe(settings: Settings) -> None:
    _page(_ask({"query": settings.sources.x_query}, settings, size=10))  # X allows no smaller page.


def _start_over(cursor: dict[str, Any], settings: Settings) -> None:
    cursor.clear()
    cursor["query"] = settings.sources.x_query


def _ask(cursor: dict[str, Any], settings: Settings, size: int = 100) -> Reply:
    sources = settings.sources
    place: dict[str, Any] = {key: cursor[key] for key in ("query", "since_id", "next_token") if key in cursor}
    query = {**place, "max_results": size, "tweet.fields": "entities,note_tweet"}
    return get("X", f"{sources.x_url.rstrip('/')}/2/tweets/search/recent", settings, query, sources.x_token)


def _page(reply: Reply) -> _Page:
    if reply.status == 400:
        raise SettingsError(f"{reply.service} refuses the query; correct sources.x_query")
    if reply.status == 401:
        raise BadToken(f"{reply.service} refused our token; set sources.x_token to an app's bearer token")
    if reply.status in (402, 403):
        raise BadToken(f"{reply.service} allows sources.x_token no search; it needs a paid plan with credit")
    return reply.json(_Page)
