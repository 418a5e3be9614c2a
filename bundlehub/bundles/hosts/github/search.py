"""Repository search, past GitHub's cap of 1,000 results."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from github import Github

from ....errors import SettingsError, Unavailable
from .api import PAGE, Api, Declined

CAP = 1000
TRIES = 3
FORK_STARS = 5  # With fewer, a fork counts as unused.
BEFORE_GITHUB = datetime(2007, 1, 1, tzinfo=UTC)


class _Page(NamedTuple):
    total_count: int
    names: list[str]
    incomplete_results: bool


def find_names(api: Api, query: str, cursor: dict[str, Any]) -> Iterator[str]:
    """Yield every match, splitting the search by creation time until each slice is under the cap.

    The cursor holds the slices that remain, each as [query, first second, last second], and the next page.
    """
    if _has("created", query):
        raise SettingsError(f"sources.github_queries: take created: out of {query!r}; the search sets it")
    if cursor.get("query") != query:
        cursor.update(query=query, slices=[[words, None, None] for words in _passes(query)], page=1)
    while slices := cursor["slices"]:
        page = _read(api, slices[0], cursor["page"])
        halves = _halves(*slices[0])
        if halves and (page.total_count > CAP or page.incomplete_results):
            cursor.update(slices=halves + slices[1:], page=1)
        if page.incomplete_results:
            raise Unavailable("GitHub's search keeps giving incomplete results")
        if halves and page.total_count > CAP:
            continue
        yield from page.names
        if cursor["page"] * PAGE < min(page.total_count, CAP):
            cursor["page"] += 1
        else:
            cursor.update(slices=slices[1:], page=1)
    cursor.clear()


def _has(qualifier: str, query: str) -> bool:
    return bool(re.search(rf"(^|\s){qualifier}:", query, re.IGNORECASE))


def _passes(query: str) -> list[str]:
    """GitHub hides forks unless asked. Most are unused, so they get a narrower search of their own."""
    if _has("fork", query):
        return [query]
    return [query, f"{query} fork:only" + ("" if _has("stars", query) else f" stars:>={FORK_STARS}")]


def _halves(words: str, first: int | None, last: int | None) -> list[list[Any]]:
    if first is None or last is None:
        first, last = int(BEFORE_GITHUB.timestamp()), int((datetime.now(UTC) + timedelta(days=1)).timestamp())
    middle = (first + last) // 2
    return [[words, first, middle], [words, middle + 1, last]] if first < last else []


def _read(api: Api, part: list[Any], number: int) -> _Page:
    words, *seconds = part
    if None not in seconds:
        first, last = (f"{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H:%M:%SZ}" for second in seconds)
        words = f"{words} created:{first}..{last}"

    def search(github: Github) -> _Page:
        # The default order, by best match, has ties that may fall differently on each page.
        results = github.search_repositories(words, sort="updated")
        public = [each for each in results.get_page(number - 1) if not each.private]
        names = [each.full_name for each in public if not each.fork or each.stargazers_count >= FORK_STARS]
        return _Page(results.totalCount, names, bool(results.incomplete_results))

    for _ in range(TRIES):
        try:
            page = api.call("search", search)
        except Declined as error:
            refusal = SettingsError(f"sources.github_queries: GitHub refuses {words!r}: {error.reason}")
            raise (refusal if error.status == 422 else error) from None
        if not page.incomplete_results:
            break
    return page
