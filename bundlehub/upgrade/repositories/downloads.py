"""One repository's files, through the cache, several at once."""

import re
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, TypeVar

from msgspec import structs

from ...bundles.http.get import Reply, get
from ...errors import BadToken, BundlehubError, LimitExceeded, Unavailable
from ...models.bundles.references import host_of
from ...settings import Settings
from ..plan.goal import Deadline
from .cache import Cache, Saved
from .credentials import Credentials, Headers

AT_ONCE = 10  # This is the concurrency that Packagist asks its clients to keep to.
MAX_FAULTS = 10  # After this many errors we take the server to be down, and use only the cache.
SILENCES_PER_PLAN = 4  # A silent server is given up on early enough to make the plan from the cache.
_CONDITIONS = {"last-modified": "if-modified-since", "etag": "if-none-match"}
_LOGIN = re.compile(r"(?<=://)[^/]*@")

T = TypeVar("T")
R = TypeVar("R")


class Downloads:
    def __init__(
        self,
        url: str,
        settings: Settings,
        credentials: Credentials,
        deadline: Deadline,
        *,
        offline: bool = False,
        discreet: bool = False,
    ) -> None:
        """`url` is the repository's. With `discreet`, no missing package is cached, as it may be private."""
        self.url = _LOGIN.sub("", url, 1).rstrip("/")
        self.host = host_of(url)
        self.is_packagist = url == settings.packagist_url
        self._service = "Packagist" if self.is_packagist else "the Composer repository"
        self.name = f"{self._service} at {self.host}"  # A repository's path may be its password.
        seconds = min(settings.limits.network_seconds, deadline.seconds / SILENCES_PER_PLAN)
        self._settings = structs.replace(
            settings, limits=structs.replace(settings.limits, network_seconds=seconds)
        )
        self.fault: BundlehubError | None = None
        # When the oldest cached copy that was used without checking was last confirmed, as a Unix time.
        self.oldest: float | None = None
        self.offline, self.discreet = offline, discreet
        self._credentials, self._deadline, self._faults = credentials, deadline, 0

    @cached_property
    def cache(self) -> Cache:
        return Cache(self._settings.home / "composer")

    def key(self, url: str) -> str:
        """What credentials fetched is cached apart, so that a plan without them is never served from it."""
        is_private = self._secret_headers(self.url) or self._secret_headers(url) or _LOGIN.search(url)
        return ("private " if is_private else "") + _LOGIN.sub("", url, 1)

    def read(self, url: str, *, essential: bool = False) -> dict[str, Any] | None:
        """Return a JSON file, or None if there is none. If the server fails, use the cached copy."""
        saved, checked_at = self.cache.get(self.key(url)) or (None, time.time())
        if not self.offline:
            try:
                return self._download(url, saved)
            except BundlehubError as error:
                self.fault, self._faults = error, self._faults + 1
                self.offline = self.offline or essential or self._faults >= MAX_FAULTS
                if saved is None:
                    raise
        if saved is None:
            raise self.not_cached()
        self.oldest = min(checked_at, self.oldest or checked_at)
        content: dict[str, Any] | None = saved.content
        return content

    def not_cached(self) -> BundlehubError:
        return self.fault or Unavailable(f"the cache lacks files of {self.name}, and nothing may be fetched")

    def get(self, url: str, query: Any = None, headers: Mapping[str, str] | None = None) -> Reply:
        """One request, past the cache."""
        secret = self._secret_headers(url)
        reply = get(
            self._service, url, self._settings, query, max_mb=64, headers=headers, secret_headers=secret
        )
        if reply.status in (401, 403):
            problem = "refused the credentials" if secret else "wants credentials"
            hint = "" if self.discreet else "; check COMPOSER_AUTH or Composer's own auth.json"
            raise BadToken(f"{reply.service} {problem} (HTTP {reply.status}){hint}")
        return reply

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        threads = ThreadPoolExecutor(AT_ONCE)
        try:
            return list(threads.map(work, items, timeout=self._deadline.left))
        except TimeoutError:
            raise LimitExceeded(f"{self.name} is too slow, so {self._deadline.error()}") from None
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _secret_headers(self, url: str) -> Headers:
        """The credentials for this URL's host. An HTTPS repository cannot have them sent unencrypted."""
        if self.url.lower().startswith("https:") and not url.lower().startswith("https:"):
            return {}
        return self._credentials.get(host_of(url), {})

    def _download(self, url: str, saved: Saved | None) -> Any:
        reply, key = self.get(url, headers=saved.conditions if saved else None), self.key(url)
        if saved and reply.status == 304:
            self.cache.confirm(key)
            return saved.content
        content = None if reply.status in (404, 410) else reply.json(dict[str, Any])
        conditions = {ask: reply.headers[told] for told, ask in _CONDITIONS.items() if told in reply.headers}
        if content is None and self.discreet:
            self.cache.drop(key)
        else:
            self.cache.put(key, Saved(content, {} if content is None else conditions))
        return content
