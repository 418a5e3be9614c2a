"""The Composer repositories that a plan may contact: `packagist_url` and `composer_repositories`."""

from collections.abc import Iterator
from datetime import UTC, datetime

from ...composer.repositories import DeclaredRepository, address_of
from ...redaction import explain
from ...settings import Settings
from ..plan.goal import Deadline
from ..plan.package_rows import Row, obstacle
from .client import ComposerRepository
from .credentials import read_credentials
from .downloads import Downloads


class Servers:
    def __init__(
        self, settings: Settings, deadline: Deadline, *, offline: bool = False, visitor: bool = False
    ) -> None:
        """A `visitor` gets only `packagist_url`, and no credentials."""
        credentials = {} if visitor else read_credentials(settings)
        urls = (*(() if visitor else settings.composer_repositories), settings.packagist_url)
        self._by_address = {
            address_of(url): ComposerRepository(
                Downloads(url, settings, credentials, deadline, offline=offline, discreet=visitor)
            )
            for url in urls
        }
        self.packagist = self.at(settings.packagist_url)

    def at(self, url: str) -> ComposerRepository:
        """The repository at an address from the settings."""
        return self._by_address[address_of(url)]

    def serving(self, declared: DeclaredRepository) -> ComposerRepository | None:
        """The server for a repository in composer.json. `packagist_url` stands for Packagist, as a mirror.

        The address in composer.json only selects one from the settings, and is never contacted itself.
        """
        if declared.is_packagist:
            return self.packagist
        return self._by_address.get(address_of(declared.url)) if declared.type == "composer" else None

    def forget_outages(self) -> None:
        """Start the next application's plan, which may need none of the files that could not be read."""
        for server in self._by_address.values():
            server.outage = None

    def outages(self, *, needs_details: bool) -> list[Row]:
        """With `needs_details`, an advisory's CVE or severity may decide the plan."""
        return [
            obstacle(server.files.host, cause)
            for server in self._by_address.values()
            if (cause := server.outage or (server.details_fault if needs_details else None))
        ]

    def faults(self) -> list[str]:
        """What went wrong with any server, even if the cache made up for it."""
        return [explain(each.files.fault) for each in self._by_address.values() if each.files.fault]

    def notes(self) -> Iterator[str]:
        for server in self._by_address.values():
            files = server.files
            if server.details_fault and not server.outage:
                yield f"Advisories or their details may be missing, since {server.details_fault}."
            if files.oldest:
                cause = f", since {explain(files.fault)}" if files.fault else ""
                day = datetime.fromtimestamp(files.oldest, UTC).date()
                yield f"Releases and advisories from {files.host} are as of {day}{cause}."
