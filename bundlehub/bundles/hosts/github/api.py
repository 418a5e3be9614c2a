"""Makes one request through PyGithub, counts it against the quota, and translates its errors."""

import math
import os
import re
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated, Any, Protocol, TypeVar

import msgspec
from github import Auth, Github, GithubException
from github.GithubException import BadAttributeException
from requests import ReadTimeout, RequestException
from urllib3 import Retry

from ....errors import AccessDenied, BadToken, QuotaSpent, Throttled, Unavailable
from ....models.bundles.fetched import GitHubRepository
from ....redaction import printable, redact
from ....settings import Settings
from ...http.certificates import verify_for_requests
from ...http.transport import MAX_REDIRECTS, resume_time

PAGE = 100

_LIMITED = re.compile(r"rate limit|abuse detection", re.IGNORECASE)
_SECONDARY = re.compile(r"secondary rate limit|abuse detection", re.IGNORECASE)
_FullName = Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_-]*/[A-Za-z0-9_.-]+\Z")]
# PyGithub does not validate replies, and raises these for one from a proxy or a login page.
_MISSHAPEN = (AttributeError, BadAttributeException, LookupError, TypeError, ValueError)

T = TypeVar("T")


class Ledger(Protocol):
    """What all workers know of the quota of each resource: core, graphql and search."""

    def request(self, resource: str) -> AbstractContextManager[object]:
        """Wait for our turn and count one request, or raise QuotaSpent. It sees how the request ends."""

    def record(self, resource: str, limit: int, remaining: int, reset_at: datetime) -> None:
        """Keep what a reply said of the quota."""

    def block(self, resource: str, until: datetime) -> None:
        """Allow no request before that time."""

    def without_token(self) -> "Ledger":
        """The ledger for requests without a token, which have a quota of their own."""


class GitHubTimeout(Unavailable):
    """GitHub took the request but did not finish it, so a smaller one may work."""


class Declined(AccessDenied):
    """GitHub itself turned down this one request. The caller may know what that means."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(f"GitHub answered {status}: {reason}")
        self.status, self.reason = status, reason


class Api:
    def __init__(self, settings: Settings, ledger: Ledger, token: str | None) -> None:
        self.settings, self._ledger, self.token = settings, ledger, token

    def without_token(self) -> "Api":
        return Api(self.settings, self._ledger.without_token(), None)

    def call(self, resource: str, work: Callable[[Github], T]) -> T:
        """Run `work`, which makes one request, and turn what goes wrong into our errors."""
        seconds = self.settings.limits.network_seconds
        url = self.settings.github_api_url
        verify = verify_for_requests(self.settings.home) if url.startswith("https:") else True
        github = _client((os.getpid(), threading.get_ident()), url, self.token, seconds, verify)
        # Otherwise a reply without quota headers would keep the last values.
        github.requester.rate_limiting = (-1, -1)
        try:
            with self._ledger.request(resource):
                return self._send(resource, work, github)
        finally:
            remaining, limit, reset = _quota(github)
            if limit >= 0:
                self._ledger.record(resource, limit, remaining, reset)

    def _send(self, resource: str, work: Callable[[Github], T], github: Github) -> T:
        try:
            return work(github)
        except GithubException as error:
            remaining, _, reset = _quota(github)
            raise self._explain(resource, error, spent_until=reset if remaining == 0 else None) from None
        except ReadTimeout:
            seconds = self.settings.limits.network_seconds
            raise GitHubTimeout(f"GitHub did not answer within {seconds:g} seconds") from None
        except RequestException as error:
            raise Unavailable(f"cannot reach GitHub's API: {type(error).__name__}") from None
        except (AssertionError, RuntimeError):  # PyGithub raises these when it refuses a redirect.
            raise Unavailable(
                "GitHub's API redirects to another server, or without end; check github_api_url"
            ) from None
        except _MISSHAPEN as error:
            raise Unavailable(f"GitHub's answer is not one of its API ({type(error).__name__})") from None

    def _explain(self, resource: str, error: GithubException, spent_until: datetime | None) -> Exception:
        status, reason, wait = error.status, reason_in(error.data), (error.headers or {}).get("retry-after")
        if status == 429 or (status == 403 and (spent_until or wait or _LIMITED.search(reason))):
            if not spent_until or _SECONDARY.search(reason):
                return Throttled(
                    "GitHub's secondary rate limit is reached", resume_time(wait) if wait else None
                )
            # If our clock is ahead of GitHub's, the reset seems past already, so wait a little anyway.
            until = max(spent_until, datetime.now(UTC) + timedelta(seconds=2))
            self._ledger.block(resource, until)
            return QuotaSpent(f"GitHub's {resource} rate limit is spent until {until:%H:%M:%S} UTC", until)
        if status == 401 or (status == 403 and "account was suspended" in reason):
            return BadToken(f"GitHub refused our credentials ({reason}); set a valid GITHUB_TOKEN")
        if status in (502, 504):
            return GitHubTimeout(f"GitHub answered {status}; it is down or overloaded")
        if status >= 500 or not reason:
            return Unavailable(f"GitHub answered {status}: {reason or 'not a reply of its API'}")
        return Declined(status, reason)


def errors_in(body: Any) -> list[dict[str, Any]]:
    errors = body.get("errors") if isinstance(body, dict) else None
    return [error for error in errors if isinstance(error, dict)] if isinstance(errors, list) else []


def reason_in(body: Any) -> str:
    """The error message in a reply, made safe to log."""
    words = (part.get("message") for part in (body, *errors_in(body)[:1]) if isinstance(part, dict))
    return printable(redact(": ".join(map(str, filter(None, words)))))[:200]


def checked(**facts: Any) -> GitHubRepository:
    """Build a `GitHubRepository` from REST or GraphQL fields, checking the type of each."""
    msgspec.convert(facts["name"], _FullName)
    blanks = {name: None for name in ("description", "homepage") if not facts[name]}
    if facts["license"] == "NOASSERTION":  # A licence that GitHub does not recognise.
        blanks["license"] = None
    return msgspec.convert(facts | blanks | {"topics": sorted(facts["topics"])}, GitHubRepository)


def _quota(github: Github) -> tuple[int, int, datetime]:
    """The remaining requests, the limit and the reset time, from the last reply."""
    requester = github.requester
    return *requester.rate_limiting, datetime.fromtimestamp(requester.rate_limiting_resettime, UTC)


class _FewRedirects(Retry):
    """Limits redirects, which PyGithub would follow without end. Only this hook sees every reply."""

    _in_a_row = 0

    def is_retry(self, method: str, status_code: int, has_retry_after: bool = False) -> bool:
        self._in_a_row = self._in_a_row + 1 if status_code == 301 else 0
        if self._in_a_row > MAX_REDIRECTS:
            self._in_a_row = 0
            raise RuntimeError("too many redirects")
        return super().is_retry(method, status_code, has_retry_after)


@lru_cache(maxsize=64)
def _client(
    owner: tuple[int, int], url: str, token: str | None, seconds: float, verify: str | bool
) -> Github:
    """A PyGithub client for each process and thread, since one may not be shared."""
    return Github(
        auth=Auth.Token(token) if token else None,
        base_url=url,
        user_agent="bundlehub",
        verify=verify,
        per_page=PAGE,
        timeout=math.ceil(seconds),
        # Waiting is the ledger's job. Left alone, PyGithub would sleep and ask again on a 202 without end.
        retry=_FewRedirects(0, read=False, status_forcelist=[202], respect_retry_after_header=False),
        seconds_between_requests=None,
        seconds_between_writes=None,
    )
