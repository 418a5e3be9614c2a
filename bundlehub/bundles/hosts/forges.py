"""The APIs of GitLab, and of Gitea and Forgejo, which share one."""

from collections.abc import Iterator
from itertools import count
from typing import Any, ClassVar
from urllib.parse import quote

import msgspec

from ...errors import AccessDenied, BadToken, SettingsError, Unavailable
from ...models.bundles.fetched import HostedRepository
from ...settings import Settings
from ..http.get import Reply, get
from ..http.transport import Gate
from .host import Host


class _Project(msgspec.Struct):
    """GitLab leaves out what the caller may not see, and much else for a caller with no token."""

    API: ClassVar = "api/v4"
    SCOPES: ClassVar = "read_api and read_repository"
    PROBE: ClassVar = "projects?simple=true&per_page=1"

    path_with_namespace: str
    star_count: int
    description: str | None = None
    forks_count: int | None = None
    open_issues_count: int | None = None
    topics: list[str] = []
    archived: bool = False
    visibility: str = "public"
    forked_from_project: Any = None

    @staticmethod
    def address(path: str) -> str:
        return f"projects/{quote(path, safe='')}"

    @staticmethod
    def list_address(group: str, page: int) -> str:
        # Projects that others have shared with the group are not the group's.
        options = f"include_subgroups=true&with_shared=false&order_by=id&sort=asc&per_page=100&page={page}"
        return f"groups/{quote(group, safe='')}/projects?{options}"

    def facts(self) -> HostedRepository:
        return HostedRepository(
            name=self.path_with_namespace,
            description=self.description or None,
            stars=self.star_count,
            forks=self.forks_count,
            open_issues=self.open_issues_count,
            topics=tuple(sorted(self.topics)),
            archived=self.archived,
            fork=self.forked_from_project is not None,
            private=self.visibility != "public",
        )


class _Owner(msgspec.Struct):
    visibility: str = "public"


class _Repository(msgspec.Struct):
    API: ClassVar = "api/v1"
    SCOPES: ClassVar = "read:organization and read:repository"
    PROBE: ClassVar = "repos/search?limit=1"

    full_name: str
    owner: _Owner
    private: bool
    stars_count: int
    forks_count: int
    watchers_count: int
    open_issues_count: int
    description: str = ""
    website: str = ""
    topics: list[str] | None = None
    archived: bool = False
    fork: bool = False
    internal: bool = False

    @staticmethod
    def address(path: str) -> str:
        return f"repos/{quote(path)}"

    @staticmethod
    def list_address(organisation: str, page: int) -> str:
        return f"orgs/{quote(organisation, safe='')}/repos?limit=50&page={page}"

    def facts(self) -> HostedRepository:
        return HostedRepository(
            name=self.full_name,
            description=self.description or None,
            homepage=self.website or None,
            stars=self.stars_count,
            forks=self.forks_count,
            watchers=self.watchers_count,
            open_issues=self.open_issues_count,
            topics=tuple(sorted(self.topics or ())),
            archived=self.archived,
            fork=self.fork,
            # An organisation that is hidden hides its repositories, which do not say `private` themselves.
            private=self.private or self.internal or self.owner.visibility != "public",
        )


class _Error(msgspec.Struct):
    message: str


class Forge:
    def __init__(self, host: Host, settings: Settings, gate: Gate) -> None:
        self._host, self._settings, self._gate = host, settings, gate
        self._kind: Any = _Project if host.entry.kind == "gitlab" else _Repository

    def repository(self, path: str) -> HostedRepository | None:
        """What the path leads to today, or None if the host says that there is nothing we may read."""
        reply = self._get(self._kind.address(path))
        return None if _says_not_found(reply) else reply.json(self._kind).facts()

    def organisation(self, name: str) -> Iterator[str]:
        """The paths of all that we may read in an organisation, or in a group and its subgroups."""
        paths: list[str] = []
        for page in count(1):
            reply = self._get(self._kind.list_address(name, page))
            if _says_not_found(reply):
                raise SettingsError(
                    f"sources.organisations: {self._host.name} has no {name!r}, or hides it from our token"
                )
            earlier, paths = paths, [each.facts().name for each in reply.json(list[self._kind])]  # type: ignore[name-defined]
            # A short page is not the end, since a host may allow less than we ask for.
            if not paths or paths == earlier:
                return
            yield from paths

    def probe(self) -> None:
        self._get(self._kind.PROBE).json(object)

    def _get(self, address: str) -> Reply:
        host, token = self._host, self._host.token()
        with self._gate():
            reply = get("the API", f"{host.url}/{self._kind.API}/{address}", self._settings, token=token)
            if reply.status in (401, 403) and token:
                raise BadToken(
                    f"{host.name} refuses the token (HTTP {reply.status}); "
                    f"set {host.token_setting} to a valid one with {self._kind.SCOPES}"
                )
        if reply.status in (401, 403):
            raise AccessDenied(f"{host.name} wants a token (HTTP {reply.status}); name one in git_hosts")
        if reply.status >= 400 and not _says_not_found(reply):
            raise Unavailable(f"{reply.service} answered {reply.status}; check its kind in git_hosts")
        return reply


def _says_not_found(reply: Reply) -> bool:
    """Only the host's own words count: a proxy may send any status during an outage."""
    try:
        reply.body.seek(0)
        return reply.status == 404 and bool(msgspec.json.decode(reply.body.read(), type=_Error))
    except (msgspec.DecodeError, ValueError):
        return False
