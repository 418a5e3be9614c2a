"""GitHub's API: one repository, many at once, and search."""

from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from ..facts import GitHubRepository
from .api import Api, Ledger
from .graphql import read_many
from .rest import read_one
from .search import find_names

__all__ = ["GitHub", "Ledger"]


class GitHub:
    """Safe to share between threads. Every request is first paid for in the ledger."""

    def __init__(self, ledger: Ledger) -> None:
        self._api = Api(ledger)

    def repository(self, name: str) -> GitHubRepository | None:
        """What OWNER/NAME leads to today, or None if GitHub says that there is nothing we may read."""
        return read_one(self._api, f"/repos/{quote(name)}")

    def repository_by_id(self, id: int) -> GitHubRepository | None:
        """The same for a repository under whatever name it has now."""
        return read_one(self._api, f"/repositories/{id}")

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
