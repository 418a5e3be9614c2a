"""What is kept of each stage's work on each bundle, beside the facts themselves."""

from collections.abc import Collection
from datetime import datetime

import peewee

from ...clock import now
from ..database import Model
from ..fields import Json, Moment, Text
from ..rows import tuples, upsert_rows
from .bundle import Bundle


class StageResult(Model):
    """How a stage's latest try ended."""

    bundle = peewee.ForeignKeyField(Bundle, on_delete="CASCADE", index=False)
    name = Text()
    position = peewee.IntegerField()  # In the standard pipeline.
    finished_at = Moment()
    milliseconds = peewee.IntegerField()
    error = Text(null=True)

    class Meta:
        primary_key = peewee.CompositeKey("bundle", "name")

    @classmethod
    def record(cls, bundle_id: int, name: str, position: int, seconds: float, error: str | None) -> None:
        values = {
            "position": position,
            "finished_at": now(),
            "milliseconds": round(seconds * 1000),
            "error": error,
        }
        upsert_rows(cls, [{"bundle": bundle_id, "name": name, **values}])

    @classmethod
    def of(cls, bundle: Bundle) -> list["StageResult"]:
        return list(cls.select().where(cls.bundle == bundle.id).order_by(cls.position, cls.name))

    @classmethod
    def names(cls) -> set[str]:
        return {name for (name,) in tuples(cls.select(cls.name).distinct())}


class StageProgress(Model):
    """A user's stage's latest success: when it began, and which tags the bundle had then."""

    bundle = peewee.ForeignKeyField(Bundle, on_delete="CASCADE", index=False)
    name = Text()
    version = Text()
    started_at = Moment()
    tags = Json()  # Each tag's commit, so that a tag which is moved counts as new.

    class Meta:
        primary_key = peewee.CompositeKey("bundle", "name")

    @classmethod
    def tags_done(cls, bundle_id: int, name: str, version: int) -> dict[str, str]:
        row = cls.get_or_none(cls.bundle == bundle_id, cls.name == name, cls.version == str(version))
        return dict(row.tags) if row else {}

    @classmethod
    def advance(
        cls, bundle_id: int, name: str, version: int, tags: dict[str, str], started_at: datetime
    ) -> bool:
        """Record a success, unless this version began one later. The caller has locked the run."""
        # A time in the future comes from a machine whose clock is wrong, and must not block anybody.
        later = cls.started_at.between(started_at, now()) & (cls.version == str(version))
        if cls.select().where(cls.bundle == bundle_id, cls.name == name, later).exists():
            return False
        values = {"version": str(version), "started_at": started_at, "tags": tags}
        upsert_rows(cls, [{"bundle": bundle_id, "name": name, **values}])
        return True

    @classmethod
    def forget(cls, bundle_ids: Collection[int], name: str) -> None:
        cls.delete().where(cls.bundle.in_(list(bundle_ids)), cls.name == name).execute()
