"""Carries git's protocol over HTTP, and decides where a request, and the token, may go."""

import gzip
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedReader

from dulwich.client import default_user_agent_string
from urllib3 import BaseHTTPResponse
from urllib3.util import make_headers

from ...errors import AccessDenied, BadReference, BadToken, RepositoryNotFound, Throttled, Unavailable
from ...models.bundles.references import host_of
from ...redaction import printable, redact
from ...settings import Settings
from ..hosts.registry import find_host, github_host
from ..http.transport import request, resume_time
from .errors import THROTTLING, Garbled

_BAD_TOKEN = re.compile(r"(?i)invalid username|bad credentials|HTTP Basic: Access denied")


class HttpChannel:
    def __init__(self, url: str, trusted: bool, settings: Settings, *, anonymous: bool = False) -> None:
        self.url, self._settings = url.rstrip("/"), settings
        self._host = find_host(url, settings)
        self._token = self._host.token() if self._host and not anonymous else None
        self._refusal: Exception | None = None  # The error with which the host refused our token.
        # A host in git_hosts is allowed too, since its organisations' repositories arrive untrusted.
        own = [self._host.name] if self._host and self._host.entry in settings.git_hosts.values() else []
        self._allowed = None if trusted else (*settings.allowed_hosts, github_host(settings).name, *own)

    @contextmanager
    def request(self, body: bytes | None) -> Iterator[Callable[[int], bytes]]:
        """Send a git command, or with None ask for the capabilities.

        Yield a function that reads the reply.
        """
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
            if self._token and self._host and self._host.holds(url):
                return headers | make_headers(basic_auth=f"{self._host.entry.user}:{self._token}")
            self._token = None
            return headers

        while True:
            seconds = self._settings.limits.network_seconds
            with request(host_of(self.url), self.url + ending, headers_for, seconds, body) as response:
                if response.status == 200:
                    if not response.headers.get("Content-Type", "").startswith(
                        "application/x-git-upload-pack"
                    ):
                        raise Garbled(f"{self.url} answers with something other than git; check the address")
                    # urllib3 is slow to read a line's four digits, and would close the buffer too soon.
                    response.auto_close = False  # type: ignore[attr-defined]
                    reply = BufferedReader(response)
                    yield reply.read
                    reply.read(1024)  # Reaching the end hands the connection back for the next request.
                    return
                error = self._error_in(response)
            if not (self._token and isinstance(error, AccessDenied | BadToken)):
                break
            # An expired token, or an organisation's policy on tokens, must not hide a public repository.
            self._token, self._refusal = None, error
        if self._host and self._host.throttles_with_401 and body is not None and response.status == 401:
            # If the host still lists the refs to us, the 401 was throttling and not a real refusal.
            with self.request(None):
                raise Throttled(
                    f"{self._host.name} is limiting downloads without a token; set {self._host.token_setting}"
                )
        # A repository that is hidden from an anonymous request may still exist, so report the token's
        # refusal.
        raise (
            self._refusal if self._refusal and isinstance(error, AccessDenied | RepositoryNotFound) else error
        )

    def _check_address(self, url: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise BadReference("the repository redirects to an address that is not http(s)")
        if self.url.startswith("https:") and not url.startswith("https:"):
            raise BadReference(f"{self.url} redirects to an address without TLS")
        if self._allowed and (host := host_of(url)) not in self._allowed:
            raise BadReference(f"will not fetch from {host[:200]}: it is not among the allowed_hosts")

    def _error_in(self, response: BaseHTTPResponse) -> Exception:
        host, status, wait = host_of(self.url), response.status, response.headers.get("Retry-After")
        words = printable(redact(response.read(4096).decode(errors="replace")))
        limited = wait or response.headers.get("X-RateLimit-Remaining") == "0" or THROTTLING.search(words)
        if status == 429 or (status == 403 and limited) or (status == 503 and wait):
            until = resume_time(wait) if wait else None
            return Throttled(f"{host} is limiting our requests (HTTP {status})", until)
        if status == 401 and self._token and self._host and _BAD_TOKEN.search(words):
            return BadToken(f"{host} refuses the token; set {self._host.token_setting} to a valid one")
        if status in (401, 403):
            said = "" if "<" in words else f": {words[:200]}".rstrip(": ")  # A page of HTML explains nothing.
            hint = "" if self._token else "; if it is private, see git_hosts or GITHUB_TOKEN for a token"
            return AccessDenied(f"{self.url} is not open to us (HTTP {status}{said}){hint}")
        if status in (404, 410, 451):
            return RepositoryNotFound(f"{self.url} does not exist, or we may not read it (HTTP {status})")
        return (Unavailable if status in (502, 503, 504) else Garbled)(f"{host} answers HTTP {status}")
