"""One request to GitHub: paid for in the ledger, sent once, and checked for a spent quota."""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol, TypeVar
from urllib.parse import urlsplit

import msgspec
from github import Auth, Github
from github.Requester import HTTPRequestsConnectionClass, HTTPSRequestsConnectionClass
from requests import ReadTimeout, RequestException, Response

from ...errors import BadToken, QuotaSpent, Unavailable
from ...redaction import printable, redact
from ...settings import get_settings
from ..http import resume_time

RESOURCES = ("core", "graphql", "search")

_LIMITED = re.compile(r"rate limit|abuse detection", re.IGNORECASE)
_SECONDARY = re.compile(r"secondary rate limit|abuse detection", re.IGNORECASE)
_threads = threading.local()

T = TypeVar("T")


class Ledger(Protocol):
    """What all workers know of the quota of each of the RESOURCES."""

    def spend(self, resource: str) -> None:
        """Count one request, or raise QuotaSpent."""

    def record(self, resource: str, limit: int, remaining: int, reset_at: datetime) -> None:
        """Keep what a reply said of the quota."""

    def block(self, resource: str, until: datetime) -> None:
        """Allow no request before that time."""


class TimedOut(Unavailable):
    """GitHub took the request but did not finish it, so a smaller one may work."""


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: dict[str, str]
    body: dict[str, Any]  # Empty unless the reply is a JSON object.

    @property
    def message(self) -> str:
        return str(self.body.get("message") or "")

    @property
    def errors(self) -> list[dict[str, Any]]:
        errors = self.body.get("errors")
        return [error for error in errors if isinstance(error, dict)] if isinstance(errors, list) else []

    @property
    def reason(self) -> str:
        """GitHub's own words, fit for a log."""
        words = [self.message, *(str(error.get("message") or "") for error in self.errors[:1])]
        return printable(redact(": ".join(filter(None, words))))[:200]

    def parse(self, shape: type[T], otherwise: str) -> T:
        """`otherwise` ends the sentence "GitHub's answer ...", for a body of another shape."""
        if self.status != 200:
            raise self.unexpected()
        try:
            return msgspec.convert(self.body, shape)
        except msgspec.ValidationError as error:
            raise Unavailable(f"GitHub's answer {otherwise}: {error}") from None

    def unexpected(self) -> Unavailable:
        return Unavailable(f"GitHub answered {self.status}: {self.reason or 'not a reply of its API'}")


class Api:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def get(self, resource: str, url: str, parameters: dict[str, Any] | None = None) -> Reply:
        return self._request(resource, "GET", url, parameters=parameters)

    def graphql(self, query: str, variables: dict[str, Any]) -> Reply:
        if not get_settings().github_token:
            raise BadToken("GitHub's GraphQL API needs a token; set GITHUB_TOKEN")
        url = _client()[0].requester.graphql_url
        return self._request("graphql", "POST", url, input={"query": query, "variables": variables})

    def _request(self, resource: str, verb: str, url: str, **arguments: Any) -> Reply:
        self._ledger.spend(resource)
        reply = _send(verb, url, **arguments)
        if quota := _quota(reply):
            self._ledger.record(resource, *quota)
        self._stop_if_limited(resource, reply, quota)
        if reply.status == 401 or (reply.status == 403 and "account was suspended" in reply.message):
            raise BadToken(f"GitHub refused our credentials ({reply.reason}); set a valid GITHUB_TOKEN")
        if reply.status in (502, 504):
            raise TimedOut(f"GitHub answered {reply.status}; it is down or overloaded")
        return reply

    def _stop_if_limited(self, resource: str, reply: Reply, quota: tuple[int, int, datetime] | None) -> None:
        reset = quota[2] if quota and quota[1] == 0 else None
        wait = reply.headers.get("retry-after")
        secondary = bool(_SECONDARY.search(reply.reason))
        if not (
            reply.status == 429
            or (reply.status == 403 and (reset or wait or _LIMITED.search(reply.reason)))
            or any(error.get("type") in ("RATE_LIMITED", "RATE_LIMIT") for error in reply.errors)
            or (secondary and reply.status == 200)
        ):
            return
        if reset and not secondary:
            # A reset that our clock has already passed is still ahead on GitHub's.
            now = datetime.now(UTC)
            until = reset if reset > now + timedelta(seconds=1) else now + timedelta(seconds=2)
            blocked: tuple[str, ...] = (resource,)
        else:
            until, blocked = resume_time(wait), RESOURCES
        for name in blocked:
            self._ledger.block(name, until)
        which = "secondary" if len(blocked) > 1 else resource
        raise QuotaSpent(f"GitHub's {which} rate limit is spent until {until:%H:%M:%S} UTC", until)


def _quota(reply: Reply) -> tuple[int, int, datetime] | None:
    try:
        limit, remaining, reset = (
            int(float(reply.headers[f"x-ratelimit-{name}"])) for name in ("limit", "remaining", "reset")
        )
        return limit, remaining, datetime.fromtimestamp(reset, UTC)
    except (KeyError, ValueError, OverflowError, OSError):
        return None


def _send(verb: str, url: str, **arguments: Any) -> Reply:
    github, connection = _client()
    try:
        status, headers, text = github.requester.requestJson(verb, url, cnx=connection, **arguments)
    except ReadTimeout:
        raise TimedOut(f"GitHub did not answer within {connection.timeout:g} seconds") from None
    except (RequestException, ValueError) as error:
        raise Unavailable(f"cannot reach GitHub's API at {connection.host}: {type(error).__name__}") from None
    with suppress(ValueError, RecursionError):
        if isinstance(body := json.loads(text), dict):
            return Reply(status, headers, body)
    return Reply(status, headers, {})


def _client() -> tuple[Github, Any]:
    """This thread's PyGithub object and its connection, neither of which may be shared."""
    settings = get_settings()
    if getattr(_threads, "settings", None) is not settings:
        github = Github(
            auth=Auth.Token(settings.github_token) if settings.github_token else None,
            base_url=settings.github_api_url,
            user_agent="bundlehub",
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )
        parts = urlsplit(settings.github_api_url)
        kind: Any = HTTPSRequestsConnectionClass if parts.scheme == "https" else HTTPRequestsConnectionClass
        connection = kind(parts.hostname, parts.port, timeout=settings.limits.network_seconds)
        connection.session.hooks["response"].append(_leave_to_us)
        _threads.settings, _threads.client = settings, (github, connection)
    return _threads.client


def _leave_to_us(response: Response, **_: Any) -> None:
    """PyGithub would follow a 301, and sleep and ask again on a 202, without end and behind the ledger."""
    response.status_code = {301: 308, 202: 503}.get(response.status_code, response.status_code)
