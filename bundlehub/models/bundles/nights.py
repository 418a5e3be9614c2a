"""The nightly job's progress, and that of each discovery source."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import Any

import peewee

from ...clock import in_seconds, now
from ..database import Model, transaction
from ..fields import Json, Moment, Serial, Text
from ..rows import insert_rows
from .lookups import tally
from .runs import Run, is_worth_waiting_for

LONGEST_DISCOVERY = timedelta(hours=1)


class Source(Model):
    """A discovery source's state. Each request increments `number`, which supersedes the one before."""

    name = Text(primary_key=True)
    number = peewee.IntegerField(default=0)
    due_at = Moment(null=True)  # None once it has finished or given up.
    tries = peewee.IntegerField(default=0)
    error = Text(null=True)
    finished_at = Moment(null=True)
    found = peewee.IntegerField(default=0)  # New bundles since the last request.
    cursor = Json(default=dict)

    @classmethod
    def request(cls, names: Iterable[str]) -> list["Source"]:
        names = list(names)
        blank = {"number": 0, "tries": 0, "found": 0, "cursor": {}}
        with transaction():
            insert_rows(cls, [{"name": name, **blank} for name in names], "DO NOTHING")
            update = cls.update(number=cls.number + 1, due_at=now(), tries=0, error=None, found=0)
            update.where(cls.name.in_(names)).execute()
            return cls.named(names)

    @classmethod
    def named(cls, names: Iterable[str]) -> list["Source"]:
        return list(cls.select().where(cls.name.in_(list(names))).order_by(cls.name))

    @classmethod
    def awaited(cls, names: list[str], tries: int) -> list[str]:
        sources = cls.select(cls.name).where(cls.name.in_(names), is_worth_waiting_for(cls, tries))
        return sorted(source.name for source in sources)

    @classmethod
    def by_name(cls) -> list["Source"]:
        return list(cls.select().order_by(cls.name))

    @classmethod
    def overdue(cls, before: datetime) -> list["Source"]:
        return list(cls.select().where(cls.due_at < before))

    @classmethod
    def current(cls, name: str, number: int) -> "Source | None":
        """The source, if it is still due under this number."""
        source: Source | None = cls.get_or_none(
            cls.name == name, cls.number == number, cls.due_at.is_null(False)
        )
        return source

    # Each method below returns whether this request was still current. If it was not, nothing changes.

    def touch(self) -> bool:
        return self._change(due_at=now())

    def advance(self, found: int) -> bool:
        return self._change(cursor=self.cursor, found=Source.found + found)

    def delay(self, reason: str, seconds: float, *, counts: bool) -> bool:
        return self._change(due_at=in_seconds(seconds), tries=Source.tries + int(counts), error=reason)

    def close(self, error: str | None = None) -> bool:
        return self._change(due_at=None, error=error, **({} if error else {"finished_at": now()}))

    def _change(self, **values: Any) -> bool:
        with transaction():
            due = (Source.name == self.name) & (Source.number == self.number) & Source.due_at.is_null(False)
            return bool(Source.update(**values).where(due).execute())


class Night(Model):
    id = Serial()
    # The scheduled day, unique so that only one scheduler starts it. None for a night started by hand.
    day = Text(null=True, unique=True)
    started_at = Moment(default=now)
    discovering_at = Moment(null=True)
    refreshing_at = Moment(null=True)
    finished_at = Moment(null=True)
    sources = Json(default=list)
    summary = Json(default=dict)

    @classmethod
    def claim(cls, day: date | None) -> "Night | None":
        """A new night, or None if that day's or a later one has been claimed."""
        with transaction():
            if day and cls.select().where(cls.day >= day.isoformat()).exists():
                return None
            claim = cls.insert(day=day and day.isoformat()).on_conflict_ignore().returning(cls)
            return next(iter(list(claim.objects().execute())), None)

    @classmethod
    def unfinished(cls) -> list["Night"]:
        return list(cls.select().where(cls.finished_at.is_null()).order_by(cls.id))

    @classmethod
    def last(cls, *, scheduled: bool = False) -> "Night | None":
        nights = cls.select().where(cls.day.is_null(False)) if scheduled else cls.select()
        night: Night | None = nights.order_by(cls.id.desc()).first()
        return night

    def reloaded(self) -> "Night":
        return Night.get_by_id(self.id)

    def enter(self, phase: str, **values: Any) -> bool:
        """True for the one caller that moves the night into this phase."""
        with transaction():
            unset = (Night.id == self.id) & getattr(Night, phase).is_null()
            return bool(Night.update({phase: now(), **values}).where(unset).execute())

    def discovery_is_over(self) -> bool:
        """Whether the refresh may start. A source that has failed or must wait long does not delay it."""
        waiting = Source.awaited(self.sources, tries=2)
        return not waiting or now() - self.discovering_at > LONGEST_DISCOVERY

    def finish_if_done(self) -> None:
        ours = ~Run.urgent & Run.requested_since(self.started_at)
        if self.refreshing_at and not Run.count(ours & Run.due_at.is_null(False)):
            self.enter("finished_at", summary=tally(self.started_at))
