"""Messages whose routing key has no queue yet."""

from collections.abc import Sequence
from typing import Any

import peewee

from ..clock import to_moment
from .arrivals import QueueLog
from .database import Model, engine, transaction
from .fields import Bytes, Text
from .rows import tuples
from .sql import Key

#: Starts the routing key of a worker's own marker. No queue can be bound by such a name.
MARKER = "(marker) "


class Kept(Model):
    """`queue` is empty until the routing key has one. The row goes once that queue has dealt with it."""

    id = peewee.BigAutoField()
    queue = Key()
    routing_key = Key()
    message_id = Text(null=True)
    stamp = peewee.BigIntegerField()
    body = Bytes()

    class Meta:
        indexes = ((("queue", "stamp", "routing_key"), True),)

    @classmethod
    def keep(cls, messages: Sequence[tuple[str, str | None, int, bytes]], queue: str = "") -> None:
        fields = [cls.queue, cls.routing_key, cls.message_id, cls.stamp, cls.body]
        for chunk in peewee.chunked(messages, 100):
            cls.insert_many([(queue, *each) for each in chunk], fields).on_conflict_ignore().execute()

    @classmethod
    def summary(cls) -> list[dict[str, Any]]:
        """For each routing key that no queue has taken: how many messages are kept, and since when."""
        query = (
            cls.select(cls.routing_key, peewee.fn.count(cls.id), peewee.fn.min(cls.stamp))
            .where(cls.queue == "")
            .group_by(cls.routing_key)
            .order_by(cls.routing_key)
        )
        return [
            {"routing_key": key, "messages": messages, "since": to_moment(since).isoformat()}
            for key, messages, since in tuples(query)
            if not key.startswith(MARKER)
        ]

    @classmethod
    def assign(cls, routing_key: str, queues: Sequence[str]) -> None:
        """Hand a key's messages to these queues, whose consumers must then claim them afresh."""
        with transaction():
            engine().lock("kept")
            last = cls.select(peewee.fn.max(cls.id)).scalar() or 0
            these = (cls.queue == "") & (cls.routing_key == routing_key) & (cls.id <= last)
            copied = [cls.routing_key, cls.message_id, cls.stamp, cls.body]
            for queue in queues:
                copies = cls.select(peewee.Value(queue), *copied).where(these)
                cls.insert_from(copies, [cls.queue, *copied]).on_conflict_ignore().execute()
                QueueLog.claim(queue)
            cls.delete().where(these).execute()

    @classmethod
    def awaited_queues(cls) -> list[str]:
        return [row.queue for row in cls.select(cls.queue).where(cls.queue > "").distinct()]

    @classmethod
    def next_for(cls, queue: str, limit: int) -> list["Kept"]:
        return list(cls.select().where(cls.queue == queue).order_by(cls.stamp).limit(limit))

    @classmethod
    def delivered(cls, messages: Sequence["Kept"]) -> None:
        with transaction():
            cls.delete().where(cls.id.in_([each.id for each in messages])).execute()

    @classmethod
    def drop(cls, routing_key: str) -> int:
        with transaction():
            return int(cls.delete().where((cls.queue == "") & (cls.routing_key == routing_key)).execute())

    @classmethod
    def drop_markers(cls, before: int) -> None:
        markers = (cls.queue == "") & (cls.stamp < before) & cls.routing_key.startswith(MARKER)
        with transaction():
            cls.delete().where(markers).execute()
