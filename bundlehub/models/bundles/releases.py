"""What the index can say of a package in a lock file, and whether that is recent enough to go by."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from ...clock import now
from ...composer.lock import Installed
from ...composer.symfony import Requirements
from ...composer.upgrade import Release, Verdict, judge
from ...composer.versions import parse_version
from ...errors import BadReference
from ...remotes.references import (
    Reference,
    parse_public_reference,
    parse_remote_reference,
    without_credentials,
)
from ...settings import get_settings
from . import catalogue
from .bundle import ABANDONED, GONE, LISTED, REJECTED, Bundle
from .packages import Package
from .repository import Tag, written
from .runs import Run

FRESH_FOR = timedelta(hours=36)  # Long enough that an index with a nightly job needs no other refresh.


@dataclass(frozen=True)
class Entry:
    """A package, with the run of its bundle if the index has one."""

    installed: Installed
    source: Reference | None
    run: Run | None
    releases: list[Release]

    @classmethod
    def of(cls, installed: Installed) -> "Entry":
        source = _source(installed)
        bundle = _bundle(installed.name, source)
        if bundle is None:
            return cls(installed, source, None, [])
        tags = Tag.select().where(Tag.bundle == bundle.id, Tag.skipped.is_null())
        releases = [Release(tag.name, tag.date, tag.requirements) for tag in tags]
        return cls(installed, source, Run.with_bundles(Run.bundle == bundle.id)[0], releases)

    @property
    def bundle(self) -> Bundle | None:
        return self.run.bundle if self.run else None

    @property
    def status(self) -> str | None:
        return self.bundle.status if self.bundle else None

    @property
    def is_bundle(self) -> bool:
        """Its type says so, or the index does. Until the index can tell, a name and a use of Symfony do."""
        installed = self.installed
        likely = installed.is_named_bundle and installed.symfony.require and self.status != REJECTED
        return bool(installed.is_bundle or self.status in LISTED or likely)

    @property
    def abandoned(self) -> bool:
        return self.installed.abandoned or self.status == ABANDONED

    @property
    def replacement(self) -> str | None:
        return (self.bundle.replacement if self.bundle else None) or self.installed.replacement

    def needs_fetching(self) -> bool:
        if not (self.is_bundle or self.installed.is_named_bundle):
            return False
        if self.bundle is None:
            return self._obstacle() is None
        usable = self.status in LISTED and not self._is_behind()
        return not ((usable or self.status == REJECTED) and self._refreshed_since(now() - FRESH_FOR))

    def verdict(self, target: str, asked_at: datetime, trouble: str | None) -> Verdict:
        """`trouble` is what went wrong with a fetch that was asked for at that time."""
        if self.bundle is None or self.status not in LISTED:
            return judge(self.installed, target, None, None, self._absence(trouble))
        # A tag from a clock that ran ahead must not vouch for a coming Symfony.
        releases = [release._replace(date=min(release.date, now())) for release in self.releases]
        manifest = self.bundle.manifest
        branch = Requirements.from_json(manifest.get("symfony", {})) if manifest else None
        verdict = judge(self.installed, target, releases, branch)
        if verdict.verdict == "ready":
            return verdict
        if self.bundle.composer_name not in (None, self.installed.name):
            renamed = f"{self.bundle} now holds the package {self.bundle.composer_name}"
            verdict = replace(verdict, reason=f"{verdict.reason}; {renamed}")
        if self._refreshed_since(asked_at):
            return verdict
        if self._is_behind():
            cause = trouble or f"run `bundlehub update {self.bundle}`"
            return Verdict("unknown", f"the index is older than {self.installed.version}: {cause}")
        if self.run and self.run.succeeded_at and not self._refreshed_since(now() - FRESH_FOR):
            return replace(verdict, reason=f"{verdict.reason}; as of {written(self.run.succeeded_at)}")
        return verdict

    def _refreshed_since(self, moment: datetime) -> bool:
        return bool(self.run and self.run.succeeded_at and self.run.succeeded_at >= moment)

    def _is_behind(self) -> bool:
        """The version's time is its commit's, and it may have been tagged long after, so both count."""
        time, own = self.installed.time, parse_version(self.installed.version)
        untagged = own is not None and all(parse_version(each.tag) != own for each in self.releases)
        return untagged or (time is not None and not self._refreshed_since(time))

    def _absence(self, trouble: str | None) -> str:
        if self.bundle is None:
            return self._obstacle() or "not in the index"
        if self.status == REJECTED:
            return f"{self.bundle} is not a bundle: {self.bundle.rejection}"
        if self.status == GONE:
            return f"{self.bundle} does not exist, or may not be read"
        return f"{self.bundle} is not indexed yet" + (f": {trouble}" if trouble else "")

    def _obstacle(self) -> str | None:
        """Why a package that the index lacks may not be fetched. Anybody may have written the lock file."""
        if self.source is None:
            return "the lock file gives no remote git URL for it; `bundlehub add` its repository"
        if not catalogue.unknown([self.source]):
            return f"it was removed from the index; `bundlehub add {self.source.name}` brings it back"
        try:
            parse_public_reference(self.source.url, get_settings())
        except BadReference:
            return (
                f"only HTTP addresses on allowed_hosts are fetched, and this one is on {self.source.host};"
                " if you trust it, `bundlehub add` its repository"
            )
        return None


def _bundle(package: str, source: Reference | None) -> Bundle | None:
    """Every fork claims its original's package name, so only Packagist's word goes before the lock file's."""
    named, sourced = catalogue.by_package(package), catalogue.by_key(source.key) if source else None
    found = [named, sourced]
    if source and not Package.get_or_none(Package.name == package):
        found = [sourced, None if named and named.fork else named]
    return min(filter(None, found), key=lambda each: each.status not in LISTED, default=None)


def _source(installed: Installed) -> Reference | None:
    # Without a colon it is a relative path, which would pass for OWNER/NAME.
    if installed.source_url and ":" in installed.source_url:
        with suppress(BadReference):
            return parse_remote_reference(without_credentials(installed.source_url), get_settings())
    return None
