"""Makes events from the rows as they are now: all rows for a replay, and one row for a correction.

Either waits in the subscriber's outbox as a batch with no events, which is filled when its turn comes. Every
change that the rows do not show yet is behind it in the outbox, so a copy ends equal to the database.
"""

import importlib
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ...models.queues.events import EventBatch, Happening, Subscription
from ...settings import get_settings
from .event import REPLAYABLE, Event, read_events


class Table(NamedTuple):
    """One kind of row. Each half of the product lists its own as `TABLES`, in its module `replay`."""

    #: The first word of its events' names.
    subject: str
    #: Takes a cursor, or None to start. Returns the events that some rows would make if they were new, and
    #: the cursor of the rows that follow, if any do.
    page: Callable[[str | None], tuple[Iterable[Happening], str | None]]
    #: If the event no longer describes its row, returns events that do. Their `before` equals their `after`.
    correct: Callable[[Event], Iterable[Happening]]


def next_batch(subscriber: str) -> EventBatch | None:
    """The subscriber's oldest batch. One that has no events left to deliver gets its next page first.

    That page may be empty.
    """
    batch = EventBatch.oldest(subscriber)
    if batch and batch.done >= batch.size:
        _fill(batch)
    return batch


def _fill(batch: EventBatch) -> None:
    happenings: Iterable[Happening] = ()
    task, rest, tables = batch.to_read, None, _tables()
    if "correct" in task:
        (event,) = read_events(f"[{task['correct']}]")
        names = Subscription.current().get(batch.subscriber, frozenset())
        if table := tables.get(_subject(event.name)):
            happenings = table.correct(event)
    else:
        names = frozenset(task["names"]) & REPLAYABLE
        if subject := next((each for each in tables if each in map(_subject, names)), None):
            happenings, cursor = tables[subject].page(task["cursor"])
            left = [name for name in sorted(names) if cursor or _subject(name) != subject]
            rest = {"names": left, "cursor": cursor} if left else None
    batch.refill([each for each in happenings if each[0] in names], rest)


def _tables() -> dict[str, Table]:
    modules = (importlib.import_module(f"bundlehub.{half}.replay") for half in sorted(get_settings().halves))
    return {table.subject: table for module in modules for table in module.TABLES}


def _subject(name: str) -> str:
    return name.partition(".")[0]
