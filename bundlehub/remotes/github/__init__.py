"""GitHub's API: one repository, many at once, and search."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from github.Repository import Repository

from ...settings import Settings
from ..facts import GitHubRepository
from .api import Api, Declined, Ledger, checked
from .graphql import read_many
from .search import find_names

__all__ = ["GitHub", "Ledger"]

_NO_ACCESS = re.compile(
    r"access blocked|has been disabled|not accessible by|SAML enforcement|forbids access|access restrictions",
    re.IGNORECASE,
)


class GitHub:
    """Safe to share between threads. Every request is first paid for in the ledger."""

    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._api = Api(settings, ledger)

    def repository(self, name: str) -> GitHubRepository | None:
        """What OWNER/NAME leads to today, or None if GitHub says that there is nothing we may read."""
        return self._read(quote(name))

    def repository_by_id(self, id: int) -> GitHubRepository | None:
        """The same for a repository under whatever name it has now."""
        return self._read(id)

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

    def _read(self, name_or_id: str | int) -> GitHubRepository | None:
        try:
            return self._api.call("core", lambda github: _facts(github.get_repo(name_or_id)))
        except Declined as error:
            if _is_gone(error.status, error.reason):
                return None
            raise


def _is_gone(status: int, reason: str) -> bool:
    """Only GitHub's own words count: a proxy may send any status during an outage."""
    return (
        (status == 404 and reason == "Not Found")
        or (status == 451 and bool(reason))
        or (status == 403 and bool(_NO_ACCESS.search(reason)))
    )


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
