"""Where each package's releases come from: the Composer repository, the index, or only the lock file."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...composer.application import Application
from ...composer.releases import Release
from ...composer.repositories import DeclaredRepository, address_of
from ...models.bundles.references import host_of, source_of
from ...redaction import explain
from ..plan.goal import Deadline, PackageInfo
from ..plan.package_rows import Row
from .client import ComposerRepository
from .declared import Declared
from .folders import Folder

if TYPE_CHECKING:
    from .index import Fetch, Index
    from .indexed_releases import Entry


class Origins:
    def __init__(
        self,
        application: Application,
        repository: ComposerRepository,
        deadline: Deadline,
        fetch: "Fetch | None",
        folder: Folder | None,
        *,
        public_only: bool,
    ) -> None:
        self._application, self._repository = application, repository
        self._settings = repository.files.settings
        self._hosts = ("packagist.org", "repo.packagist.org", address_of(self._settings.packagist_url)[0])
        self._deadline, self._fetch, self._public_only = deadline, fetch, public_only
        self._declared = Declared(application, self._settings, folder, deadline)
        self._asked: set[str] = set()
        # The packages that the lock file does not take from the repository.
        self._elsewhere = {
            name: PackageInfo([release], note="it is a path package, judged by the lock file")
            for name, release in application.locked.items()
            if release.is_from_a_path
        }
        if unused := self._declared.unused_sources():
            self._read_new_forks(unused)

    def lookup(self, wanted: Mapping[str, bool]) -> dict[str, PackageInfo]:
        locked, elsewhere = self._application.locked, self._elsewhere
        self._asked |= wanted.keys()
        listed = self._repository.packages(
            {name: wanted[name] for name in wanted if not (name in locked and locked[name].is_from_a_path)}
        )
        others = [
            name
            for name in listed
            if name in locked and name not in elsewhere and not self._is_listed(locked[name], listed[name])
        ]
        if others:
            elsewhere |= self._through_the_index({name: listed[name] for name in others})
        indexed = self._index.facts(listed) if self._settings.has_database else {}

        found = {}
        for name in wanted:
            self._deadline.check()
            package = self._declared.package(name, listed.get(name, PackageInfo()), elsewhere.get(name))
            if package is listed.get(name) and (facts := indexed.get(name)):
                package = replace(package, **{key: getattr(package, key) or facts[key] for key in facts})
            found[name] = package if package.releases else self._missing(name, package)
        return found

    def unread_repositories(self) -> list[Row]:
        return list(self._declared.unread(self._asked, self._elsewhere))

    def notes(self) -> Iterator[str]:
        files = self._repository.files
        if files.oldest:
            cause = f", since {explain(files.fault)}" if files.fault else ""
            day = datetime.fromtimestamp(files.oldest, UTC).date()
            yield f"Releases and advisories are as of {day}{cause}."
        if fault := self._repository.advisories_fault:
            yield f"Advisories may be missing, since {fault}."

    def _is_listed(self, locked: Release, listed: PackageInfo) -> bool:
        """Whether it came from the repository, and not from a fork or a private one."""
        if self._declared.names_source_of(locked):
            return False
        # The notification URL shows which repository it came from, even if its source has moved since.
        told = address_of(locked.fields.get("notification-url"))[0]
        if told in self._hosts:
            return True
        urls = {release.source_url for release in listed.releases} - {None}
        if locked.source_url and urls:
            source = self._key(locked.source_url)
            return locked.source_url in urls or (source is not None and source in map(self._key, urls))
        # Only the name is left to go by, and a public package may have the same name as a private archive.
        return bool(listed.releases) and not (told or self._declared.has_archives)

    @cached_property
    def _index(self) -> "Index":
        """Most plans in CI have no index and no fork, and so need neither load nor create a database."""
        from .index import Index

        return Index(self._settings, self._deadline, self._fetch, self._public_only)

    def _through_the_index(self, listed: dict[str, PackageInfo]) -> dict[str, PackageInfo]:
        locked = self._application.locked
        # While the repository is down, we cannot tell a private package from a public one.
        sure = {
            name for name in listed if not listed[name].doubt or self._declared.names_source_of(locked[name])
        }

        def entry(name: str) -> "Entry":
            by_name = not (listed[name].releases or listed[name].doubt)
            return self._index.entry(locked[name].source_url, locked[name], by_name=by_name)

        found = self._index.packages(listed, entry, sure)
        return {name: package for name, (each, package) in found.items() if each.has_releases or name in sure}

    def _read_new_forks(self, unused: list[DeclaredRepository]) -> None:
        """A `vcs` repository that the lock file does not use yet may hold any package."""
        found = self._index.packages(unused, lambda each: self._index.entry(each.url, None), unused)
        for repository, (entry, package) in found.items():
            if entry.has_releases and entry.name:
                self._declared.learn(repository, {entry.name: package})

    def _missing(self, name: str, package: PackageInfo) -> PackageInfo:
        application = self._application
        where = f"it is not in the repository at {host_of(self._settings.packagist_url)}"
        if locked := application.locked.get(name):
            return replace(package, releases=[locked], doubt=package.doubt or where, unavailable=True)
        if name in application.requirements or self._declared.has_unread:
            return replace(package, doubt=package.doubt or where)
        return package

    def _key(self, url: Any) -> str | None:
        source = source_of(url, self._settings) if isinstance(url, str) else None
        return source.key if source else None
