"""The outbox. An event is stored in the transaction of its change, and deleted once it is delivered.

Each subscriber has its own rows, and takes them in the order of their ids. Whoever changes a place or a
bundle holds its lock until the commit, so the ids follow the order of the changes to that place or bundle.
"""

import uuid
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import msgspec
import peewee

from ...clock import now
from ..database import Model, engine, transaction
from ..fields import Bytes, Moment, Text
from ..leases import Lease
from ..rows import insert_rows, tuples

EVENTS_PER_ROW = 500

Happening = tuple[str, Mapping[str, Any]]  # An event's name and its data.
Recorder = Callable[[Iterable[Happening]], None]

#: The events that each subscriber in this process takes, by its name.
DECLARED: dict[str, frozenset[str]] = {}

encode = msgspec.json.Encoder(decimal_format="number").encode


class Subscription(Model):
    """The events that a subscriber takes. It is stored so that every process knows to record them."""

    subscriber = Text(primary_key=True)
    events = Text()  # Names, with spaces between them.

    @staticmethod
    def lease_name(subscriber: str) -> str:
        """Only the holder of this lease delivers to the subscriber, which keeps its events in order."""
        return f"subscriber {subscriber}"

    @classmethod
    def enrol(cls, subscriber: str) -> None:
        """Store the event names that a subscriber in this process has declared."""
        row = {"subscriber": subscriber, "events": " ".join(sorted(DECLARED[subscriber]))}
        insert_rows(cls, [row], "(subscriber) DO UPDATE SET events = excluded.events")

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
            cls.delete().where(cls.subscriber == subscriber).execute()
            EventBatch.delete().where(EventBatch.subscriber == subscriber).execute()
            Lease.release(cls.lease_name(subscriber))

    @classmethod
    def summary(cls) -> list[dict[str, Any]]:
        """For each subscriber: whether a worker serves it, how many events wait, and since when."""
        left, oldest = peewee.fn.sum(EventBatch.size - EventBatch.done), peewee.fn.min(EventBatch.recorded_at)
        query = EventBatch.select(EventBatch.subscriber, left, oldest).group_by(EventBatch.subscriber)
        backlog = {name: (int(count), since) for name, count, since in tuples(query)}
        events = cls.current()
        return [
            {
                "subscriber": name,
                "events": sorted(events.get(name, ())),
                "served": Lease.is_held(cls.lease_name(name)),
                "waiting": backlog[name][0] if name in backlog else 0,
                "since": backlog[name][1].isoformat(timespec="seconds") if name in backlog else None,
            }
            for name in sorted({*events, *backlog})
        ]


class EventBatch(Model):
    """One transaction's events for one subscriber. A row per event would cost more than the change."""

    id = peewee.BigAutoField()
    subscriber = Text()
    recorded_at = Moment()
    size = peewee.IntegerField()
    done = peewee.IntegerField()  # How many of them are delivered.
    events = Bytes()  # A JSON array.

    class Meta:
        indexes = ((("subscriber", "id"), False),)

    @classmethod
    def add(cls, subscriber: str, events: Sequence[Any]) -> None:
        row = {"subscriber": subscriber, "recorded_at": now(), "size": len(events), "done": 0}
        insert_rows(cls, [row | {"events": encode(events)}])

    @classmethod
    def oldest(cls, subscriber: str) -> "EventBatch | None":
        batch: EventBatch | None = cls.select().where(cls.subscriber == subscriber).order_by(cls.id).first()
        return batch

    @classmethod
    def wait_for(cls, subscriber: str) -> bool:
        return bool(cls.select(cls.id).where(cls.subscriber == subscriber).exists())

    def advance(self, done: int) -> None:
        """Record that the first `done` events are delivered. SQLite reuses ids, so the time is matched."""
        this = (EventBatch.id == self.id) & (EventBatch.recorded_at == self.recorded_at)
        with transaction():
            if done >= self.size:
                EventBatch.delete().where(this).execute()
            else:
                EventBatch.update(done=done).where(this, EventBatch.done < done).execute()


def recorder(names: Collection[str]) -> Recorder | None:
    """Return a function that records events in the caller's transaction, or None if none is wanted."""
    takers = {name: events for name, events in Subscription.current().items() if not events.isdisjoint(names)}
    if not takers:
        return None
    wanted = frozenset().union(*takers.values())

    def store(happenings: Iterable[Happening]) -> None:
        key, at = uuid.uuid4().hex, now().isoformat()
        events = (
            {"id": f"{key}-{number}", "name": name, "at": at, "data": data}
            for number, (name, data) in enumerate(happenings)
            if name in wanted
        )
        while chunk := list(islice(events, EVENTS_PER_ROW)):
            for subscriber, taken in takers.items():
                if theirs := [event for event in chunk if event["name"] in taken]:
                    EventBatch.add(subscriber, theirs)

    return store


def record(names: Collection[str], make: Callable[[], Iterable[Happening]]) -> None:
    """Record events in the caller's transaction. `make` is only called if somebody takes one of `names`."""
    if store := recorder(names):
        store(make())
