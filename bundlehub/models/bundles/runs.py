"""Where each bundle stands in the pipeline. This row is the truth; a message only reminds a worker of it."""

import operator
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from enum import Enum, IntEnum
from functools import reduce
from typing import Any

import peewee

from ...clock import in_seconds, now
from ..database import Model, transaction
from ..fields import Json, Moment, Text
from ..queues.failures import Failure
from ..rows import assign, defaults, insert_rows, load_rows, locked, save_all, tuples
from .bundle import GONE, REMOVED, Bundle

BEGIN = "(begin)"  # The stage of a run whose pipeline no worker has composed yet.
# The longest delay that a command or a night waits for. It exceeds one window of GitHub's search quota.
SHORT_WAIT_SECONDS = 120

Ticket = tuple[int, int]  # A bundle's id and a run's number: all that a message carries.
_LONG = tuple(field.name for field in Bundle._meta.sorted_fields if isinstance(field, Json))


class Superseded(Exception):
    """Other work has changed the bundle since this work read it, so this work may store nothing."""


class Depth(IntEnum):
    """How much a run does."""

    QUICK = 0  # It leaves git alone if GitHub shows no change.
    NORMAL = 1  # It fetches, and runs the stages for which something has changed.
    FORCED = 2  # It runs every stage.


class State(Enum):
    """A run's state. `request` leads from any state to WAITING, and the last methods of `Run` do the rest."""

    WAITING = "for a worker to compose its pipeline"
    RUNNING = "a stage is queued or under way"
    DELAYED = "until its next try"
    DONE = "or never asked for"
    FAILED = "in at least one stage"


def is_worth_waiting_for(model: Any, tries: int) -> Any:
    """The condition for runs or sources that are due soon and have failed fewer than `tries` times."""
    return (model.due_at < in_seconds(SHORT_WAIT_SECONDS)) & (model.tries < tries)


class Run(Model):
    """A bundle's current or last pass through the pipeline.

    Each request increments `number`, which supersedes the run before it, so that its workers can write
    nothing more.
    """

    bundle = peewee.ForeignKeyField(Bundle, primary_key=True, on_delete="CASCADE")
    bundle_id: int
    number = peewee.IntegerField(default=0)
    stage = Text(null=True)  # The stage that is due, or None once the run is over.
    queue = Text(null=True, index=True)
    due_at = Moment(null=True, index=True)  # When its message was sent, is next tried, or had a heartbeat.
    tries = peewee.IntegerField(default=0)  # Failed tries of the stage that is due.
    delayed_by = Text(null=True)
    problem = Text(null=True)  # A permanent error in this run.

    requested_at = Moment(null=True)
    urgent = peewee.BooleanField(default=False)  # Somebody is waiting for it.
    depth = peewee.IntegerField(default=int(Depth.NORMAL))

    # These outlast a run.
    # The name under which the bundle was last requested. It may lead to another repository by now.
    given_name = Text(null=True, column_name="asked")
    # When to ask GitHub for the bundle's facts, or None if we have them.
    describe_at = Moment(null=True, index=True)
    broken_until_push = peewee.BooleanField(default=False, column_name="refused")
    # The fingerprint of the refs that `clone` last fetched, or None if it must fetch again.
    fingerprint = Text(null=True)
    answers = peewee.IntegerField(default=0)  # How many answers from git or the host have been stored.
    marks = Json(default=dict)  # For each stage, the refs and the version with which it last succeeded.
    succeeded_at = Moment(null=True)
    last_error = Text(null=True)
    last_error_at = Moment(null=True)

    @property
    def state(self) -> State:
        if self.stage is None:
            return State.FAILED if self.problem else State.DONE
        return State.DELAYED if self.delayed_by else State.WAITING if self.stage == BEGIN else State.RUNNING

    @property
    def trouble(self) -> str | None:
        """The reason why the run is delayed or has failed."""
        if self.state is State.DELAYED:
            return f"{self.delayed_by} (a worker tries again at {self.due_at:%H:%M:%S} UTC)"
        problem: str | None = self.problem
        return problem

    @property
    def ticket(self) -> Ticket:
        return self.bundle_id, self.number

    @property
    def subject(self) -> str:
        """The subject under which this bundle's failures are recorded."""
        return f"bundle:{self.bundle_id}"

    @property
    def basis(self) -> tuple[str | None, str | None]:
        """What the later stages rest on: the refs, and the verdict on whether this is a bundle."""
        return self.fingerprint, self.bundle.rejection

    def has_mark(self, stage: str, mark: str | None) -> bool:
        return stage in self.marks and bool(self.marks[stage] == mark)

    def complaint_about(self, stage: str) -> str | None:
        problem: str = self.problem or ""
        return problem.removeprefix(f"{stage}: ") if problem.startswith(f"{stage}: ") else None

    # Conditions, for the `which` of the queries below.

    @classmethod
    def among(cls, bundle_ids: Collection[int]) -> Any:
        return cls.bundle.in_(list(bundle_ids))

    @classmethod
    def in_repositories(cls, bundle_ids: Collection[int]) -> Any:
        """The entries of those of these repositories that are monorepos."""
        return cls.bundle.in_(Bundle.select(Bundle.id).where(Bundle.parent.in_(list(bundle_ids))))

    @classmethod
    def is_a_repository(cls) -> Any:
        return cls.bundle.not_in(Bundle.select(Bundle.id).where(Bundle.parent.is_null(False)))

    @classmethod
    def requested_since(cls, moment: datetime) -> Any:
        return cls.requested_at >= moment

    @classmethod
    def not_requested_since(cls, moment: datetime | None) -> Any:
        return cls.requested_at.is_null() | (cls.requested_at < moment) if moment else cls.number >= 0

    @classmethod
    def opened_in_bulk_since(cls, moment: datetime) -> Any:
        """A forced refresh of all bundles also starts the urgent runs again."""
        return cls.requested_since(moment) & (~cls.urgent | (cls.depth == Depth.FORCED))

    @classmethod
    def gathered_between(cls, start: datetime, end: datetime) -> Any:
        """The single requests that were batched as bulk work, because many arrived at once."""
        return ~cls.urgent & (cls.depth != Depth.QUICK) & cls.requested_at.between(start, end)

    @classmethod
    def has_failed(cls) -> Any:
        return cls.problem.is_null(False)

    @classmethod
    def is_hurrying(cls) -> Any:
        """The urgent runs that are under way and not delayed. Bulk work must not supersede them."""
        return cls.stage.is_null(False) & cls.urgent & cls.delayed_by.is_null()

    # Queries.

    @classmethod
    def in_locking_order(cls, which: Any) -> Any:
        """Lock the matching runs. To avoid deadlocks, always lock runs before bundles, and in order of id."""
        return locked(cls.select(cls.bundle).where(which).order_by(cls.bundle))

    @classmethod
    def with_bundles(cls, which: Any, *, lock: bool = False) -> list["Run"]:
        query = cls.select(cls, Bundle).join(Bundle).where(which).order_by(cls.bundle)
        return list(locked(query) if lock else query)

    @classmethod
    def current(cls, tickets: Iterable[Ticket], *, lock: bool = False, brief: bool = False) -> list["Run"]:
        """The runs with these tickets that nothing has superseded. `brief` leaves out the bundles' JSON."""
        numbers = dict(tickets)
        runs = load_rows(cls, numbers, joined=cls.bundle, lock=lock, without=_LONG if brief else ())
        return [run for run in runs if run.number == numbers[run.bundle_id]]

    @classmethod
    def for_manual_work(cls, bundle_id: int) -> "Run | None":
        """The run for a stage that a user sent or called, set up in memory like a fresh manual request.

        That request is not stored, so it supersedes no run and takes the place of no other pipeline.
        """
        run: Run
        for run in load_rows(cls, [bundle_id], joined=cls.bundle):
            run.requested_at = run.describe_at = now()
            run.depth, run.urgent = Depth.NORMAL, True
            return run
        return None

    @classmethod
    def _stream(cls, which: Any, size: int) -> Iterator[list["Run"]]:
        """Yield the matching runs in chunks, with only the columns that their messages need."""
        query = cls.select(cls.bundle, cls.number, cls.stage, cls.urgent).where(which).order_by(cls.bundle)
        after = 0
        while runs := list(query.where(cls.bundle > after).limit(size)):
            yield runs
            after = runs[-1].bundle_id

    @classmethod
    def yet_to_begin(cls, which: Any, size: int) -> Iterator[list["Run"]]:
        return cls._stream(which & (cls.stage == BEGIN), size)

    @classmethod
    def overdue(cls, queue: str, before: datetime, size: int) -> Iterator[list["Run"]]:
        return cls._stream((cls.queue == queue) & (cls.due_at < before), size)

    @classmethod
    def overdue_queues(cls, before: datetime) -> list[str]:
        return [run.queue for run in cls.select(cls.queue).where(cls.due_at < before).distinct()]

    @classmethod
    def all_bundle_ids(cls) -> list[int]:
        return [id for (id,) in tuples(cls.select(cls.bundle).order_by(cls.bundle))]

    @classmethod
    def count(cls, which: Any) -> int:
        return int(cls.select().where(which).count())

    @classmethod
    def count_moving_in(cls, queue: str) -> int:
        return cls.count((cls.queue == queue) & cls.delayed_by.is_null())

    # State transitions.

    @classmethod
    def request(
        cls, which: Any, queue: str, depth: Depth, *, urgent: bool, describe: bool = True, due_in: float = 0
    ) -> None:
        """Open a run for each matching row. Its depth is at least that of the run that it supersedes."""
        wanted = which & cls.bundle.not_in(Bundle.select(Bundle.id).where(Bundle.status == REMOVED))
        if not urgent:
            wanted &= ~cls.is_hurrying()
        deeper = cls.stage.is_null(False) & (cls.depth > int(depth))
        update = cls.update(
            number=cls.number + 1,
            stage=BEGIN,
            queue=queue,
            due_at=in_seconds(due_in),
            tries=0,
            delayed_by=None,
            problem=None,
            requested_at=now(),
            urgent=urgent,
            depth=peewee.Case(None, [(deeper, cls.depth)], int(depth)),
            **({"describe_at": now()} if describe else {}),
        )
        with transaction():
            update.where(cls.bundle.in_(cls.in_locking_order(wanted))).execute()

    @classmethod
    def touch(cls, tickets: Iterable[Ticket]) -> None:
        """Say that these runs are being worked on, so that the sweep leaves them alone."""
        which = reduce(operator.or_, ((cls.bundle == id) & (cls.number == number) for id, number in tickets))
        with transaction():
            cls.update(due_at=now()).where(which, cls.due_at < now()).execute()

    @contextmanager
    def holding(self, *, at_any_stage: bool = False, answer: bool = False) -> Iterator["Run"]:
        """Lock the run and its bundle, yield them as they are now, and store what the block changes.

        `answer` says that the block stores what git or the host said after this object was read. That is
        refused if another answer was stored meanwhile, since nobody knows which of the two is newer.
        """
        with transaction():
            held = Run.current([self.ticket], lock=True)
            if not held or not (at_any_stage or held[0].stage == self.stage):
                raise Superseded
            if answer and not held[0].take_answer(self):
                raise Superseded
            yield held[0]
            held[0].store()
        if answer:
            self.answers += 1

    # The methods below change only this object. `store` writes it to the database.

    def move_to(self, stage: str, queue: str) -> None:
        assign(self, stage=stage, queue=queue, due_at=now(), tries=0, delayed_by=None)

    def take_answer(self, before_asking: "Run") -> bool:
        """Count a reply from git or the host.

        Return False if another was stored since we sent the request.
        """
        if self.answers != before_asking.answers:
            return False
        assign(self, answers=self.answers + 1)
        return True

    def delay(self, reason: str, seconds: float, *, counts: bool) -> None:
        assign(self, due_at=in_seconds(seconds), tries=self.tries + counts, delayed_by=reason)
        self.note_error(reason)

    def note_error(self, reason: str) -> None:
        assign(self, last_error=reason, last_error_at=now())

    def complain(self, problem: str) -> None:
        assign(self, problem=problem)
        self.note_error(problem)

    def withdraw_complaint(self, stage: str) -> None:
        if self.complaint_about(stage) is not None:
            assign(self, problem=None)

    def set_mark(self, stage: str, mark: str | None) -> None:
        assign(self, marks={**self.marks, stage: mark})

    def invalidate(self, stage: str) -> None:
        """Have the next run repeat a stage, even if it once succeeded with these refs."""
        assign(self, marks={name: each for name, each in self.marks.items() if name != stage})

    def forget_refs(self) -> None:
        """No later stage may run until `clone` has fetched again."""
        assign(self, fingerprint=None)

    def mark_gone(self) -> None:
        # It may have been made private, so hide what we have stored from visitors.
        assign(self.bundle, status=GONE, public=False)
        self.forget_refs()

    def close(self, *, succeeded: bool = True) -> None:
        assign(self, stage=None, queue=None, due_at=None, tries=0, delayed_by=None)
        if succeeded:
            assign(self, succeeded_at=now())
        if self.bundle.folder or not self.bundle.on_github:
            assign(self, describe_at=None)

    def store(self) -> None:
        save_all([self, self.bundle])
        if self.bundle.folders:
            self.update_entries()

    # A monorepo's entries change in the same transaction as its own row, so they are never more public.

    def record_folders(self, folders: dict[str, str]) -> None:
        if folders != self.bundle.folders:
            assign(self.bundle, folders=folders)
            self.update_entries()

    def update_entries(self) -> None:
        """Make the entries agree with this repository, which the caller has locked."""
        repository = self.bundle
        entries = Run.with_bundles(Run.in_repositories([repository.id]), lock=True)
        for folder in sorted(repository.folders.keys() - {each.bundle.folder for each in entries}):
            new = Bundle(parent=repository.id, folder=folder)
            new.follow(repository)
            new.save()
            insert_rows(Run, [{"bundle": new.id, **defaults(Run, but=("bundle",))}])
        for entry in entries:
            entry.bundle.follow(repository)
            is_there = repository.status != GONE and entry.bundle.folder in repository.folders
            if not is_there and entry.bundle.status != REMOVED:
                entry.mark_gone()
            elif entry.fingerprint != self.fingerprint:
                entry.forget_refs()
        save_all([*entries, *(each.bundle for each in entries)])

    def record_failure(self, stage: str, queue: str, problem: str, error: BaseException | None) -> None:
        self.complain(problem)
        Failure.record(
            key=f"{self.subject}:{stage}",
            kind="bundle",
            subject=self.subject,
            queue=queue,
            reason=f"{self.bundle}: {problem}",
            body=self.bundle.name.encode(),
            details={"bundle": self.bundle_id},
            error=error,
        )

    def forget_failures(self, stage: str | None = None) -> None:
        """Delete the recorded failure of one stage, or of all stages."""
        which = Failure.subject == self.subject if stage is None else Failure.key == f"{self.subject}:{stage}"
        Failure.delete().where(which).execute()
