"""Where each package's releases come from: the Composer repository, the index, or only the lock file."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ..clock import now
from ..composer.application import Application
from ..composer.manifest import dig, objects_in, one_line
from ..composer.plan.goal import Deadline, Package
from ..composer.releases import Release
from ..models.bundles.releases import Entry, facts_of, listed_as, source_of
from ..redaction import explain
from ..remotes.composer.repository import Repository
from ..remotes.references import host_of

# It indexes or refreshes these entries' repositories, and returns when they are done.
Fetch = Callable[[list[Entry]], None]


class Origins:
    def __init__(
        self,
        application: Application,
        repository: Repository,
        deadline: Deadline,
        fetch: Fetch | None,
        *,
        public_only: bool,
    ) -> None:
        self._application, self._repository = application, repository
        self._settings = repository.files.settings
        self._hosts = ("packagist.org", "repo.packagist.org", host_of(self._settings.packagist_url))
        self._deadline, self._fetch, self._public_only = deadline, fetch, public_only
        self._own: dict[str, Package] = {}  # The packages that do not come from the repository.
        self._named_sources = {self._key(each.get("url")) for each in application.repositories} - {None}
        self._has_other_repository = any(
            each.get("type") == "artifact"
            or (each.get("type") == "composer" and _host(each.get("url")) not in self._hosts)
            for each in application.repositories
        )
        inline = defaultdict(list)
        for release in (each for repository in application.repositories for each in _inline(repository)):
            inline[release.name].append(release)
        for name, releases in inline.items():
            self._own[name] = Package(releases, note="composer.json itself describes it")
        for name, release in application.locked.items():
            if dig(release.fields, "dist", "type") == "path":
                self._own[name] = Package([release], note="it is a path package, judged by the lock file")

    def lookup(self, wanted: Mapping[str, bool]) -> dict[str, Package]:
        locked = self._application.locked
        listed = self._repository.packages({name: wanted[name] for name in wanted if name not in self._own})
        others = [
            name for name in listed if name in locked and not self._is_listed(locked[name], listed[name])
        ]
        self._own |= self._through_the_index({name: listed[name] for name in others})
        bundles = listed_as(listed, public_only=self._public_only)

        found = {}
        for name in wanted:
            package = self._own.get(name) or listed[name]
            if name not in self._own and (bundle := bundles.get(name)) and not bundle.fork:
                facts = facts_of(bundle)
                package = replace(package, **{key: getattr(package, key) or facts[key] for key in facts})
            found[name] = package if package.releases else self._missing(name, package)
        return found

    def notes(self) -> Iterator[str]:
        files = self._repository.files
        if files.oldest:
            cause = f", since {explain(files.fault)}" if files.fault else ""
            day = datetime.fromtimestamp(files.oldest, UTC).date()
            yield f"Releases and advisories are as of {day}{cause}."
        if fault := self._repository.advisories_fault:
            yield f"Advisories may be missing, since {fault}."

    def _is_listed(self, locked: Release, listed: Package) -> bool:
        """Whether it came from the repository, and not from a fork or a private one."""
        source = self._key(locked.source_url)
        if source in self._named_sources:
            return False
        # Composer notes whom to tell of a download. That holds even if the repository has moved since.
        told = _host(locked.fields.get("notification-url"))
        if told in self._hosts:
            return True
        urls = {release.source_url for release in listed.releases} - {None}
        if locked.source_url and urls:
            return locked.source_url in urls or (source is not None and source in map(self._key, urls))
        # Only the name is left to go by, and anybody may have taken that of a private archive.
        return bool(listed.releases) and told is None and not self._has_other_repository

    def _through_the_index(self, listed: dict[str, Package]) -> dict[str, Package]:
        def entry(name: str) -> Entry:
            self._deadline.check()
            by_name = not (listed[name].releases or listed[name].doubt)
            return Entry.of(
                self._application.locked[name], self._settings, by_name=by_name, public_only=self._public_only
            )

        asked_at, entries = now(), {name: entry(name) for name in listed}
        # While the repository is down, we cannot tell a private package from a public one.
        sure = {
            name
            for name, each in entries.items()
            if not listed[name].doubt or self._key(each.locked.source_url) in self._named_sources
        }
        due = [name for name in entries if self._fetch and name in sure and entries[name].needs_fetching()]
        if self._fetch and due:
            with self._deadline.paused():
                self._fetch([entries[name] for name in due])
            entries |= {name: entry(name) for name in due}

        found = {}
        for name, each in entries.items():
            package = each.package(asked_at, each.run.trouble if each.run and name in due else None)
            if package.bundle or name in sure:
                # A fork has the flaws of the releases that it shares with its original.
                found[name] = replace(package, advisories=listed[name].advisories)
        return found

    def _missing(self, name: str, package: Package) -> Package:
        application = self._application
        where = f"it is not in the repository at {host_of(self._settings.packagist_url)}"
        if locked := application.locked.get(name):
            return replace(package, releases=[locked], doubt=package.doubt or where, unavailable=True)
        if name in application.requirements or application.repositories:
            return replace(package, doubt=package.doubt or where)
        return package

    def _key(self, url: Any) -> str | None:
        source = source_of(url, self._settings) if isinstance(url, str) else None
        return source.key if source else None


def _inline(repository: dict[str, Any]) -> Iterator[Release]:
    packages = repository.get("package") if repository.get("type") == "package" else []
    for each in objects_in(packages if isinstance(packages, list) else [packages]):
        if (name := one_line(dig(each, "name"))) and (release := Release.of(name.lower(), each)):
            yield release


def _host(url: Any) -> str | None:
    try:
        return host_of(url) if isinstance(url, str) else None
    except ValueError:
        return None
