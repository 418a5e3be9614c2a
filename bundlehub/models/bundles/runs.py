"""Where each bundle stands in the pipeline. This row is the truth; a message only reminds a worker of it."""

import operator
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import reduce
from typing import Any

import peewee

from ...clock import in_seconds, now
from ..database import Model, transaction
from ..failures import Failure
from ..fields import Json, Moment, Text
from ..rows import assign, load_rows, locked, save_all
from .bundle import GONE, LISTED, REJECTED, REMOVED, Bundle

BEGIN = "(begin)"  # The stage of a run whose pipeline no worker has composed yet.

Ticket = tuple[int, int]  # A bundle's id and a run's number: all that a message carries.
_LONG = tuple(field.name for field in Bundle._meta.sorted_fields if isinstance(field, Json))


class Overtaken(Exception):
    """A newer run, or another copy of this message, has taken over."""


class Run(Model):
    """A request raises `number`, and so overtakes the run before it, which may then write nothing more."""

    bundle = peewee.ForeignKeyField(Bundle, primary_key=True, on_delete="CASCADE")
    bundle_id: int
    number = peewee.IntegerField(default=0)
    stage = Text(null=True)  # What is due. None once the run is over.
    queue = Text(null=True, index=True)
    due_at = Moment(null=True, index=True)  # When its message was sent, is next tried, or was last in hand.
    tries = peewee.IntegerField(default=0)  # Failed tries of the stage that is due.
    delayed_by = Text(null=True)

    requested_at = Moment(null=True)
    urgent = peewee.BooleanField(default=False)
    force = peewee.BooleanField(default=False)
    lazy = peewee.BooleanField(default=False)  # Skip git if GitHub shows no change.
    asked = Text(null=True)  # The name that was given, which may by now lead to another repository.
    describe_at = Moment(null=True, index=True)  # GitHub's facts are owed, from this time on.

    problem = Text(null=True)  # What went wrong in this run, for good.
    refused = peewee.BooleanField(default=False)  # It ended in a fault that will last until a push.
    succeeded_at = Moment(null=True)
    last_error = Text(null=True)
    last_error_at = Moment(null=True)
    marks = Json(default=dict)  # For each stage, the fingerprint of the refs with which it last succeeded.

    @property
    def ticket(self) -> Ticket:
        return self.bundle_id, self.number

    @property
    def subject(self) -> str:
        """What its failures are filed under."""
        return f"bundle:{self.bundle_id}"

    @classmethod
    def request(
        cls,
        which: Any,
        *,
        queue: str,
        urgent: bool,
        force: bool = False,
        lazy: bool = False,
        describe: bool = True,
        due_in: float = 0,
    ) -> None:
        """Open a run for the rows that match `which`. What an unfinished run asked for carries over."""
        is_open = cls.stage.is_null(False)
        wanted = which & cls.bundle.not_in(Bundle.select(Bundle.id).where(Bundle.status == REMOVED))
        if not urgent:
            wanted &= ~cls.is_hurrying()
        update = cls.update(
            number=cls.number + 1,
            stage=BEGIN,
            queue=queue,
            due_at=in_seconds(due_in),
            tries=0,
            delayed_by=None,
            requested_at=now(),
            urgent=urgent,
            force=force or (is_open & cls.force),
            lazy=lazy and (~is_open | cls.lazy),
            problem=None,
            **({"describe_at": now()} if describe else {}),
        )
        with transaction():
            update.where(cls.bundle.in_(cls.in_locking_order(wanted))).execute()

    @classmethod
    def is_hurrying(cls) -> Any:
        """Urgent and well on its way, so bulk work must not take it over."""
        return cls.stage.is_null(False) & cls.urgent & cls.delayed_by.is_null()

    @classmethod
    def in_locking_order(cls, which: Any) -> Any:
        """Everybody locks runs before bundles, and by rising id, so that nobody deadlocks."""
        return locked(cls.select(cls.bundle).where(which).order_by(cls.bundle))

    @classmethod
    def with_bundles(cls, which: Any, *, lock: bool = False) -> list["Run"]:
        query = cls.select(cls, Bundle).join(Bundle).where(which).order_by(cls.bundle)
        return list(locked(query) if lock else query)

    @classmethod
    def current(cls, tickets: Iterable[Ticket], *, lock: bool = False, brief: bool = False) -> list["Run"]:
        """The runs with these tickets that nothing has overtaken. `brief` leaves out the bundles' JSON."""
        numbers, runs = dict(tickets), []
        for run, bundle in load_rows((cls, Bundle), numbers, lock=lock, without=_LONG if brief else ()):
            if run.number == numbers[bundle.id]:
                run.__rel__["bundle"] = bundle
                runs.append(run)
        return runs

    @classmethod
    def stream(cls, which: Any, size: int) -> Iterator[list["Run"]]:
        """Just enough of each matching run to send its message, a few at a time."""
        after = 0
        columns = (cls.bundle, cls.number, cls.stage, cls.urgent)
        while runs := list(
            cls.select(*columns).where(which, cls.bundle > after).order_by(cls.bundle).limit(size)
        ):
            yield runs
            after = runs[-1].bundle_id

    @classmethod
    def count(cls, which: Any) -> int:
        return int(cls.select().where(which).count())

    @classmethod
    def troubled(cls, which: Any) -> list["Run"]:
        """Those of these runs that failed or are held up, with no more of their bundles than the name."""
        query = cls.select(cls, Bundle.id, Bundle.name).join(Bundle).order_by(cls.bundle)
        return list(query.where(which, cls.problem.is_null(False) | cls.delayed_by.is_null(False)))

    @classmethod
    def stalest(cls, limit: int) -> list["Run"]:
        """Those of the listed bundles that have gone longest without a successful refresh."""
        query = cls.select(cls, Bundle.id, Bundle.name, Bundle.added_at).join(Bundle)
        query = query.where(Bundle.status.in_(LISTED))
        return list(
            query.order_by(peewee.fn.coalesce(cls.succeeded_at, Bundle.added_at), cls.bundle).limit(limit)
        )

    @classmethod
    def touch(cls, tickets: Iterable[Ticket]) -> None:
        """Say that these runs are in hand, so that the sweep leaves them alone."""
        which = reduce(operator.or_, ((cls.bundle == id) & (cls.number == number) for id, number in tickets))
        with transaction():
            cls.update(due_at=now()).where(which, cls.due_at < now()).execute()

    @classmethod
    def overdue_queues(cls, before: datetime) -> list[str]:
        return [run.queue for run in cls.select(cls.queue).where(cls.due_at < before).distinct()]

    @classmethod
    def stalest_undescribed(cls, *, idle: bool) -> "Run | None":
        """Among the bundles with no open run, or else among those whose run has yet to begin."""
        state = cls.stage.is_null() if idle else cls.stage == BEGIN
        query = cls.select(cls, Bundle).join(Bundle)
        query = query.where(cls.describe_at <= now(), state, Bundle.on_github)
        query = query.where(Bundle.status.not_in((GONE, REJECTED, REMOVED)))
        run: Run | None = query.order_by(Bundle.described_at.asc(nulls="first"), Bundle.id).first()
        return run

    @contextmanager
    def holding(self, *, at_any_stage: bool = False) -> Iterator["Run"]:
        """Lock the run and its bundle, yield them as they are now, and store what the block changes."""
        with transaction():
            held = Run.current([self.ticket], lock=True)
            if not held or not (at_any_stage or held[0].stage == self.stage):
                raise Overtaken
            yield held[0]
            held[0].store()

    def needs(self, stage: str, fingerprint: str | None) -> bool:
        return bool(self.force or stage not in self.marks or self.marks[stage] != fingerprint)

    # The methods below change this object, and `store` writes it.

    def move_to(self, stage: str, queue: str) -> None:
        assign(self, stage=stage, queue=queue, due_at=now(), tries=0, delayed_by=None)

    def delay(self, reason: str, seconds: float, *, counts: bool) -> None:
        assign(self, due_at=in_seconds(seconds), tries=self.tries + counts, delayed_by=reason)
        self._note(reason)

    def complain(self, problem: str) -> None:
        assign(self, problem=problem)
        self._note(problem)

    def owe(self, stage: str) -> None:
        """Have the next run repeat a user's stage that failed, even if it once succeeded with these refs."""
        assign(self, marks={name: mark for name, mark in self.marks.items() if name != stage})

    def close(self, *, succeeded: bool = True) -> None:
        assign(self, stage=None, queue=None, due_at=None, tries=0, delayed_by=None)
        if succeeded:
            assign(self, succeeded_at=now())
        if not self.bundle.on_github:
            assign(self, describe_at=None)

    def store(self) -> None:
        save_all([self, self.bundle])

    def forget_failures(self, stage: str | None = None) -> None:
        """Drop what later work has overtaken: the failure of one stage, or of all."""
        which = Failure.subject == self.subject if stage is None else Failure.key == f"{self.subject}:{stage}"
        Failure.delete().where(which).execute()

    def _note(self, error: str) -> None:
        assign(self, last_error=error, last_error_at=now())
