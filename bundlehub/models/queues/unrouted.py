"""The table of kept messages: those whose routing key has no queue yet."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import peewee

from ...clock import to_moment
from ..database import Model, engine, transaction
from ..fields import BigSerial, Bytes, Json, Text
from ..rows import tuples
from ..sql import Key
from .arrivals import QueueLog

#: A worker sends itself a marker to learn when the unrouted queue is drained. Its routing key starts with
#: this, which no binding can.
MARKER = "(marker) "
_PAGE = 100
_LARGEST = 2**63 - 1  # AMQP's timestamp has one bit more than a column.


class Kept(Model):
    """A kept message.

    `queue` is empty until its key has a queue, and the row is deleted once it is processed.
    """

    id = BigSerial()
    queue = Key()
    routing_key = Key()
    message_id = Text(null=True)
    stamp = peewee.BigIntegerField()
    body = Bytes()
    headers = Json(null=True)
    timestamp = peewee.BigIntegerField(null=True)

    class Meta:
        indexes = ((("queue", "stamp", "routing_key"), True),)

    @classmethod
    def keep(cls, stamped: Iterable[tuple[Any, int]], queue: str = "") -> None:
        """Keep deliveries, each with its arrival stamp."""
        fields = [cls.queue, *cls._copied()]
        messages = [
            (d.routing_key, d.message_id, stamp, d.body, d.headers, min(d.timestamp or 0, _LARGEST))
            for d, stamp in stamped
        ]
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
    def show(cls, routing_key: str, offset: int = 0, limit: int | None = None) -> Iterator[dict[str, Any]]:
        """A key's messages, oldest first."""
        query = cls.select().where((cls.queue == "") & (cls.routing_key == routing_key)).order_by(cls.stamp)
        page = query.offset(offset or None)
        while rows := list(page.limit(_PAGE if limit is None else min(limit, _PAGE))):
            for row in rows:
                at, body = to_moment(row.stamp).isoformat(), bytes(row.body).decode(errors="backslashreplace")
                yield {
                    "id": row.id,
                    "routing_key": routing_key,
                    "message_id": row.message_id,
                    "at": at,
                    "body": body,
                }
            page, limit = query.where(cls.stamp > rows[-1].stamp), limit and limit - len(rows)

    @classmethod
    def rekey(cls, routing_key: str, new_key: str) -> int:
        with transaction():
            engine().lock("kept")
            these = (cls.queue == "") & (cls.routing_key == routing_key)
            return int(cls.update(routing_key=new_key).where(these).execute())

    @classmethod
    def assign(cls, routing_key: str, queues: Sequence[str]) -> None:
        """Assign a key's messages to these queues.

        Their consumers must then claim them again, and so find these.
        """
        with transaction():
            engine().lock("kept")
            last = cls.select(peewee.fn.max(cls.id)).scalar() or 0
            these = (cls.queue == "") & (cls.routing_key == routing_key) & (cls.id <= last)
            copied = cls._copied()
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

    @classmethod
    def _copied(cls) -> list[Any]:
        return [cls.routing_key, cls.message_id, cls.stamp, cls.body, cls.headers, cls.timestamp]


class Redirect(Model):
    """Maps a renamed location's routing key to its new one, for as long as no queue has the old key."""

    routing_key = Key(primary_key=True)
    new_key = Key()

    @classmethod
    def add(cls, routing_key: str, new_key: str) -> None:
        with transaction():
            cls.delete().where(cls.routing_key.in_([routing_key, new_key])).execute()
            cls.update(new_key=new_key).where(cls.new_key == routing_key).execute()
            cls.insert(routing_key=routing_key, new_key=new_key).execute()

    @classmethod
    def remove(cls, key: str) -> None:
        with transaction():
            cls.delete().where((cls.routing_key == key) | (cls.new_key == key)).execute()

    @classmethod
    def all(cls) -> dict[str, str]:
        return dict(tuples(cls.select(cls.routing_key, cls.new_key)))
