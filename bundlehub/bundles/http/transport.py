"""One HTTP request with its redirects, on shared connections and through the environment's proxy."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from urllib.parse import unquote, urljoin
from urllib.request import getproxies, proxy_bypass

from urllib3 import BaseHTTPResponse, PoolManager, ProxyManager
from urllib3.exceptions import HTTPError, ProtocolError
from urllib3.util import make_headers, parse_url

from ...errors import Unavailable
from ...models.bundles.references import host_of
from .certificates import certificate_variables, context_for_urllib3

MAX_REDIRECTS = 5

#: Wraps each request to one service. It may hold the request back, and it learns how the request ended.
Gate = Callable[[], AbstractContextManager[object]]


@contextmanager
def request(
    service: str,
    url: str,
    headers_for: Callable[[str], dict[str, str]],
    timeout: float,
    body: bytes | None = None,
) -> Iterator[BaseHTTPResponse]:
    """GET the URL, or POST the body to it, and give the reply unread.

    `headers_for` is called with each URL, redirects included. It decides whether a token is sent, and may
    raise to refuse the URL.
    """
    try:
        target = url
        for _ in range(MAX_REDIRECTS + 1):
            # Parse the URL as urllib3 does, so that the host we check is the host that is called.
            url = parse_url(urljoin(url, target))._replace(auth=None, fragment=None).url
            headers = headers_for(url)
            if not url.startswith(("http://", "https://")):
                raise Unavailable(f"{service} redirects to something that is no web address")
            response = _send(url, headers, timeout, body)
            try:
                if not (location := response.get_redirect_location()):
                    yield response
                    return
                target = location
                response.read(4096)  # Reaching the end hands the connection back for the next request.
            finally:
                response.close()
                response.release_conn()
    except (HTTPError, ValueError) as error:
        # The error's own text may quote the URL or a header.
        why = getattr(error.__cause__, "strerror", None) or type(error).__name__
        raise Unavailable(f"cannot reach {service}: {why}") from None
    raise Unavailable(f"{service} redirects without end")


def origin_of(url: str) -> str:
    return f"{url.partition(':')[0].lower()}://{host_of(url)}"


def resume_time(*hints: str | None) -> datetime:
    """The time to retry, from the first header that holds one. It is between a second and a day ahead."""
    now = datetime.now(UTC)
    for hint in filter(None, hints):
        for parse in (_from_seconds, datetime.fromisoformat, parsedate_to_datetime):
            with suppress(ValueError, TypeError, OverflowError, OSError):
                return min(max(parse(hint), now + timedelta(seconds=1)), now + timedelta(days=1))
    return now + timedelta(minutes=1)


def _from_seconds(text: str) -> datetime:
    """A small number is a delay; a large one counts from 1970."""
    seconds = float(text)
    return (
        datetime.fromtimestamp(seconds, UTC) if seconds > 1e9 else datetime.now(UTC) + timedelta(0, seconds)
    )


def _send(url: str, headers: dict[str, str], timeout: float, body: bytes | None) -> BaseHTTPResponse:
    scheme = url.partition(":")[0]
    proxy = _proxy(scheme, os.getenv(f"{scheme}_proxy"), os.getenv(f"{scheme.upper()}_PROXY"))
    pool = _pool(
        os.getpid(), None if not proxy or proxy_bypass(host_of(url)) else proxy, certificate_variables()
    )

    def attempt() -> BaseHTTPResponse:
        return pool.urlopen(
            "GET" if body is None else "POST",
            url,
            body=body,
            headers=headers,
            timeout=timeout,
            retries=False,
            redirect=False,
            preload_content=False,
        )

    with suppress(ProtocolError):  # The server may have closed an idle connection just as we used it.
        return attempt()
    return attempt()


@cache
def _proxy(scheme: str, *variables: str | None) -> str | None:
    """`getproxies` reads the whole environment, so it is asked again only when these variables change."""
    return getproxies().get(scheme)


@cache
def _pool(pid: int, proxy: str | None, certificates: tuple[str, str]) -> PoolManager:
    """The connections that all threads share. A forked process, or other certificates, get new ones."""
    context = context_for_urllib3()
    if not proxy:
        return PoolManager(maxsize=16, ssl_context=context)
    parts = parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = make_headers(proxy_basic_auth=unquote(parts.auth)) if parts.auth else None
    return ProxyManager(parts._replace(auth=None).url, proxy_headers=login, maxsize=16, ssl_context=context)
