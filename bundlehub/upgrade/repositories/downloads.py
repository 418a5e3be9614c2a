"""A repository's files, through the cache, several at once."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from msgspec import structs

from ...bundles.http.get import get
from ...errors import BundlehubError, Unavailable
from ...settings import Settings
from ..plan.goal import Deadline
from .cache import Cache, Saved

AT_ONCE = 10  # This is the concurrency that Packagist asks its clients to keep to.
MAX_FAULTS = 20  # After this many errors we take the server to be down, and use only the cache.
_CONDITIONS = {"last-modified": "if-modified-since", "etag": "if-none-match"}

T = TypeVar("T")
R = TypeVar("R")


class Downloads:
    def __init__(self, settings: Settings, deadline: Deadline, *, offline: bool, discreet: bool) -> None:
        """With `discreet`, a missing package is not cached, since its name may be private."""
        seconds = min(settings.limits.network_seconds, deadline.seconds)
        self.settings = structs.replace(
            settings, limits=structs.replace(settings.limits, network_seconds=seconds)
        )
        self.cache = Cache(settings.home / "composer")
        self.fault: BundlehubError | None = None
        # When the oldest cached copy that was used without checking was last confirmed, as a Unix time.
        self.oldest: float | None = None
        self.offline = offline
        self._deadline, self._discreet, self._faults = deadline, discreet, 0

    def read(self, url: str, *, essential: bool = False) -> dict[str, Any] | None:
        """Return a JSON file, or None if there is none. If the server fails, use the cached copy."""
        saved, checked_at = self.cache.get(url) or (None, time.time())
        if not self.offline:
            try:
                return self._download(url, saved)
            except BundlehubError as error:
                self.fault, self._faults = error, self._faults + 1
                self.offline = self.offline or essential or self._faults >= MAX_FAULTS
                if saved is None:
                    raise
        if saved is None:
            raise self.fault or Unavailable("it is not in the cache, and nothing may be fetched")
        self.oldest = min(checked_at, self.oldest or checked_at)
        content: dict[str, Any] | None = saved.content
        return content

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        threads = ThreadPoolExecutor(AT_ONCE)
        try:
            return list(threads.map(work, items, timeout=self._deadline.left))
        except TimeoutError:
            raise self._deadline.error() from None
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _download(self, url: str, saved: Saved | None) -> Any:
        reply = get("Packagist", url, self.settings, max_mb=64, headers=saved.conditions if saved else None)
        if saved and reply.status == 304:
            self.cache.confirm(url)
            return saved.content
        content = None if reply.status in (404, 410) else reply.json(dict[str, Any])
        conditions = {ask: reply.headers[told] for told, ask in _CONDITIONS.items() if told in reply.headers}
        if content is None and self._discreet:
            self.cache.drop(url)
        else:
            self.cache.put(url, Saved(content, {} if content is None else conditions))
        return content
