"""What was set aside, and how often a message has come back unfinished."""

from collections.abc import Collection, Iterator
from typing import Any

import peewee

from ...clock import now
from ...redaction import traceback_of
from ..database import Model, transaction
from ..fields import BigSerial, Bytes, Json, Moment, Text

PAGE_ROWS = 50  # A body may be hundreds of kilobytes.


class Failure(Model):
    """A message that could not be applied. It stays until it is retried, dropped or made good."""

    id = BigSerial()
    key = Text(unique=True)  # Setting the same work aside twice leaves one row.
    kind = Text()  # Says how to retry it.
    subject = Text(null=True, index=True)
    queue = Text()
    reason = Text()
    body = Bytes()
    details = Json(default=dict)
    failed_at = Moment()
    traceback = Text(null=True)

    @classmethod
    def record(
        cls,
        *,
        key: str,
        kind: str,
        queue: str,
        reason: str,
        body: bytes,
        error: BaseException | None = None,
        **more: Any,
    ) -> None:
        more["traceback"] = traceback_of(error) if error else None
        row = cls.insert(key=key, kind=kind, queue=queue, reason=reason, body=body, failed_at=now(), **more)
        newest = [cls.queue, cls.reason, cls.body, cls.details, cls.failed_at, cls.traceback]
        with transaction():
            row.on_conflict(conflict_target=[cls.key], preserve=newest).execute()

    @classmethod
    def oldest_first(cls, ids: Collection[int] | None = None) -> Iterator["Failure"]:
        """These failures or all, read a page at a time.

        Those that come meanwhile are left out, or retrying all would never end while one keeps failing.
        """
        query = cls.select().where(cls.id <= (cls.select(peewee.fn.max(cls.id)).scalar() or 0))
        if ids is not None:
            query = query.where(cls.id.in_(list(ids)))
        last = 0
        while page := list(query.where(cls.id > last).order_by(cls.id).limit(PAGE_ROWS)):
            yield from page
            last = page[-1].id

    @classmethod
    def total(cls) -> int:
        return int(cls.select().count())

    @classmethod
    def drop_many(cls, ids: Collection[int] | None = None) -> list[int]:
        """Delete these failures or all, and return their ids."""
        query = cls.delete() if ids is None else cls.delete().where(cls.id.in_(list(ids)))
        with transaction():
            return sorted(id for (id,) in query.returning(cls.id).tuples().execute())

    @classmethod
    def forget(cls, key: str) -> None:
        with transaction():
            cls.delete().where(cls.key == key).execute()

    @classmethod
    def drop_as_read(cls, failures: Collection["Failure"]) -> None:
        """Delete these failures, but none whose work has failed again since it was read."""
        ids, times = [each.id for each in failures], [each.failed_at for each in failures]
        with transaction():
            cls.delete().where(cls.id.in_(ids) & cls.failed_at.in_(times)).execute()

    def drop(self) -> None:
        self.drop_as_read([self])

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "queue": self.queue,
            "reason": self.reason,
            "body": self.body.decode(errors="backslashreplace"),
            "at": self.failed_at.isoformat(),
            "traceback": self.traceback,
        }


class Redelivery(Model):
    """Counts the starts of a message that came back. A count that keeps rising means that workers die."""

    key = Text(primary_key=True)
    starts = peewee.IntegerField()

    @classmethod
    def starts_of(cls, key: str) -> int:
        return int(cls.select(cls.starts).where(cls.key == key).scalar() or 0)

    @classmethod
    def started(cls, key: str) -> None:
        again = {cls.starts: cls.starts + 1}
        with transaction():
            cls.insert(key=key, starts=1).on_conflict(conflict_target=[cls.key], update=again).execute()

    @classmethod
    def ended(cls, key: str) -> None:
        with transaction():
            cls.delete().where(cls.key == key).execute()
