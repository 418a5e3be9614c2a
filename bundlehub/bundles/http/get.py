"""One bounded GET, for the services that have no client library here."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from types import SimpleNamespace
from typing import IO, Any, TypeVar
from urllib.parse import unquote, urlencode, urlsplit

import ijson
import msgspec
from urllib3 import make_headers

from ...errors import LimitExceeded, SettingsError, Throttled, Unavailable
from ...models.bundles.references import host_of
from ...settings import MB, Settings
from .transport import origin_of, request, resume_time

MAX_DEPTH, MAX_MEMBER_BYTES = 64, MB
SILENCES_PER_REPLY = 6  # A slow reply may take this many times `network_seconds` in total.

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Reply:
    service: str  # The service's name for error messages. It has no credentials, path or query.
    status: int
    headers: Mapping[str, str]
    body: IO[bytes]

    def content(self) -> IO[bytes]:
        if self.status >= 400:
            raise SettingsError(f"{self.service} answered {self.status}; check its address in the settings")
        if self.status != 200:
            raise Unavailable(f"{self.service} answered {self.status}")
        self.body.seek(0)
        return self.body

    def json(self, shape: type[T]) -> T:
        with self._decoding():
            return msgspec.json.decode(self.content().read(), type=shape)

    def members(self, key: str, shape: type[T]) -> Iterator[tuple[str, T]]:
        """The names and values in the JSON object under this key, decoded one at a time."""
        body, start = self.content(), 0

        def read(size: int) -> bytes:
            if body.tell() - start > MAX_MEMBER_BYTES:
                raise ValueError
            return body.read(size)

        with self._decoding():
            events = ijson.parse(_shallow(ijson.basic_parse(SimpleNamespace(read=read))))
            for name, value in ijson.kvitems(events, key):
                start = body.tell()
                yield name, msgspec.convert(value, shape)

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, ArithmeticError, RecursionError, ijson.JSONError):
            raise Unavailable(f"{self.service} gave an answer that is not the JSON of its API") from None


def get(
    service: str,
    url: str,
    settings: Settings,
    query: Any = None,
    token: str | None = None,
    max_mb: int = 16,
    into: IO[bytes] | None = None,
    headers: Mapping[str, str] | None = None,
    secret_headers: Mapping[str, str] | None = None,
) -> Reply:
    """Fetch the URL. Temporary faults raise an error, and the caller handles any other status.

    The token, the URL's login and `secret_headers` do not follow a redirect to another origin.
    """
    service = f"{service} at {host_of(url)}"
    agent = f"bundlehub (mailto={settings.contact})" if settings.contact else "bundlehub"
    usual = make_headers(user_agent=agent, accept_encoding=True) | dict(headers or {})
    login = unquote(urlsplit(url).netloc.rpartition("@")[0])
    credentials = {"authorization": f"Bearer {token}"} if token else make_headers(basic_auth=login or None)
    credentials |= secret_headers or {}

    def headers_for(target: str) -> dict[str, str]:
        return usual | credentials if origin_of(target) == origin_of(url) else usual

    seconds = settings.limits.network_seconds
    deadline = time.monotonic() + seconds * SILENCES_PER_REPLY
    body = BytesIO() if into is None else into
    address = f"{url}?{urlencode(query, doseq=True)}" if query else url
    with request(service, address, headers_for, seconds) as response:
        while chunk := response.read1(64 * 1024, decode_content=True):
            body.write(chunk)
            if body.tell() > max_mb * MB:
                raise LimitExceeded(f"{service} sent more than {max_mb} MB in one reply")
            if time.monotonic() > deadline:
                raise Unavailable(f"{service} is too slow to finish its reply")
    if response.status == 429:
        # The standard header, then Mastodon's and X's.
        names = ("retry-after", "x-ratelimit-reset", "x-rate-limit-reset")
        hints = [response.headers[name] for name in names if name in response.headers]
        raise Throttled(f"{service} is limiting our requests", resume_time(*hints) if hints else None)
    if response.status >= 500 or response.status == 408:
        raise Unavailable(f"{service} answered {response.status}; it is down or overloaded")
    return Reply(service, response.status, response.headers, body)


def _shallow(events: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Refuse deeply nested JSON, since ijson's memory use grows with the square of the depth."""
    depth = 0
    for event in events:
        depth += event[0].startswith("start_") - event[0].startswith("end_")
        if depth > MAX_DEPTH:
            raise RecursionError
        yield event
