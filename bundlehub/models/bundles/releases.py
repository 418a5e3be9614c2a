"""What the index knows of a locked package's own repository, and whether that is recent enough to go by."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from peewee import chunked

from ...clock import now
from ...composer.plan.goal import Package
from ...composer.releases import Release
from ...composer.versions import branch_version, parse_version
from ...errors import BadReference
from ...remotes.references import (
    Reference,
    parse_public_reference,
    parse_remote_reference,
    without_credentials,
)
from ...settings import Settings
from . import catalogue
from .bundle import ABANDONED, GONE, LISTED, REJECTED, Bundle
from .repository import Checkout, Tag, written
from .runs import Run

FRESH_FOR = timedelta(hours=36)  # Long enough that an index with a nightly job needs no other refresh.


def source_of(url: str | None, settings: Settings) -> Reference | None:
    # Without a colon it is a relative path, which would pass for OWNER/NAME.
    if url and ":" in url:
        with suppress(BadReference):
            return parse_remote_reference(without_credentials(url), settings)
    return None


def listed_as(packages: Iterable[str], *, public_only: bool) -> dict[str, Bundle]:
    """The bundles that hold these package names. An original goes before its forks."""
    found: dict[str, Bundle] = {}
    for names in chunked(packages, 500):
        query = Bundle.select().where(Bundle.package.in_(names), Bundle.status.in_(LISTED))
        for bundle in query.order_by(Bundle.fork, Bundle.stars.desc(nulls="last"), Bundle.id):
            if bundle.public or not public_only:
                found.setdefault(bundle.package, bundle)
    return found


@dataclass(frozen=True)
class Entry:
    """A locked package, with the run of its bundle if the index has one."""

    locked: Release
    source: Reference | None
    run: Run | None
    obstacle: str | None  # Why it may not be added to the index.

    @classmethod
    def of(cls, locked: Release, settings: Settings, *, by_name: bool, public_only: bool) -> "Entry":
        """With `by_name`, a repository that the user added may speak for a source that the index lacks."""
        source = source_of(locked.source_url, settings)
        bundle = catalogue.by_key(source.key) if source else None
        if bundle is None and by_name:
            named = listed_as([locked.name], public_only=public_only).get(locked.name)
            bundle = named if named and named.trusted and not named.fork else None
        if public_only and not (bundle and bundle.public and bundle.status in LISTED):
            return cls(locked, source, None, "its repository is not in the index")
        run = Run.with_bundles(Run.bundle == bundle.id)[0] if bundle else None
        return cls(locked, source, run, None if run else _obstacle(locked, source, settings))

    @property
    def bundle(self) -> Bundle | None:
        return self.run.bundle if self.run else None

    def needs_fetching(self) -> bool:
        if self.bundle is None:
            return self.obstacle is None
        usable = self.bundle.status == REJECTED or (self.bundle.status in LISTED and not self._is_behind())
        return not (usable and self._refreshed_since(now() - FRESH_FOR))

    def package(self, asked_at: datetime, trouble: str | None) -> Package:
        """`trouble` is what went wrong with a fetch that was asked for at that time."""
        bundle, name = self.bundle, self.locked.name
        if bundle is None or bundle.status not in LISTED:
            failed = (
                bundle is not None and bundle.status != REJECTED and bool(trouble or bundle.status == GONE)
            )
            note = None if failed else "it is judged by the lock file alone"
            return Package([self.locked], doubt=self._absence(trouble), unavailable=failed, note=note)

        notes, doubt = [], None
        if bundle.composer_name not in (None, name):
            notes.append(f"{bundle} now holds the package {bundle.composer_name}")
        if self.locked.is_branch and all(
            each.normalised != self.locked.normalised for each in self._releases
        ):
            notes.append(
                f"{self.locked.version} is judged as it is locked, since only the default branch is indexed"
            )
        if not self._refreshed_since(asked_at):
            if self._is_behind():
                cause = trouble or f"run `bundlehub update {bundle}`"
                doubt = f"the index is older than {self.locked.version}: {cause}"
            elif self.run and self.run.succeeded_at and not self._refreshed_since(now() - FRESH_FOR):
                notes.append(f"as of {written(self.run.succeeded_at)}")
        releases = {each.normalised: each for each in (self.locked, *self._releases)}
        if doubt:
            releases[self.locked.normalised] = self.locked
        return replace(
            Package(list(releases.values()), doubt=doubt, note="; ".join(notes) or None), **facts_of(bundle)
        )

    @cached_property
    def _tags(self) -> list[Tag]:
        return list(Tag.select().where(Tag.bundle == self.bundle.id)) if self.bundle else []

    @cached_property
    def _releases(self) -> list[Release]:
        entries = [
            {**tag.links, "version": tag.name.replace("release-", ""), "time": tag.date.isoformat()}
            for tag in self._tags
            if tag.links is not None and not tag.skipped
        ]
        checkout = (
            self.bundle and Checkout.select(Checkout.branch).where(Checkout.bundle == self.bundle.id).first()
        )
        if self.bundle and checkout and "links" in (manifest := self.bundle.manifest):
            head = {"version": branch_version(checkout.branch), "default-branch": True}
            entries.append(
                {**manifest["links"], **head, "extra": {"branch-alias": manifest["branch_aliases"]}}
            )
        found = (Release.of(self.locked.name, {**entry, "type": self.locked.type}) for entry in entries)
        return [release for release in found if release]

    def _refreshed_since(self, moment: datetime) -> bool:
        return bool(self.run and self.run.succeeded_at and self.run.succeeded_at >= moment)

    def _is_behind(self) -> bool:
        """The version's time is its commit's, and it may have been tagged long after, so both count."""
        time, own = self.locked.time, parse_version(self.locked.version)
        untagged = own is not None and all(parse_version(tag.name) != own for tag in self._tags)
        unread = any(tag.links is None and not tag.skipped for tag in self._tags)
        return untagged or unread or (time is not None and not self._refreshed_since(time))

    def _absence(self, trouble: str | None) -> str:
        if self.bundle is None:
            return self.obstacle or "its repository is not in the index"
        if self.bundle.status == REJECTED:
            return f"{self.bundle} is not a bundle: {self.bundle.rejection}"
        if self.bundle.status == GONE:
            return f"{self.bundle} does not exist, or may not be read"
        return f"{self.bundle} is not indexed yet" + (f": {trouble}" if trouble else "")


def facts_of(bundle: Bundle) -> dict[str, Any]:
    """What the index adds to a package."""
    return {"bundle": bundle.name, "abandoned": bundle.status == ABANDONED, "replacement": bundle.replacement}


def _obstacle(locked: Release, source: Reference | None, settings: Settings) -> str | None:
    """Anybody may have written the lock file."""
    if not (locked.has_bundle_type or locked.has_bundle_name):
        return "it is no bundle, and comes from no repository that is read"
    if source is None:
        return "the lock file gives no remote git URL for it; `bundlehub add` its repository"
    if not catalogue.unknown([source]):
        return f"it was removed from the index; `bundlehub add {source.name}` brings it back"
    try:
        parse_public_reference(source.url, settings)
    except BadReference:
        return (
            f"only HTTP addresses on allowed_hosts are fetched, and this one is on {source.host};"
            " if you trust it, `bundlehub add` its repository"
        )
    return None
