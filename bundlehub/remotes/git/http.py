"""Carries git's protocol over HTTP, and decides where a request, and the token, may go."""

import gzip
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from urllib.parse import urljoin

import urllib3
from dulwich.client import default_user_agent_string
from urllib3.exceptions import HTTPError, LocationParseError, NewConnectionError, ProtocolError
from urllib3.util import make_headers, parse_url

from ...errors import BadReference, BadToken, RepositoryNotFound, Unavailable
from ...settings import get_settings
from ..proxies import new_pool, proxy_for
from ..references import host_of
from .errors import Garbled

MAX_REDIRECTS = 5
_GREETING = "/info/refs?service=git-upload-pack"
_COMMAND = "/git-upload-pack"
_BAD_TOKEN = re.compile(rb"(?i)invalid username|bad credentials")
_RATE_LIMIT = re.compile(rb"(?i)rate limit|too many requests|abuse")


class HttpChannel:
    def __init__(self, url: str, trusted: bool) -> None:
        self._trusted = trusted
        self._url = self._checked(url).rstrip("/")
        self._token = get_settings().github_token if _on_github(self._url) else None
        self._token_refused = False
        self.origin: str | None = _origin(self._url)

    @contextmanager
    def request(self, body: bytes | None) -> Iterator[Callable[[int], bytes]]:
        """Send a command or, with None, ask for the greeting. Gives the function that reads the reply."""
        response = None
        try:
            response = self._follow(_GREETING if body is None else _COMMAND, body)
            self._check(response)
            yield response.read
            response.read(1024)  # Reaching the end hands the connection back for the next request.
        except HTTPError as error:
            slow = isinstance(error, urllib3.exceptions.TimeoutError) and not isinstance(
                error, NewConnectionError
            )
            why = "no answer within limits.network_seconds" if slow else str(error.__cause__ or error)
            raise Unavailable(f"cannot fetch from {host_of(self._url)}: {why}") from None
        finally:
            if response:
                _finish(response)

    def close(self) -> None:
        """The connection stays in the pool."""

    def _follow(self, ending: str, body: bytes | None) -> urllib3.BaseHTTPResponse:
        url = self._url + ending
        for _ in range(MAX_REDIRECTS + 1):
            response = self._send(url, body)
            if response.status == 401 and self._token:
                self._token = None  # An expired token must not hide a public repository.
                self._token_refused = bool(_BAD_TOKEN.search(_start_of(response)))
            elif location := response.get_redirect_location():
                _start_of(response)
                url = self._redirected(url, location)
            else:
                self._url = url.removesuffix(ending) if url.endswith(ending) else self._url
                return response
        raise Garbled(f"{self._url} redirects more than {MAX_REDIRECTS} times")

    def _redirected(self, url: str, location: str) -> str:
        target = self._checked(location, base=url)
        if url.startswith("https:") and not target.startswith("https:"):
            raise BadReference(f"{self._url} redirects to an address without TLS")
        if not _on_github(target):
            self._token = None
        return target

    def _checked(self, url: str, base: str = "") -> str:
        """The URL as urllib3 will read it, so that the host that is checked is the host that is called."""
        try:
            parts = parse_url(urljoin(base, url))._replace(auth=None, fragment=None)
            host = host_of(parts.url)
        except (LocationParseError, ValueError):
            raise BadReference("the repository's address, or one that it redirects to, is no URL") from None
        if parts.scheme not in ("http", "https") or not host:
            raise BadReference("the repository's address, or one that it redirects to, is not http(s)")
        settings = get_settings()
        if not self._trusted and host not in (*settings.allowed_hosts, host_of(settings.github_url)):
            raise BadReference(f"will not fetch from {host[:200]}: it is not among the allowed_hosts")
        return parts.url

    def _send(self, url: str, body: bytes | None) -> urllib3.BaseHTTPResponse:
        headers = {
            "User-Agent": default_user_agent_string(),
            "Git-Protocol": "version=2",
            "Accept-Encoding": "gzip",
        }
        if self._token:
            headers |= make_headers(basic_auth=f"x-access-token:{self._token}")
        if body is not None:
            headers["Content-Type"] = "application/x-git-upload-pack-request"
            headers["Accept"] = "application/x-git-upload-pack-result"
            if len(body) > 1024:
                headers["Content-Encoding"], body = "gzip", gzip.compress(body, 1)

        def attempt() -> urllib3.BaseHTTPResponse:
            return _pool(os.getpid(), _origin(url)).urlopen(
                "GET" if body is None else "POST",
                url,
                body=body,
                headers=headers,
                timeout=get_settings().limits.network_seconds,
                retries=False,
                redirect=False,
                preload_content=False,
            )

        try:
            return attempt()
        except ProtocolError:  # The server may have closed an idle connection just as we used it.
            return attempt()

    def _check(self, response: urllib3.BaseHTTPResponse) -> None:
        status, headers = response.status, response.headers
        if status == 200:
            if not headers.get("Content-Type", "").startswith("application/x-git-upload-pack"):
                raise Garbled(f"{self._url} answers with something other than git; check the address")
            return
        limited = "Retry-After" in headers or headers.get("X-RateLimit-Remaining") == "0"
        limited = limited or bool(_RATE_LIMIT.search(_start_of(response)))
        if status == 429 or (status == 403 and limited):
            raise Unavailable(f"{host_of(self._url)} is limiting our requests (HTTP {status})")
        if status == 401 and self._token_refused:
            raise BadToken(f"{host_of(self._url)} refuses the token; set GITHUB_TOKEN to a valid one")
        if status == 403 and host_of(self._url) != host_of(get_settings().github_url):
            # A proxy or firewall says this too, and no API is at hand to tell it from a refusal.
            raise Unavailable(f"{host_of(self._url)} forbids the request (HTTP 403)")
        if status in (401, 403, 404, 410, 451):
            raise RepositoryNotFound(f"{self._url} does not exist, or we may not read it (HTTP {status})")
        failure = Unavailable if status in (502, 503, 504) else Garbled
        raise failure(f"{host_of(self._url)} answers HTTP {status}")


def _start_of(response: urllib3.BaseHTTPResponse) -> bytes:
    """All that we read of a reply that is not git's."""
    try:
        return response.read(4096)
    finally:
        _finish(response)


def _finish(response: urllib3.BaseHTTPResponse) -> None:
    response.close()
    response.release_conn()


def _origin(url: str) -> str:
    return f"{url.partition(':')[0]}://{host_of(url)}"


def _on_github(url: str) -> bool:
    github = parse_url(get_settings().github_url)
    under = (parse_url(url).path or "").startswith(f"{github.path or ''}/")
    return under and _origin(url) == _origin(github.url)


@lru_cache(maxsize=8)
def _pool(pid: int, origin: str) -> urllib3.PoolManager:
    """Connections that all threads share, and a forked process does not."""
    return new_pool(proxy_for(origin), 16)
