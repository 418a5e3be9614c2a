"""One repository, by the REST API."""

import re
from datetime import datetime
from typing import Annotated
from urllib.parse import urljoin

import msgspec

from ...errors import Unavailable
from ...settings import get_settings
from ..facts import GitHubRepository
from ..http import same_origin
from .api import Api, Reply

MAX_REDIRECTS = 3

Time = Annotated[datetime, msgspec.Meta(tz=True)]
FullName = Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_-]*/[A-Za-z0-9_.-]+\Z")]

_NO_ACCESS = re.compile(
    r"access blocked|has been disabled|not accessible by|SAML enforcement|forbids access|access restrictions",
    re.IGNORECASE,
)


class _Owner(msgspec.Struct):
    type: str = "User"
    id: int | None = None


class _License(msgspec.Struct):
    spdx_id: str | None = None


class _Repository(msgspec.Struct):
    id: int
    node_id: str
    full_name: FullName
    owner: _Owner
    private: bool
    stargazers_count: int
    forks_count: int
    open_issues_count: int
    archived: bool = False
    fork: bool = False
    description: str | None = None
    homepage: str | None = None
    subscribers_count: int | None = None  # `watchers_count` is the stars.
    license: _License | None = None
    topics: list[str] = []
    pushed_at: Time | None = None


def read_one(api: Api, path: str) -> GitHubRepository | None:
    base = get_settings().github_api_url
    url = base + path
    for _ in range(MAX_REDIRECTS + 1):
        reply = api.get("core", url)
        if reply.status not in (302, 307, 308) or "location" not in reply.headers:
            return None if _is_gone(reply) else _facts(reply)
        url = urljoin(url, reply.headers["location"])
        if not same_origin(url, base):
            raise Unavailable("GitHub's API redirects to another server; check github_api_url")
    raise Unavailable("GitHub's API redirects without end")


def license_id(spdx_id: str | None) -> str | None:
    """GitHub says NOASSERTION of a licence that it does not recognise."""
    return None if spdx_id == "NOASSERTION" else spdx_id


def _is_gone(reply: Reply) -> bool:
    """Only GitHub's own words count: a proxy may send any status during an outage."""
    return (
        (reply.status == 404 and reply.message == "Not Found")
        or (reply.status == 451 and bool(reply.message))
        or (reply.status == 403 and bool(_NO_ACCESS.search(reply.message)))
    )


def _facts(reply: Reply) -> GitHubRepository:
    found = reply.parse(_Repository, "describes no repository")
    return GitHubRepository(
        id=found.id,
        node_id=found.node_id,
        name=found.full_name,
        owner_id=found.owner.id,
        owner_kind="organization" if found.owner.type == "Organization" else "user",
        description=found.description or None,
        homepage=found.homepage or None,
        stars=found.stargazers_count,
        forks=found.forks_count,
        watchers=found.subscribers_count,
        open_issues=found.open_issues_count,
        license=license_id(found.license.spdx_id) if found.license else None,
        topics=tuple(sorted(found.topics)),
        archived=found.archived,
        fork=found.fork,
        private=found.private,
        pushed_at=found.pushed_at,
    )
