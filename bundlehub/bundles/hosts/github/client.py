"""GitHub's API: one repository, many at once, an organisation's, and search."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import datetime
from functools import lru_cache, partial
from itertools import count
from typing import Any
from urllib.parse import quote

from github import Github
from github.Organization import Organization
from github.Repository import Repository

from ....errors import QuotaSpent, SettingsError
from ....models.bundles.fetched import GitHubRepository
from ....models.bundles.quota import SharedLedger
from ....settings import Settings
from .api import PAGE, Api, Declined, Ledger, checked
from .graphql import read_many
from .search import find_names

_TAKEN_DOWN = re.compile(r"(?i)access blocked|has been disabled")
_TOKEN_POLICY = re.compile(r"(?i)not accessible by|SAML|forbids access|access restrictions|IP allow list")


class GitHubClient:
    """A client that threads may share. Each request is counted in the ledger before it is sent."""

    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._api = Api(settings, ledger, settings.github_token)

    def repository(self, name_or_id: str | int) -> GitHubRepository | None:
        """What OWNER/NAME or an id leads to today, or None if GitHub says there is nothing we may read."""
        try:
            return _read_one(self._api, name_or_id)
        except Declined as refusal:
            # An organisation's token policy does not apply to anonymous reads of public repositories.
            if self._api.token and _TOKEN_POLICY.search(refusal.reason):
                with suppress(QuotaSpent):
                    if facts := _read_one(self._api.without_token(), name_or_id):
                        return facts
            raise

    def repositories(
        self, wanted: Sequence[tuple[str, str | None]]
    ) -> Iterator[tuple[int, GitHubRepository | None]]:
        """Ask about up to 100 (name, node id) at once, which needs a token.

        Yields each one's index with its facts, or with None if it does not exist. One for which
        GitHub has any other error, or which times out by itself, is left out.
        """
        return read_many(self._api, wanted)

    def search(self, query: str, cursor: dict[str, Any]) -> Iterator[str]:
        """OWNER/NAME of every public match, less the forks that nobody uses.

        `cursor` is updated after each page. Pass it again to go on; it is empty once all is read.
        """
        return find_names(self._api, query, cursor)

    def organisation(self, name: str) -> Iterator[str]:
        """OWNER/NAME of each of an organisation's repositories that the token may read."""
        for page in count():
            try:
                names = self._api.call("core", partial(_page_of, name, page))
            except Declined as error:
                unknown = SettingsError(f"sources.organisations: GitHub has no organisation {name!r}")
                raise (unknown if error.status == 404 else error) from None
            yield from names
            if len(names) < PAGE:
                return

    def allowance(self) -> tuple[int, int] | None:
        """The REST requests that are left, and the hourly limit. None on a server that sets no limit."""
        try:
            core = self._api.call("core", lambda github: github.current_rate_limits.update().resources.core)
        except Declined as error:
            if error.status == 404 and "not enabled" in error.reason:
                return None
            raise
        return core.remaining, core.limit


@lru_cache(maxsize=2)
def shared_client(settings: Settings, *, urgent: bool) -> GitHubClient:
    """The client of a worker, which shares GitHub's quota with all others through the database."""
    return GitHubClient(settings, SharedLedger(settings, urgent=urgent))


def unrecorded_client(settings: Settings) -> GitHubClient:
    """A client that works without the database, and so neither checks nor records its use of the quota."""
    return GitHubClient(settings, _NoLedger())


class _NoLedger:
    def request(self, resource: str) -> AbstractContextManager[object]:
        return nullcontext()

    def record(self, resource: str, limit: int, remaining: int, reset_at: datetime) -> None:
        pass

    def block(self, resource: str, until: datetime) -> None:
        pass

    def without_token(self) -> "_NoLedger":
        return self


def _read_one(api: Api, name_or_id: str | int) -> GitHubRepository | None:
    wanted = quote(name_or_id) if isinstance(name_or_id, str) else name_or_id
    try:
        return api.call("core", lambda github: _facts(github.get_repo(wanted)))
    except Declined as error:
        # Only GitHub's own message counts, since a proxy may send any status during an outage.
        missing = (error.status, error.reason) == (404, "Not Found")
        if missing or error.status == 451 or _TAKEN_DOWN.search(error.reason):
            return None
        raise


def _page_of(organisation: str, page: int, github: Github) -> list[str]:
    # Unless it is told that it is incomplete, the object would first fetch the organisation itself.
    owner = Organization(github.requester, url=f"/orgs/{quote(organisation, safe='')}", completed=False)
    return [each.full_name for each in owner.get_repos(type="all", sort="created").get_page(page)]


def _facts(found: Repository) -> GitHubRepository:
    return checked(
        id=found.id,
        node_id=found.node_id,
        name=found.full_name,
        owner_id=found.owner.id,
        owner_kind="organization" if found.owner.type == "Organization" else "user",
        description=found.description,
        homepage=found.homepage,
        stars=found.stargazers_count,
        forks=found.forks_count,
        watchers=found.subscribers_count,  # `watchers_count` is the stars.
        open_issues=found.open_issues_count,
        license=found.license and found.license.spdx_id,
        topics=found.topics or (),
        archived=found.archived,
        fork=found.fork,
        private=found.private,
        pushed_at=found.pushed_at,
    )
