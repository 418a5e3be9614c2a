"""One bounded GET, for the services that have no client library here."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from io import BytesIO
from types import SimpleNamespace
from typing import IO, Any, TypeVar
from urllib.parse import unquote, urlencode, urljoin, urlsplit

import ijson
import msgspec
import urllib3

from ..errors import LimitExceeded, QuotaSpent, SettingsError, Unavailable
from ..settings import MB, get_settings
from .proxies import new_pool, proxy_for
from .references import host_of

MAX_REDIRECTS = 5
MAX_DEPTH, MAX_MEMBER_BYTES = 64, MB
SILENCES_PER_REPLY = 6  # A reply that trickles in may take this many times `network_seconds` in all.

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Reply:
    service: str  # Fit for a message: it has no credentials, path or query.
    status: int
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
    query: Any = None,
    token: str | None = None,
    max_mb: int = 16,
    into: IO[bytes] | None = None,
) -> Reply:
    """Fetch the URL. Passing faults are raised; any other status is the caller's to explain."""
    service = f"{service} at {host_of(url)}"
    contact = get_settings().contact
    agent = f"bundlehub (mailto={contact})" if contact else "bundlehub"
    headers = urllib3.make_headers(user_agent=agent, accept_encoding=True)
    credentials = {"authorization": f"Bearer {token}"} if token else _basic(url)
    target = f"{url}?{urlencode(query, doseq=True)}" if query else url
    body = BytesIO() if into is None else into
    try:
        for _ in range(MAX_REDIRECTS + 1):
            body.seek(0)
            body.truncate()
            response = _fetch(
                service, target, headers | (credentials if same_origin(target, url) else {}), max_mb, body
            )
            if not (location := response.get_redirect_location()):
                return _checked(service, response, body)
            target = urljoin(target, location)
            if urlsplit(target).scheme not in ("http", "https"):
                raise Unavailable(f"{service} redirects to something that is no web address")
    except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
        # The error's own text may quote the URL or a header.
        raise Unavailable(f"cannot reach {service}: {type(error).__name__}") from None
    raise Unavailable(f"{service} redirects without end")


def same_origin(one: str, other: str) -> bool:
    try:
        return urlsplit(one).scheme == urlsplit(other).scheme and host_of(one) == host_of(other)
    except ValueError:
        return False


def resume_time(*hints: str | None) -> datetime:
    """When to ask again, from the first header that holds a time. Always ahead, by at most a day."""
    now = datetime.now(UTC)
    for hint in filter(None, hints):
        for parse in (_from_seconds, datetime.fromisoformat, parsedate_to_datetime):
            with suppress(ValueError, TypeError, OverflowError, OSError):
                return min(max(parse(hint), now + timedelta(seconds=1)), now + timedelta(days=1))
    return now + timedelta(minutes=1)


def _shallow(events: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """ijson's memory grows with the square of the nesting."""
    depth = 0
    for event in events:
        depth += event[0].startswith("start_") - event[0].startswith("end_")
        if depth > MAX_DEPTH:
            raise RecursionError
        yield event


def _from_seconds(text: str) -> datetime:
    """A small number is a delay; a large one counts from 1970."""
    seconds = float(text)
    return datetime.fromtimestamp(seconds if seconds > 1e9 else time.time() + seconds, UTC)


def _checked(service: str, response: urllib3.BaseHTTPResponse, body: IO[bytes]) -> Reply:
    if response.status == 429:
        # The standard header, then Mastodon's and X's.
        until = resume_time(
            *map(response.headers.get, ("retry-after", "x-ratelimit-reset", "x-rate-limit-reset"))
        )
        raise QuotaSpent(
            f"the rate limit of {service} is spent until {until.astimezone(UTC):%H:%M:%S} UTC", until
        )
    if response.status >= 500 or response.status == 408:
        raise Unavailable(f"{service} answered {response.status}; it is down or overloaded")
    return Reply(service, response.status, body)


def _fetch(
    service: str, url: str, headers: dict[str, str], max_mb: int, body: IO[bytes]
) -> urllib3.BaseHTTPResponse:
    seconds = get_settings().limits.network_seconds
    deadline = time.monotonic() + seconds * SILENCES_PER_REPLY
    address = urllib3.util.parse_url(url)._replace(auth=None, fragment=None)
    response = _pool(proxy_for(url)).request(
        "GET",
        address.url,
        headers=headers,
        timeout=seconds,
        retries=False,
        redirect=False,
        preload_content=False,
    )
    try:
        while chunk := response.read1(64 * 1024, decode_content=True):
            body.write(chunk)
            if body.tell() > max_mb * MB:
                raise LimitExceeded(f"{service} sent more than {max_mb} MB in one reply")
            if time.monotonic() > deadline:
                raise Unavailable(f"{service} is too slow to finish its reply")
    except BaseException:
        response.close()
        raise
    finally:
        response.release_conn()
    return response


@cache
def _pool(proxy: str | None) -> urllib3.PoolManager:
    return new_pool(proxy, 10)


def _basic(url: str) -> dict[str, str]:
    """The header for the user and password that the URL holds, if any."""
    return urllib3.make_headers(basic_auth=unquote(urlsplit(url).netloc.rpartition("@")[0]) or None)
