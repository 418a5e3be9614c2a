"""Where each package's releases come from: a Composer repository, the index, or only the lock file."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...composer.application import SECTIONS, Application
from ...composer.links import Links
from ...composer.manifest import dig
from ...composer.releases import Release
from ...composer.repositories import DeclaredRepository, address_of
from ...composer.versions import DEV
from ...errors import BadInput
from ...models.bundles.references import source_of
from ...settings import Settings
from ..plan.goal import Deadline, PackageInfo
from ..plan.package_rows import Row
from .declared import Declared
from .folders import Folder
from .servers import Servers

if TYPE_CHECKING:
    from .index import Fetch, Index
    from .indexed_releases import Entry

# A merged file matters to a plan only if it has one of these, or merges further files.
_MERGED_KEYS = (*SECTIONS, *Links._fields, "repositories")


class Origins:
    def __init__(
        self,
        application: Application,
        settings: Settings,
        servers: Servers,
        deadline: Deadline,
        fetch: "Fetch | None",
        folder: Folder | None,
        *,
        public_only: bool,
    ) -> None:
        self._application, self._settings = application, settings
        self._servers, self._folder = servers, folder
        self._hosts = ("packagist.org", "repo.packagist.org", address_of(self._settings.packagist_url)[0])
        self._deadline, self._fetch, self._public_only = deadline, fetch, public_only
        self._declared = Declared(application, settings, servers, folder, deadline)
        self._asked: set[str] = set()
        # The packages that the lock file does not take from a Composer repository.
        self._elsewhere = {
            name: PackageInfo(
                [release], doubt="its folder was not read", note="it is judged by the lock file alone"
            )
            for name, release in application.locked.items()
            if release.is_from_a_path
        }
        if unused := self._declared.unused_sources():
            self._read_new_forks(unused)

    def lookup(self, wanted: Mapping[str, bool]) -> dict[str, PackageInfo]:
        locked, elsewhere = self._application.locked, self._elsewhere
        self._asked |= wanted.keys()
        self._declared.ask_servers(wanted)
        listed = {name: self._declared.listed.get(name, PackageInfo()) for name in wanted}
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
            package = self._declared.package(name, elsewhere.get(name))
            # The index's bundle of that name is the one on Packagist.
            is_listed = package.releases[:1] == listed[name].releases[:1] and name not in elsewhere
            if is_listed and (facts := indexed.get(name)):
                package = replace(package, **{key: getattr(package, key) or facts[key] for key in facts})
            found[name] = package if package.releases else self._missing(name, package)
        return found

    def alternatives(self, package: str, symfony: str) -> list[str]:
        return self._index.alternatives(package, symfony) if self._settings.has_database else []

    def why_ours(self, release: Release) -> str | None:
        """The fact that makes this release's package one of our own, or None if it is someone else's."""
        name, settings = release.name, self._settings
        if settings.own_packages:
            is_listed = any(fnmatchcase(name, pattern.lower()) for pattern in settings.own_packages)
            return "it is in own_packages" if is_listed else None
        repository, locked = self._declared.first_with(name), self._application.locked.get(name)
        kind = repository.type if repository else None
        if kind == "path" or (locked and locked.is_from_a_path):
            return "it comes from a path repository"
        if kind == "vcs" or (kind != "package" and name in self._elsewhere):
            return "it comes straight from its git repository"
        if repository and self._declared.is_private_server(repository):
            return "it comes from one of composer_repositories"
        if settings.sources.organisations and (source := source_of(release.source_url, settings)):
            from ...bundles.hosts.organisations import is_in_an_organisation  # It loads every host's client.

            return (
                "its source is in sources.organisations" if is_in_an_organisation(source, settings) else None
            )
        return None

    def merged_files(self) -> list[str]:
        return list(filter(self._may_matter, self._application.merges))

    def obstacles(self, *, needs_details: bool) -> list[Row]:
        unread = self._declared.unread(self._asked, self._elsewhere)
        return [*self._servers.outages(needs_details=needs_details), *unread]

    def notes(self) -> Iterator[str]:
        yield from self._declared.notes()
        yield from self._servers.notes()

    def _may_matter(self, pattern: str) -> bool:
        try:
            files = self._folder.manifests(pattern) if self._folder else None
        except BadInput:
            return True
        return files is None or any(
            any(map(file.get, _MERGED_KEYS)) or dig(file, "extra", "merge-plugin") for file in files
        )

    def _is_listed(self, locked: Release, listed: PackageInfo) -> bool:
        """Whether it came from a Composer repository that we read, and not from a fork or another one."""
        if self._declared.names_source_of(locked):
            return False
        # The notification URL shows which repository it came from, even if its source has moved since.
        told = address_of(locked.fields.get("notification-url"))[0]
        if told in self._hosts or self._declared.private_server_explains(locked):
            return True
        urls = {release.source_url for release in listed.releases} - {None}
        if locked.source_url and urls:
            source = self._key(locked.source_url)
            return locked.source_url in urls or (source is not None and source in map(self._key, urls))
        # Only the name is left to go by, and a public package may have the same name as a private archive.
        return bool(listed.releases) and not (told or self._declared.has_unread_archives)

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
                if self._application.least_stable(entry.name) == DEV:
                    doubt = f"only the tags and the default branch of {entry.bundle} are indexed"
                    package = replace(package, doubt=package.doubt or doubt)
                # The lock file took the package from somewhere else, so the two need not agree.
                package = replace(package, source=None)
                self._declared.learn(repository, {entry.name: package})

    def _missing(self, name: str, package: PackageInfo) -> PackageInfo:
        application = self._application
        if package.source:
            where = f"{package.source} has no release of it that composer.json allows"
        else:
            where = f"it is not in the repository at {self._servers.packagist.files.host}, or in another"
        if locked := application.locked.get(name):
            return replace(package, releases=[locked], doubt=package.doubt or where, unavailable=True)
        if name in application.requirements or self._declared.has_unread:
            return replace(package, doubt=package.doubt or where)
        return package

    def _key(self, url: Any) -> str | None:
        source = source_of(url, self._settings) if isinstance(url, str) else None
        return source.key if source else None
