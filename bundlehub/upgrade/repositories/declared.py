"""The repositories in composer.json, and which of them Composer would take each package from."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from posixpath import normpath
from typing import Any

from ...composer.application import Application
from ...composer.manifest import dig, objects_in, one_line
from ...composer.releases import Release
from ...composer.repositories import DeclaredRepository, address_of
from ...errors import BadInput
from ...models.bundles.references import source_of, without_credentials
from ...settings import Settings
from ..plan.goal import Deadline, PackageInfo
from ..plan.package_rows import Row, obstacle
from .folders import Folder
from .servers import Servers

_NOTHING = PackageInfo()


class Declared:
    def __init__(
        self,
        application: Application,
        settings: Settings,
        servers: Servers,
        folder: Folder | None,
        deadline: Deadline,
    ) -> None:
        self._application, self._settings = application, settings
        self._folder, self._deadline = folder, deadline
        self._key = cache(self._source_key)
        self._packagist = servers.packagist
        self._servers = {
            each: server for each in application.repositories if (server := servers.serving(each))
        }
        self._private = [each for each, server in self._servers.items() if server is not self._packagist]
        self._others = [
            each for each in application.repositories if self._servers.get(each) is not self._packagist
        ]
        self.listed: dict[str, PackageInfo] = {}  # What the repository at `packagist_url` has answered.
        # Each repository is in one of these two: its packages as far as they are known, or why it is unread.
        self._held: dict[DeclaredRepository, dict[str, PackageInfo]] = {}
        self._unread: dict[DeclaredRepository, str] = {}
        for each in application.repositories:
            try:
                self._held[each] = self._read(each)
            except BadInput as error:
                self._unread[each] = str(error)

    @property
    def has_unread(self) -> bool:
        return bool(self._unread)

    @property
    def has_unread_archives(self) -> bool:
        """Whether a locked package with no source may have come from a repository that we cannot read."""
        return any(each.type in ("composer", "artifact") for each in self._unread)

    def ask_servers(self, wanted: Mapping[str, bool]) -> None:
        """Each server is asked for all that it may hold, since Composer takes advisories from all of them."""
        for repository in self._private:
            self._held[repository] |= self._servers[repository].packages(self._within([repository], wanted))
        ours = [each for each in self._servers if each not in self._private]
        # Where no other server is read, Packagist's releases are the best guess even if it is turned off.
        self.listed |= self._packagist.packages(self._within(ours, wanted) if self._servers else wanted)

    def private_server_explains(self, locked: Release) -> bool:
        """Whether a private server has the package, or no other source of archives is left."""
        has_it = any(_has(self._held[each].get(locked.name, _NOTHING)) for each in self._private)
        return has_it or bool(self._private and not self.has_unread_archives)

    def names_source_of(self, locked: Release) -> bool:
        return any(each.type == "vcs" and self._supplied(each, locked) for each in self._others)

    def first_with(self, name: str) -> DeclaredRepository | None:
        """The first repository that is known to have releases of this package."""
        holders = (each for each, held in self._held.items() if held.get(name, _NOTHING).releases)
        possible = [each for each in holders if self._may_hold(each, name)]
        return min(possible, key=self._application.repositories.index, default=None)

    def is_private_server(self, repository: DeclaredRepository) -> bool:
        """Whether it is one of `composer_repositories`, and no mirror that serves Symfony itself as well."""
        symfony = [name for name in self._application.locked if name.startswith("symfony/")]
        is_mirror = symfony and all(self._held[repository].get(name, _NOTHING).releases for name in symfony)
        return repository in self._private and not is_mirror

    def unused_sources(self) -> list[DeclaredRepository]:
        """The `vcs` repositories from which the lock file takes nothing."""
        locked = self._application.locked.values()
        sources = (each for each in self._others if each.type == "vcs")
        return [each for each in sources if not any(self._supplied(each, release) for release in locked)]

    def learn(self, repository: DeclaredRepository, held: dict[str, PackageInfo]) -> None:
        del self._unread[repository]
        self._held[repository] = held

    def package(self, name: str, elsewhere: PackageInfo | None) -> PackageInfo:
        """The package as Composer would find it.

        `elsewhere` is what we know of the source that the lock file names, if that is no server.
        """
        locked, listed = self._application.locked.get(name), self.listed.get(name, _NOTHING)
        repositories = [each for each in self._application.repositories if self._may_hold(each, name)]
        suppliers = [each for each in self._others if locked and elsewhere and self._supplied(each, locked)]
        found = []
        for repository in repositories:
            if repository in self._unread:
                package = self._unseen(repository, elsewhere) if repository in suppliers else None
            elif repository not in self._others and elsewhere and not suppliers:
                package = elsewhere  # Its repository must be in Composer's global settings.
            else:
                package = self._held[repository].get(name)
            if package and _has(package):
                found.append(package)
                if repository.is_canonical:
                    break

        first = found[0] if found else elsewhere or listed
        if not found and first is listed and listed.releases:
            first = _doubted(listed, "composer.json does not take it from the repository at packagist_url")
        elif elsewhere and locked and (loss := self._loss(locked, suppliers)):
            if first is elsewhere or suppliers:
                first, found = _doubted(elsewhere, loss), []
        elif self._application.lock_is_stale and first is not elsewhere:
            first = replace(first, source=None)  # The lock file may be from before this repository was added.
        # Composer matches advisories by name, so a fork or a path package inherits those of the original.
        answers = [self._held[each].get(name, _NOTHING) for each in repositories if each in self._servers]
        return _merged(first, found[1:], answers or [listed])

    def unread(self, names: Collection[str], elsewhere: Collection[str]) -> Iterator[Row]:
        """A row for each repository that was not read, and from which Composer may take one of these names.

        The lock file shows what a repository holds only if it takes something from it.
        """
        sources = [self._application.locked[name] for name in elsewhere]
        for repository in self._application.repositories:
            possible = {name for name in names if self._may_hold(repository, name)}
            if repository in self._unread:
                if possible and not (
                    self._is_used(repository, sources) or self._is_shown_by_the_lock(repository)
                ):
                    yield self._row(repository)
            elif repository.is_canonical:
                held = self._held[repository]
                is_packagist = repository not in self._others
                names = set(names) - {n for n in possible if is_packagist or _has(held.get(n, _NOTHING))}

    def notes(self) -> Iterator[str]:
        urls = (without_credentials(each.url) for each in self._unread if self._is_shown_by_the_lock(each))
        if folders := one_line(", ".join(urls)):
            yield f"No folder was read, so {folders} counts as holding only what the lock file has."

    def _is_shown_by_the_lock(self, repository: DeclaredRepository) -> bool:
        """Without the application's folder, a current lock file is taken to show what its folders hold."""
        is_folder = repository.type in ("path", "artifact")
        return is_folder and not self._folder and self._application.lock_is_current

    def _within(self, repositories: list[DeclaredRepository], wanted: Mapping[str, bool]) -> dict[str, bool]:
        return {name: wanted[name] for name in wanted if any(self._may_hold(r, name) for r in repositories)}

    def _may_hold(self, repository: DeclaredRepository, name: str) -> bool:
        self._deadline.check()
        return repository.may_hold(name)

    def _read(self, repository: DeclaredRepository) -> dict[str, PackageInfo]:
        """Raises BadInput with the reason why it cannot be read."""
        if repository in self._servers:
            return {} if repository in self._private else self.listed
        if repository.type == "package":
            entries = repository.fields.get("package")
            listed = objects_in(entries if isinstance(entries, list) else [entries])
            return _packages(listed, "composer.json itself describes it")
        if repository.type == "composer":
            raise BadInput("only the command reads one, and only if composer_repositories lists its address")
        if repository.type == "vcs":
            raise BadInput("it is not in the index")
        if not self._folder:
            raise BadInput("only the command can read the application's folder")
        if repository.type == "artifact":
            self._folder.check_has_no_archives(repository.url)
            return {}
        manifests = self._folder.packages(repository.url)
        entries = [{**each, "version": self._version(repository, each)} for each in manifests]
        return _packages(entries, "it is a path package, judged by its composer.json")

    def _unseen(self, repository: DeclaredRepository, elsewhere: PackageInfo | None) -> PackageInfo | None:
        """A package from an unread repository. Where folders can be read, the lock file alone will not do."""
        if elsewhere and repository.type == "path" and self._folder:
            return _doubted(elsewhere, f"its path repository was not read: {self._unread[repository]}")
        return elsewhere

    def _version(self, repository: DeclaredRepository, manifest: dict[str, Any]) -> Any:
        """Where no file gives a path package's version, Composer takes the branch that is checked out."""
        name = str(manifest.get("name"))
        given = dig(repository.fields, "options", "versions", name) or manifest.get("version")
        locked = self._application.locked.get(name.lower())
        return given or (locked.version if locked and locked.is_from_a_path else "dev-main")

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

    def _loss(self, locked: Release, suppliers: list[DeclaredRepository]) -> str | None:
        """Why Composer will not find a locked package where the lock file says, if it will not."""
        name = locked.name
        is_held = any(name in held for each, held in self._held.items() if each not in self._servers)
        if suppliers and not (is_held or self._unread.keys() & suppliers):
            return f"its {suppliers[0].type} repository no longer holds it; run `composer update {name}`"
        # If the lock file is up to date, a repository that composer.json lacks is in the global settings.
        may_be_unread = not locked.is_from_a_path and any(each.type == "composer" for each in self._unread)
        if self._application.lock_is_stale and not (suppliers or may_be_unread):
            return f"its repository has left composer.json; run `composer update {name}`"
        return None

    def _source_key(self, url: str) -> str:
        source = source_of(url, self._settings)
        return source.key if source else normpath(url)

    def _row(self, repository: DeclaredRepository) -> Row:
        # The path of a Composer repository may be its password.
        source = source_of(repository.url, self._settings) if repository.type == "vcs" else None
        name = source.name if source else address_of(repository.url)[0] or without_credentials(repository.url)
        name = one_line(name) or "repositories"
        return obstacle(
            name,
            f"the {repository.type} repository {name} was not read: {self._unread[repository]}",
        )


def _has(package: PackageInfo) -> bool:
    """Whether a repository has the package, or may have it."""
    return bool(package.releases or package.doubt or package.source)


def _merged(first: PackageInfo, later: list[PackageInfo], answers: list[PackageInfo]) -> PackageInfo:
    """The releases of every repository that Composer looks in, and the advisories of every server."""
    return replace(
        first,
        releases=[release for each in (first, *later) for release in each.releases],
        doubt=next((each.doubt for each in (first, *later) if each.doubt), None),
        advisories=list({each.id: each for answer in answers for each in answer.advisories}.values()),
        malware=[each for answer in answers for each in answer.malware],
    )


def _packages(entries: list[dict[str, Any]], note: str) -> dict[str, PackageInfo]:
    releases = defaultdict(list)
    for each in entries:
        if (name := one_line(each.get("name"))) and (release := Release.of(name.lower(), each)):
            releases[release.name].append(release)
    return {name: PackageInfo(found, note=note) for name, found in releases.items()}


def _doubted(package: PackageInfo, doubt: str) -> PackageInfo:
    return replace(package, doubt=doubt, unavailable=True)
