"""The outbox. An event is stored in the transaction of its change, and deleted once it is delivered.

Each subscriber has its own rows, and takes them in the order of their ids. Whoever changes a place or a
bundle holds its lock until the commit, so the ids follow the order of the changes to that place or bundle.

On PostgreSQL a transaction that began earlier may commit later. So each writer shares a lock from the moment
at which it reads the subscriptions, and whoever starts a subscription or a replay takes that lock alone.
"""

import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import islice
from typing import Any

import msgspec
import peewee

from ...clock import now
from ..database import Model, engine, transaction
from ..fields import BigSerial, Bytes, Json, Moment, Text
from ..leases import Lease
from ..rows import insert_rows, tuples, upsert_rows

EVENTS_PER_ROW = 500
_WRITERS = "subscriptions"  # The name of that lock.

Happening = tuple[str, Mapping[str, Any]]  # An event's name and its data.
Recorder = Callable[[Iterable[Happening]], None]

#: The events that each subscriber in this process takes, by its name.
DECLARED: dict[str, frozenset[str]] = {}
#: Those of them that have asked for the rows that exist.
REPLAYING: set[str] = set()

encode = msgspec.json.Encoder(decimal_format="number").encode


class Subscription(Model):
    """The events that a subscriber takes. It is stored so that every process knows to record them."""

    subscriber = Text(primary_key=True)
    events = Text()  # Names, with spaces between them.
    replayed = Text(default="")  # Those of them for which the existing rows have been queued.

    @staticmethod
    def lease_name(subscriber: str) -> str:
        """Only the holder of this lease delivers to the subscriber, which keeps its events in order."""
        return f"subscriber {subscriber}"

    @classmethod
    def enrol(cls, subscriber: str) -> None:
        """Store the event names that a subscriber in this process has declared, and queue its replay.

        Every change that commits after this returns has its events.
        """
        names, wants_replay = DECLARED[subscriber], subscriber in REPLAYING
        events, stored = " ".join(sorted(names)), cls.get_or_none(cls.subscriber == subscriber)
        if stored and stored.events == events and (stored.replayed == events or not wants_replay):
            return
        with transaction():
            engine().lock(_WRITERS)
            earlier = cls.select(cls.replayed).where(cls.subscriber == subscriber).scalar() or ""
            replayed = names.intersection(earlier.split())
            if wants_replay and replayed != names:
                EventBatch.add_replay(subscriber, names - replayed)
                replayed = names
            row = {"subscriber": subscriber, "events": events, "replayed": " ".join(sorted(replayed))}
            upsert_rows(cls, [row])

    @classmethod
    def current(cls) -> dict[str, frozenset[str]]:
        # Every write calls this, and peewee's query builder would take longer than the query.
        rows = engine().execute_sql("SELECT subscriber, events FROM bundlehub_subscription").fetchall()
        stored = {subscriber: frozenset(events.split()) for subscriber, events in rows}
        return stored | {name: events.union(stored.get(name, ())) for name, events in DECLARED.items()}

    @classmethod
    def forget(cls, subscriber: str) -> None:
        """End a subscription, and drop the events that wait for it."""
        with transaction():
            engine().lock(_WRITERS)
            cls.delete().where(cls.subscriber == subscriber).execute()
            EventBatch.delete().where(EventBatch.subscriber == subscriber).execute()
            Lease.release(cls.lease_name(subscriber))

    @classmethod
    def summary(cls) -> list[dict[str, Any]]:
        """For each subscriber: whether a worker serves it, how many events wait, and since when."""
        left, oldest = peewee.fn.sum(EventBatch.size - EventBatch.done), peewee.fn.min(EventBatch.recorded_at)
        query = EventBatch.select(EventBatch.subscriber, left, oldest).group_by(EventBatch.subscriber)
        backlog = {name: (int(count), since) for name, count, since in tuples(query)}
        unread = EventBatch.select(EventBatch.subscriber, EventBatch.to_read).where(
            EventBatch.to_read.is_null(False)
        )
        replaying = {batch.subscriber for batch in unread if "names" in batch.to_read}
        events = cls.current()
        return [
            {
                "subscriber": name,
                "events": sorted(events.get(name, ())),
                "served": Lease.is_held(cls.lease_name(name)),
                "replaying": name in replaying,
                "waiting": backlog[name][0] if name in backlog else 0,
                "since": backlog[name][1].isoformat(timespec="seconds") if name in backlog else None,
            }
            for name in sorted({*events, *backlog})
        ]


class EventBatch(Model):
    """One transaction's events for one subscriber. A row per event would cost more than the change."""

    id = BigSerial()
    subscriber = Text()
    recorded_at = Moment()
    size = peewee.IntegerField()
    done = peewee.IntegerField()  # How many of them are delivered.
    events = Bytes()  # A JSON array.
    #: For a replay or a correction: which rows are to be read for its next events, once these are delivered.
    to_read = Json(null=True)

    class Meta:
        indexes = ((("subscriber", "id"), False),)

    @classmethod
    def add(cls, subscriber: str, events: Sequence[Any], to_read: Any = None) -> None:
        row = {"subscriber": subscriber, "recorded_at": now(), "size": len(events), "done": 0}
        insert_rows(cls, [row | {"events": encode(events), "to_read": to_read}])

    @classmethod
    def add_replay(cls, subscriber: str, names: Iterable[str]) -> None:
        """Queue these events for every row that exists."""
        cls._add_reading(subscriber, {"names": sorted(names), "cursor": None})

    @classmethod
    def add_correction(cls, subscriber: str, event: Any) -> None:
        """Queue the present state of an event's row, in case the event has overwritten a later one."""
        cls._add_reading(subscriber, {"correct": encode(event).decode()})

    @classmethod
    def _add_reading(cls, subscriber: str, to_read: Any) -> None:
        with transaction():
            engine().lock(_WRITERS)  # No change may appear ahead of this batch once its rows are read.
            cls.add(subscriber, [], to_read)

    @classmethod
    def oldest(cls, subscriber: str) -> "EventBatch | None":
        batch: EventBatch | None = cls.select().where(cls.subscriber == subscriber).order_by(cls.id).first()
        return batch

    @classmethod
    def wait_for(cls, subscriber: str) -> bool:
        return bool(cls.select(cls.id).where(cls.subscriber == subscriber).exists())

    def advance(self, done: int) -> None:
        """Record that the first `done` events are delivered."""
        with transaction():
            if done >= self.size and self.to_read is None:
                EventBatch.delete().where(self._as_read()).execute()
            else:
                EventBatch.update(done=done).where(self._as_read(), EventBatch.done < done).execute()

    def refill(self, happenings: Iterable[Happening], to_read: Any) -> None:
        """Replace the delivered events with the next ones, which are stored so that they keep their ids."""
        events, this = list(_as_events(happenings)), self._as_read()
        self.events, self.size, self.done, self.to_read = encode(events), len(events), 0, to_read
        self.recorded_at = max(now(), self.recorded_at + timedelta(microseconds=1))
        values = {name: getattr(self, name) for name in ("events", "size", "done", "to_read", "recorded_at")}
        with transaction():
            if not EventBatch.update(**values).where(this).execute():
                self.size = 0  # Another worker has refilled it.
            elif not events:
                self.advance(0)

    def _as_read(self) -> Any:
        """Matches this row, unless it has been refilled since it was read."""
        return (EventBatch.id == self.id) & (EventBatch.recorded_at == self.recorded_at)


def recorder(names: Collection[str]) -> Recorder | None:
    """Return a function that records events in the caller's transaction, or None if none is wanted."""
    engine().share_lock(_WRITERS)
    takers = {name: events for name, events in Subscription.current().items() if not events.isdisjoint(names)}
    if not takers:
        return None
    wanted = frozenset().union(*takers.values())

    def store(happenings: Iterable[Happening]) -> None:
        events = _as_events(each for each in happenings if each[0] in wanted)
        while chunk := list(islice(events, EVENTS_PER_ROW)):
            for subscriber, taken in takers.items():
                if theirs := [event for event in chunk if event["name"] in taken]:
                    EventBatch.add(subscriber, theirs)

    return store


def record(names: Collection[str], make: Callable[[], Iterable[Happening]]) -> None:
    """Record events in the caller's transaction. `make` is only called if somebody takes one of `names`."""
    if store := recorder(names):
        store(make())


def _as_events(happenings: Iterable[Happening]) -> Iterator[dict[str, Any]]:
    key, at = uuid.uuid4().hex, now().isoformat()
    for number, (name, data) in enumerate(happenings):
        yield {"id": f"{key}-{number}", "name": name, "at": at, "data": data}
