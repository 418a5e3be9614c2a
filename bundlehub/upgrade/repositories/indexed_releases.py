"""What the index knows of a locked package's own repository, and whether that is recent enough to go by."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from peewee import chunked

from ...clock import now
from ...composer.releases import Release
from ...composer.versions import branch_version, parse_version
from ...errors import BadReference
from ...models.bundles import lookups
from ...models.bundles.bundle import ABANDONED, GONE, LISTED, NO_BUNDLE, Bundle
from ...models.bundles.git_data import KnownRefs, Tag, written
from ...models.bundles.monorepos import meant_by_package
from ...models.bundles.references import Reference, parse_public_reference, source_of
from ...models.bundles.runs import Run
from ...settings import Settings
from ..plan.goal import PackageInfo

FRESH_FOR = timedelta(hours=36)  # Long enough that an index with a nightly job needs no other refresh.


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
    """A package's own repository, with the run of its bundle if the index has one."""

    locked: Release | None  # None if the lock file takes nothing from that repository yet.
    source: Reference | None
    run: Run | None
    obstacle: str | None  # Why it may not be added to the index.

    @classmethod
    def of(
        cls, url: str | None, locked: Release | None, settings: Settings, *, by_name: bool, public_only: bool
    ) -> "Entry":
        """Find the entry for a URL.

        With `by_name`, fall back to a bundle of that name that the user added.
        """
        source = source_of(url, settings)
        bundle = lookups.by_key(source.key) if source else None
        if bundle and locked:
            bundle = meant_by_package(locked.name, bundle) or bundle
        if bundle is None and locked and by_name:
            named = listed_as([locked.name], public_only=public_only).get(locked.name)
            bundle = named if named and named.trusted and not named.fork else None
        if public_only and not (bundle and bundle.public and bundle.status in LISTED):
            return cls(locked, source, None, "its repository is not in the index")
        run = Run.with_bundles(Run.bundle == bundle.id)[0] if bundle else None
        return cls(locked, source, run, None if run else _obstacle(source, settings))

    @property
    def bundle(self) -> Bundle | None:
        return self.run.bundle if self.run else None

    @property
    def name(self) -> str | None:
        return self.locked.name if self.locked else self.bundle.composer_name if self.bundle else None

    @property
    def other_name(self) -> str | None:
        """The name in the repository's composer.json, if that is not the locked package's."""
        name = self.bundle.composer_name if self.bundle else None
        return None if name == self.name else name

    @property
    def has_releases(self) -> bool:
        """The index keeps the tags of a library too, though it does not list it."""
        bundle = self.bundle
        is_library = bundle and bundle.status in NO_BUNDLE and bundle.composer_name and bundle.activity
        return bool(is_library or (bundle and bundle.status in LISTED))

    def needs_fetching(self) -> bool:
        if self.bundle is None:
            return self.obstacle is None
        return not (self.has_releases and not self._is_behind() and self._refreshed_since(now() - FRESH_FOR))

    def package(self, asked_at: datetime, trouble: str | None) -> PackageInfo:
        """`trouble` is what went wrong with a fetch that was asked for at that time."""
        bundle, locked = self.bundle, self.locked
        own = [locked] if locked else []
        if bundle is None or not self.has_releases:
            failed = bundle and bundle.status not in NO_BUNDLE and (trouble or bundle.status == GONE)
            # Composer often has credentials for a private library when we do not, so only a bundle fails.
            failed = bool(failed and locked and (locked.has_bundle_type or locked.has_bundle_name))
            note = None if failed else "it is judged by the lock file alone"
            return PackageInfo(own, doubt=self._absence(trouble), unavailable=failed, note=note)

        if locked and self.other_name:  # Composer gives every tag the name that the default branch has.
            cause = f"its source {bundle} holds the package {self.other_name}, so its releases are not known"
            return PackageInfo(own, doubt=cause, unavailable=True)

        notes, doubt = [], None
        if (
            locked
            and locked.is_branch
            and all(each.normalised != locked.normalised for each in self._releases)
        ):
            notes.append(
                f"{locked.version} is judged as it is locked, since only the default branch is indexed"
            )
        releases = {each.normalised: each for each in (*own, *self._releases)}
        if not self._refreshed_since(asked_at):
            if locked and self._is_behind():
                cause = trouble or f"run `bundlehub update {bundle}`"
                doubt = f"the index is older than {locked.version}: {cause}"
                releases[locked.normalised] = locked
            elif self.run and self.run.succeeded_at and not self._refreshed_since(now() - FRESH_FOR):
                notes.append(f"as of {written(self.run.succeeded_at)}")
        facts = facts_of(bundle) if bundle.status in LISTED else {}
        note = "; ".join(notes) or None
        return PackageInfo(list(releases.values()), doubt=doubt, source=str(bundle), note=note, **facts)

    @cached_property
    def _tags(self) -> list[Tag]:
        return list(Tag.select().where(Tag.bundle == self.bundle.id)) if self.bundle else []

    @cached_property
    def _releases(self) -> list[Release]:
        if not (self.bundle and self.name):
            return []
        entries = [
            {**tag.links, "version": tag.name.replace("release-", ""), "time": tag.date.isoformat()}
            for tag in self._tags
            if tag.links is not None and not tag.skipped
        ]
        refs = KnownRefs.select(KnownRefs.branch).where(KnownRefs.bundle == self.bundle.id).first()
        manifest = self.bundle.manifest
        if refs and "links" in manifest:
            head = {"version": branch_version(refs.branch), "default-branch": True}
            entries.append(
                {**manifest["links"], **head, "extra": {"branch-alias": manifest["branch_aliases"]}}
            )
        kind = self.locked.type if self.locked else manifest.get("type")
        found = (Release.of(self.name, {**entry, "type": kind}) for entry in entries)
        return [release for release in found if release]

    def _refreshed_since(self, moment: datetime) -> bool:
        return bool(self.run and self.run.succeeded_at and self.run.succeeded_at >= moment)

    def _is_behind(self) -> bool:
        """Whether the index may lack the locked version.

        Both its tag and its time are checked, since the time is the commit's and the tag may be much later.
        """
        time, own = (self.locked.time, parse_version(self.locked.version)) if self.locked else (None, None)
        untagged = own is not None and all(parse_version(tag.name) != own for tag in self._tags)
        unread = any(tag.links is None and not tag.skipped for tag in self._tags)
        return untagged or unread or (time is not None and not self._refreshed_since(time))

    def _absence(self, trouble: str | None) -> str:
        if self.bundle is None:
            return self.obstacle or "its repository is not in the index"
        if self.bundle.status in NO_BUNDLE:
            return f"the index has no releases of {self.bundle}: {self.bundle.rejection}"
        if self.bundle.status == GONE:
            return f"{self.bundle} does not exist, or may not be read"
        return f"{self.bundle} is not indexed yet" + (f": {trouble}" if trouble else "")


def facts_of(bundle: Bundle) -> dict[str, Any]:
    """What the index adds to a package."""
    return {"bundle": bundle.name, "abandoned": bundle.status == ABANDONED, "replacement": bundle.replacement}


def _obstacle(source: Reference | None, settings: Settings) -> str | None:
    """Why a source may not be indexed, if anything forbids it. The lock file's URLs are untrusted."""
    if source is None:
        return "the lock file gives no remote git URL for it; `bundlehub add` its repository"
    if not lookups.unknown([source]):
        return f"it was removed from the index; `bundlehub add {source.name}` brings it back"
    try:
        parse_public_reference(source.url, settings)
    except BadReference:
        return (
            f"only HTTP addresses on allowed_hosts are fetched, and this one is on {source.host};"
            " if you trust it, `bundlehub add` its repository"
        )
    return None
