"""Carries git's protocol over HTTP, and decides where a request, and the token, may go."""

import gzip
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dulwich.client import default_user_agent_string
from urllib3 import BaseHTTPResponse
from urllib3.util import make_headers

from ...errors import BadReference, BadToken, RepositoryNotFound, Unavailable
from ...settings import Settings
from ..references import host_of
from ..transport import origin_of, request
from .errors import Garbled

_BAD_TOKEN = re.compile(rb"(?i)invalid username|bad credentials")
_RATE_LIMIT = re.compile(rb"(?i)rate limit|too many requests|abuse")


class HttpChannel:
    def __init__(self, url: str, trusted: bool, settings: Settings) -> None:
        self.url, self._trusted, self._settings = url.rstrip("/"), trusted, settings
        self._token = settings.github_token if self._on_github(self.url) else None
        self._token_refused = False

    @contextmanager
    def request(self, body: bytes | None) -> Iterator[Callable[[int], bytes]]:
        """Send a command or, with None, ask for the greeting. Gives the function that reads the reply."""
        ending = "/info/refs?service=git-upload-pack" if body is None else "/git-upload-pack"
        headers = make_headers(user_agent=default_user_agent_string(), accept_encoding="gzip")
        headers["Git-Protocol"] = "version=2"
        if body is not None:
            headers["Content-Type"] = "application/x-git-upload-pack-request"
            headers["Accept"] = "application/x-git-upload-pack-result"
            if len(body) > 1024:
                headers["Content-Encoding"], body = "gzip", gzip.compress(body, 1)

        def headers_for(url: str) -> dict[str, str]:
            self._check_address(url)
            self.url = url.removesuffix(ending) if url.endswith(ending) else self.url
            self._token = self._token if self._on_github(url) else None
            return headers | make_headers(basic_auth=self._token and f"x-access-token:{self._token}")

        while True:
            seconds = self._settings.limits.network_seconds
            with request(host_of(self.url), self.url + ending, headers_for, seconds, body) as response:
                if response.status == 401 and self._token:
                    self._token = None  # An expired token must not hide a public repository.
                    self._token_refused = bool(_BAD_TOKEN.search(response.read(4096)))
                    continue
                self._check_reply(response)
                yield response.read
                response.read(1024)  # Reaching the end hands the connection back for the next request.
                return

    def _on_github(self, url: str) -> bool:
        github = self._settings.github_url
        path, prefix = ("/".join([*each.split("/")[3:], ""]) for each in (url, github))
        return origin_of(url) == origin_of(github) and path.startswith(prefix)

    def _check_address(self, url: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise BadReference("the repository redirects to an address that is not http(s)")
        if self.url.startswith("https:") and not url.startswith("https:"):
            raise BadReference(f"{self.url} redirects to an address without TLS")
        allowed = (*self._settings.allowed_hosts, host_of(self._settings.github_url))
        if not self._trusted and (host := host_of(url)) not in allowed:
            raise BadReference(f"will not fetch from {host[:200]}: it is not among the allowed_hosts")

    def _check_reply(self, response: BaseHTTPResponse) -> None:
        host, status, headers = host_of(self.url), response.status, response.headers
        if status == 200:
            if not headers.get("Content-Type", "").startswith("application/x-git-upload-pack"):
                raise Garbled(f"{self.url} answers with something other than git; check the address")
            return
        limited = "Retry-After" in headers or headers.get("X-RateLimit-Remaining") == "0"
        limited = bool(_RATE_LIMIT.search(response.read(4096))) or limited
        if status == 429 or (status == 403 and limited):
            raise Unavailable(f"{host} is limiting our requests (HTTP {status})")
        if status == 401 and self._token_refused:
            raise BadToken(f"{host} refuses the token; set GITHUB_TOKEN to a valid one")
        if status == 403 and not self._on_github(self.url):
            # A proxy or firewall says this too, and no API is at hand to tell it from a refusal.
            raise Unavailable(f"{host} forbids the request (HTTP 403)")
        if status in (401, 403, 404, 410, 451):
            raise RepositoryNotFound(f"{self.url} does not exist, or we may not read it (HTTP {status})")
        raise (Unavailable if status in (502, 503, 504) else Garbled)(f"{host} answers HTTP {status}")
