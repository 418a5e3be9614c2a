"""What a plan takes from the index. Importing this loads the database's drivers."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

from ...bundles.read import find_alternatives
from ...clock import now
from ...composer.releases import Release
from ...settings import Settings
from ..plan.goal import Deadline, PackageInfo
from .indexed_releases import Entry, facts_of, listed_as

# It indexes or refreshes these entries' repositories, and returns when they are done.
Fetch = Callable[[list[Entry]], None]
K = TypeVar("K")


class Index:
    def __init__(
        self, settings: Settings, deadline: Deadline, fetch: Fetch | None, public_only: bool
    ) -> None:
        self._settings, self._deadline = settings, deadline
        self._fetch, self._public_only = fetch, public_only

    def facts(self, names: Collection[str]) -> dict[str, dict[str, Any]]:
        """The index's facts about those of these packages that are listed bundles and not forks."""
        bundles = listed_as(names, public_only=self._public_only)
        return {name: facts_of(bundle) for name, bundle in bundles.items() if not bundle.fork}

    def alternatives(self, package: str, symfony: str) -> list[str]:
        self._deadline.check()
        found = find_alternatives(package, symfony=symfony, public_only=self._public_only)
        return [bundle.name for bundle in found]

    def entry(self, url: str | None, locked: Release | None, *, by_name: bool = False) -> Entry:
        self._deadline.check()
        return Entry.of(url, locked, self._settings, by_name=by_name, public_only=self._public_only)

    def packages(
        self, keys: Collection[K], entry: Callable[[K], Entry], may_fetch: Collection[K]
    ) -> dict[K, tuple[Entry, PackageInfo]]:
        """Each key's entry and releases, after fetching the repositories that are missing or stale."""
        asked_at, entries = now(), {key: entry(key) for key in keys}
        due = [key for key in keys if self._fetch and key in may_fetch and entries[key].needs_fetching()]
        if self._fetch and due:
            with self._deadline.paused():
                self._fetch([entries[key] for key in due])
            entries |= {key: entry(key) for key in due}
        return {
            key: (each, each.package(asked_at, each.run.trouble if each.run and key in due else None))
            for key, each in entries.items()
        }
