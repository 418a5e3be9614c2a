"""Notices the locations from which no update has been applied for longer than `expect_every`."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from ...clock import NEVER, SECOND, stamp_now, to_moment
from ...errors import DatabaseUnavailable
from ...models.database import transaction
from ...models.queues.events import recorder
from ...models.sql import place_json
from ...models.stock.feeds import Feed
from ..layout import Queue

SILENT, RESUMED = "location.silent", "location.resumed"
HANDLED_SECONDS = 0.5

_handled_at: dict[str, float] = {}


def is_silent(queue: Queue, last_updates: Mapping[str, int]) -> bool:
    """A queue that has never had an update is silent from the start."""
    seconds = queue.builder.expect_every
    return bool(seconds and stamp_now() - last_updates.get(queue.queue, NEVER) > seconds * SECOND)


def announce_silence(queues: Collection[Queue]) -> None:
    """Record an event for each queue that has gone silent or has resumed since the last call."""
    with transaction():
        record = recorder((SILENT, RESUMED))
        announced, last = Feed.announced(), Feed.last_updates()
        resumed = [
            queue
            for queue in queues
            if queue.queue in announced and last.get(queue.queue, NEVER) != announced[queue.queue]
        ]
        still_silent = announced.keys() - {queue.queue for queue in resumed}
        silent = [queue for queue in queues if queue.queue not in still_silent and is_silent(queue, last)]
        Feed.announce(
            {each.queue: last.get(each.queue, NEVER) for each in silent}, [q.queue for q in resumed]
        )
        if record:
            record((RESUMED, _data(queue, last)) for queue in resumed)
            record((SILENT, _data(queue, last)) for queue in silent)


def note_handled(queue: Queue) -> None:
    """A handler has returned. That has no transaction of ours, so in a flood we write only now and then."""
    if time.monotonic() >= _handled_at.get(queue.queue, -HANDLED_SECONDS) + HANDLED_SECONDS:
        with suppress(DatabaseUnavailable):  # The handler must not be run again for this.
            with transaction():
                Feed.note_update(queue.queue)
            _handled_at[queue.queue] = time.monotonic()


def _data(queue: Queue, last_updates: Mapping[str, int]) -> dict[str, Any]:
    last = last_updates.get(queue.queue)
    return {
        "type": queue.type,
        **place_json(queue.place),
        "queue": queue.queue,
        "last_update": last and to_moment(last).isoformat(),
    }
