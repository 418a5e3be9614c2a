"""What the repositories in composer.json hold, as far as that can be known without asking a server."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from posixpath import normpath
from typing import Any

from ...composer.application import Application
from ...composer.manifest import dig, objects_in, one_line
from ...composer.releases import Release
from ...composer.repositories import DeclaredRepository, address_of
from ...models.bundles.references import source_of, without_credentials
from ...settings import Settings
from ..plan.goal import Deadline, PackageInfo
from ..plan.package_rows import Row
from .folders import Folder


class Declared:
    def __init__(
        self, application: Application, settings: Settings, folder: Folder | None, deadline: Deadline
    ) -> None:
        self._application, self._settings = application, settings
        self._folder, self._deadline = folder, deadline
        self._key = cache(self._source_key)
        # For each repository but the one at `packagist_url`: its packages, or None if it cannot be read.
        self._others = {
            each: self._read(each) for each in application.repositories if not self._is_ours(each)
        }

    @property
    def has_unread(self) -> bool:
        return None in self._others.values()

    @property
    def has_archives(self) -> bool:
        """Whether a locked package with no source may have come from one of them."""
        return any(each.type in ("composer", "artifact") for each in self._others)

    def names_source_of(self, locked: Release) -> bool:
        return any(each.type == "vcs" and self._supplied(each, locked) for each in self._others)

    def unused_sources(self) -> list[DeclaredRepository]:
        """The `vcs` repositories from which the lock file takes nothing."""
        locked = self._application.locked.values()
        sources = (each for each in self._others if each.type == "vcs")
        return [each for each in sources if not any(self._supplied(each, release) for release in locked)]

    def learn(self, repository: DeclaredRepository, held: dict[str, PackageInfo]) -> None:
        self._others[repository] = held

    def package(self, name: str, listed: PackageInfo, elsewhere: PackageInfo | None) -> PackageInfo:
        """The package as Composer would find it.

        `listed` comes from `packagist_url`, and `elsewhere` from the source that the lock file names.
        """
        locked, found = self._application.locked.get(name), []
        for repository in self._application.repositories:
            held = self._others.get(repository, {name: elsewhere or listed})
            if held is None:
                package = elsewhere if locked and self._supplied(repository, locked) else None
            else:
                package = held.get(name)
            if package and (package.releases or package.doubt) and self._may_hold(repository, name):
                found.append(package)
                if repository.is_canonical:
                    break
        first = found[0] if found else elsewhere or listed
        if first is listed and not found[1:]:
            doubt = "composer.json does not take it from the repository at packagist_url"
            return listed if found or not listed.releases else _doubted(listed, doubt)
        if first is elsewhere and locked and self._has_lost_its_repository(locked):
            first = _doubted(first, f"its repository has left composer.json; run `composer update {name}`")
        releases = {each.normalised: each for package in (*found[::-1], first) for each in package.releases}
        # Composer matches advisories by name, so a fork inherits those of the original.
        return replace(
            first, releases=list(releases.values()), advisories=listed.advisories, malware=listed.malware
        )

    def unread(self, names: Collection[str], elsewhere: Collection[str]) -> Iterator[Row]:
        """A row for each repository that was not read, and from which Composer may take one of these names.

        The lock file shows what a repository holds only if it takes something from it.
        """
        sources = [self._application.locked[name] for name in elsewhere]
        for repository in self._application.repositories:
            possible = {name for name in names if self._may_hold(repository, name)}
            if repository not in self._others:
                names = set(names) - possible if repository.is_canonical else names
            elif self._others[repository] is None and possible and not self._is_used(repository, sources):
                yield self._row(repository)

    def _may_hold(self, repository: DeclaredRepository, name: str) -> bool:
        self._deadline.check()
        return repository.may_hold(name)

    def _read(self, repository: DeclaredRepository) -> dict[str, PackageInfo] | None:
        if repository.type == "package":
            entries = repository.fields.get("package")
            listed = objects_in(entries if isinstance(entries, list) else [entries])
            return _packages(listed, "composer.json itself describes it")
        if self._folder and repository.type == "artifact":
            return {} if self._folder.has_no_archives(repository.url) else None
        if self._folder and repository.type == "path" and (found := self._folder.manifests(repository.url)):
            entries = [{**each, "version": self._version(repository, each)} for each in found]
            return _packages(entries, "it is a path package, judged by its composer.json")
        return None

    def _version(self, repository: DeclaredRepository, manifest: dict[str, Any]) -> Any:
        """Where no file gives a path package's version, Composer takes the branch that is checked out."""
        name = str(manifest.get("name"))
        given = dig(repository.fields, "options", "versions", name) or manifest.get("version")
        locked = self._application.locked.get(name.lower())
        return given or (locked.version if locked and locked.is_from_a_path else "dev-main")

    def _is_ours(self, repository: DeclaredRepository) -> bool:
        """The repository at `packagist_url` stands for Packagist, as a mirror does."""
        is_same = address_of(repository.url) == address_of(self._settings.packagist_url)
        return repository.is_packagist or (repository.type == "composer" and is_same)

    def _supplied(self, repository: DeclaredRepository, locked: Release) -> bool:
        """Whether the lock file's entry points at this repository."""
        self._deadline.check()
        url, dist = repository.url, str(dig(locked.fields, "dist", "url"))
        if repository.type == "vcs":
            return self._key(url) == self._key(str(dig(locked.fields, "source", "url")))
        if repository.type == "composer":
            hosts = (address_of(each)[0] for each in (dist, locked.fields.get("notification-url")))
            return address_of(url)[0] in filter(None, hosts)
        pattern = normpath(url if repository.type == "path" else f"{url}/*")
        return fnmatchcase(normpath(dist), pattern)

    def _is_used(self, repository: DeclaredRepository, sources: list[Release]) -> bool:
        if any(self._supplied(repository, each) for each in sources):
            return True
        # A lock entry need not name its Composer repository, so credit it with any unexplained entry.
        unclaimed = (each for each in sources if not (each.is_from_a_path or self.names_source_of(each)))
        return repository.type == "composer" and not self._application.lock_is_stale and any(unclaimed)

    def _has_lost_its_repository(self, locked: Release) -> bool:
        """Whether its repository was removed from composer.json.

        If the lock file is up to date, the repository must be in Composer's global settings instead.
        """
        return self._application.lock_is_stale and not any(
            self._supplied(each, locked) or (each.type == "composer" and not locked.is_from_a_path)
            for each in self._others
        )

    def _source_key(self, url: str) -> str:
        source = source_of(url, self._settings)
        return source.key if source else normpath(url)

    def _row(self, repository: DeclaredRepository) -> Row:
        # The path of a Composer repository may be its password.
        source = source_of(repository.url, self._settings) if repository.type == "vcs" else None
        name = source.name if source else address_of(repository.url)[0] or without_credentials(repository.url)
        reason = (
            f"the lock file takes nothing from this {repository.type} repository and it was not read, so"
            " Composer may find other releases there; update the lock file, or remove the repository"
        )
        return Row(one_line(name) or "repositories", None, "unknown", None, reason, direct=True)


def _packages(entries: list[dict[str, Any]], note: str) -> dict[str, PackageInfo]:
    releases = defaultdict(list)
    for each in entries:
        if (name := one_line(each.get("name"))) and (release := Release.of(name.lower(), each)):
            releases[release.name].append(release)
    return {name: PackageInfo(found, note=note) for name, found in releases.items()}


def _doubted(package: PackageInfo, doubt: str) -> PackageInfo:
    return replace(package, doubt=doubt, unavailable=True)
