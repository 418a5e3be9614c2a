"""What we keep of a bundle's git repository: its refs, README, outline, latest commits and tags."""

from collections.abc import Collection
from dataclasses import asdict
from datetime import date as Day
from datetime import datetime
from typing import Any

import peewee

from ...clock import now
from ...composer.manifest import Manifest
from ...composer.symfony import Requirements
from ...composer.tags import skipped_tags
from ...composer.versions import in_order, latest, parse_version
from ..database import Model, transaction
from ..fields import Bytes, Json, Moment, Text
from ..rows import assign, insert_rows, load_rows, tuples, upsert_rows
from . import fetched
from .bundle import Bundle
from .change_events import announce_releases
from .runs import Run


class KnownRefs(Model):
    """The refs that the clone stage last saw. Later stages read these, on whichever machine they run."""

    bundle = peewee.ForeignKeyField(Bundle, primary_key=True, on_delete="CASCADE")
    bundle_id: int
    branch = Text()
    head = Text()
    fingerprint = Text()
    checked_at = Moment()
    tags = Json()

    class Meta:
        table_name = "bundlehub_checkout"

    @classmethod
    def of(cls, ids: list[int]) -> dict[int, "KnownRefs"]:
        return {refs.bundle_id: refs for refs in load_rows(cls, ids)}

    @classmethod
    def confirm(cls, ids: set[int]) -> None:
        """Record that git has just listed unchanged refs for these bundles."""
        if ids:
            with transaction():
                cls.update(checked_at=now()).where(cls.bundle.in_(list(ids))).execute()

    @property
    def as_fetched(self) -> fetched.Refs:
        return fetched.Refs(self.branch, self.head, self.tags)

    def agrees_with(self, seen: fetched.GitHubRefs) -> bool:
        same_tags = seen.tag_count == len(self.tags) and seen.newest_tags.items() <= self.tags.items()
        return bool((seen.branch, seen.head) == (self.branch, self.head) and same_tags)


class Readme(Model):
    bundle = peewee.ForeignKeyField(Bundle, primary_key=True, on_delete="CASCADE")
    path = Text()
    data = Bytes()

    @property
    def text(self) -> str:
        return str(self.data.decode(errors="replace"))


class StoredOutline(Model):
    bundle = peewee.ForeignKeyField(Bundle, primary_key=True, on_delete="CASCADE")
    bundle_id: int
    files = Text()
    options = Text()
    docs = Text()

    class Meta:
        table_name = "bundlehub_outline"

    @classmethod
    def of(cls, ids: Collection[int]) -> dict[int, fetched.Outline]:
        """A bundle with no row gets an empty outline."""
        rows = {
            row.bundle_id: fetched.Outline(row.files, row.options, row.docs) for row in load_rows(cls, ids)
        }
        return dict.fromkeys(ids, fetched.Outline()) | rows


class Commit(Model):
    bundle = peewee.ForeignKeyField(Bundle, on_delete="CASCADE", index=False)
    position = peewee.IntegerField()  # 0 is the head.
    sha = Text()
    author = Text()
    date = Moment()
    message = Text()

    class Meta:
        primary_key = peewee.CompositeKey("bundle", "position")


class Tag(Model):
    bundle = peewee.ForeignKeyField(Bundle, on_delete="CASCADE", index=False)
    position = peewee.IntegerField()  # 0 is the highest version.
    name = Text()
    sha = Text()
    date = Moment()
    php = Text(null=True)
    # The Symfony constraints, or None without a composer.json. The versions that they allow are not stored,
    # since those change as Symfony releases.
    constraints = Json(null=True)
    skipped = Text(null=True)  # Why Composer does not treat the tag as a release.
    links = Json(null=True)  # A release's `require`, `conflict`, `replace` and `provide`.

    class Meta:
        primary_key = peewee.CompositeKey("bundle", "position")

    @property
    def requirements(self) -> Requirements | None:
        return None if self.constraints is None else Requirements.from_json(self.constraints)


def known_commits(bundle: Bundle) -> set[str]:
    return {
        row.sha for model in (Commit, Tag) for row in model.select(model.sha).where(model.bundle == bundle.id)
    }


def tag_commits(bundle: Bundle) -> dict[str, str]:
    return dict(tuples(Tag.select(Tag.name, Tag.sha).where(Tag.bundle == bundle.id)))


def record_refs(run: Run, refs: fetched.Refs) -> None:
    assign(run, fingerprint=refs.fingerprint)
    values = {"branch": refs.branch, "head": refs.head, "fingerprint": refs.fingerprint, "tags": refs.tags}
    upsert_rows(KnownRefs, [{"bundle": run.bundle_id, **values, "checked_at": now()}])


def record_nothing(bundle: Bundle) -> None:
    """Clear what is stored from git, for a repository that is now empty."""
    KnownRefs.delete_by_id(bundle.id)
    record_contents(bundle, fetched.Contents(), None)
    record_outline(bundle, fetched.Outline())
    record_history(bundle, fetched.History([], [], {}, 0, None))


def record_contents(bundle: Bundle, contents: fetched.Contents, manifest: Manifest | None) -> None:
    """Store the README and composer.json. If composer.json is broken, the last good one's values stay."""
    Readme.delete().where(Readme.bundle == bundle.id).execute()
    if contents.readme is not None:
        insert_rows(Readme, [{"bundle": bundle.id, "path": contents.readme_path, "data": contents.readme}])
    traits = {name: getattr(contents, name) for name in ("docs", "tests", "ci", "license_file")}
    assign(bundle, traits={**traits, "readme_bytes": len(contents.readme or b"")})
    if manifest is not None:
        assign(bundle, composer_name=manifest.name, manifest=_stored(manifest))
    elif contents.composer_json is None:
        assign(bundle, composer_name=None, manifest={})


def record_outline(bundle: Bundle, outline: fetched.Outline) -> None:
    upsert_rows(StoredOutline, [{"bundle": bundle.id, **asdict(outline)}])


def record_history(bundle: Bundle, history: fetched.History) -> None:
    Commit.delete().where(Commit.bundle == bundle.id).execute()
    commits = [
        {
            "bundle": bundle.id,
            "position": n,
            "sha": c.sha,
            "author": c.author,
            "date": c.date,
            "message": c.message,
        }
        for n, c in enumerate(history.commits)
    ]
    insert_rows(Commit, commits)
    by_name = {tag.name: tag for tag in history.tags}
    tags = [by_name[name] for name in in_order(by_name)]
    skipped = skipped_tags({tag.name: tag.manifest for tag in tags}, bundle.composer_name)
    releases = [tag for tag in tags if tag.name not in skipped]
    announce_releases(bundle, lambda: _new_among(releases, bundle))
    Tag.delete().where(Tag.bundle == bundle.id).execute()
    insert_rows(Tag, [_tag_row(bundle, place, tag, skipped.get(tag.name)) for place, tag in enumerate(tags)])

    stable = [tag for tag in releases if (version := parse_version(tag.name)) and version.stable]
    declared = {
        minor for tag in stable if tag.manifest for minor in tag.manifest.symfony.declared(written(tag.date))
    }
    last = max(stable, key=_recency, default=None)
    assign(
        bundle,
        latest=latest(tag.name for tag in releases),
        last_commit_at=history.last_commit_at,
        symfony=" ".join(["", *sorted(declared, key=lambda minor: [*map(int, minor.split("."))]), ""]),
        activity={"days": history.activity, "authors": history.authors},
        releases={
            "stable": len(stable),
            "latest_stable": stable[0].name if stable else None,
            "last": last and last.name,
            "last_at": last and last.date.isoformat(),
        },
    )


def written(date: datetime) -> Day:
    """The day a constraint was written, capped at today so that it cannot declare a future Symfony."""
    return min(date, now()).date()


def _new_among(releases: list[fetched.FetchedTag], bundle: Bundle) -> list[str]:
    """The names that are not stored yet, lowest version first."""
    known = {tag.name for tag in Tag.select(Tag.name).where(Tag.bundle == bundle.id)}
    return [tag.name for tag in reversed(releases) if tag.name not in known and parse_version(tag.name)]


def _recency(tag: fetched.FetchedTag) -> tuple[bool, datetime]:
    """A sort key that ranks future-dated tags lowest, so that they cannot hide the real last release."""
    return (tag.date - now()).days < 1, tag.date


def _tag_row(bundle: Bundle, position: int, tag: fetched.FetchedTag, skipped: str | None) -> dict[str, Any]:
    return {
        "bundle": bundle.id,
        "position": position,
        "name": tag.name,
        "sha": tag.commit,
        "date": tag.date,
        "php": tag.manifest and tag.manifest.php,
        "constraints": tag.manifest and tag.manifest.symfony.to_json(),
        "skipped": skipped,
        "links": tag.manifest.links.to_json() if tag.manifest and not skipped else None,
    }


def _stored(manifest: Manifest) -> dict[str, Any]:
    plain = ("type", "description", "homepage", "license", "abandoned", "replacement", "php")
    return {
        **{name: getattr(manifest, name) for name in plain},
        "keywords": list(manifest.keywords),
        "symfony": manifest.symfony.to_json(),
        "links": manifest.links.to_json(),
        "branch_aliases": dict(manifest.branch_aliases),
    }
