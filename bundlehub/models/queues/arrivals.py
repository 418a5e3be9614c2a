"""Each queue's arrival stamps, the records by which repeated messages are recognised, and its bindings."""

from collections.abc import Iterable, Mapping
from datetime import datetime

import peewee

from ...clock import stamp_now, to_moment
from ..database import Model, transaction
from ..engines import lock_id
from ..fields import Bytes, Text
from ..rows import tuples
from ..sql import Key, on_postgres, rows, run

DIGEST_BYTES = 12

# One round trip takes the stamps, records the arrivals and takes the lock. It also turns off sequential
# scans, because a prepared statement would keep a scan that was planned while the table was small. An
# unavoidable scan then looks so costly that PostgreSQL would spend 40 ms on JIT compilation, so that is
# turned off too.
_ADVANCE_ON_POSTGRES = """
WITH log AS (
    UPDATE bundlehub_queue_log SET stamp = CASE WHEN given.n = 0 THEN stamp ELSE
        greatest(stamp, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint) + given.n END
    FROM (SELECT ?::bigint AS n) given WHERE queue = ? AND epoch = ? RETURNING queue, stamp, given.n
), arrival AS (
    INSERT INTO bundlehub_arrival (queue, stamp, digests, prefetch)
    SELECT queue, stamp, ?, ? FROM log WHERE n > 0
)
SELECT stamp, pg_advisory_xact_lock(?),
    set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true) FROM log
"""


class QueueLog(Model):
    """`stamp` is the last arrival stamp given out.

    Only the consumer that knows the current `epoch` may write.
    """

    queue = Key(primary_key=True)
    epoch = peewee.BigIntegerField()
    stamp = peewee.BigIntegerField()
    #: Messages with a later stamp have not been applied yet. It is null if all have been, which is the rule.
    #: Only a queue with an adapter stamps its messages in one transaction and applies them in the next.
    applied_until = peewee.BigIntegerField(null=True)

    @classmethod
    def claim(cls, queue: str) -> int:
        """Shut out whoever consumed the queue before, and return the new epoch."""
        row = cls.insert(queue=queue, epoch=1, stamp=0)
        row = row.on_conflict(conflict_target=[cls.queue], update={cls.epoch: cls.epoch + 1})
        with transaction():
            return int(list(row.returning(cls.epoch).tuples().execute())[0][0])

    @classmethod
    def advance(cls, queue: str, epoch: int, digests: bytes, prefetch: int, lock: str) -> range | None:
        """Stamp and record new arrivals, and take the lock.

        Return None if another consumer has claimed the queue.
        """
        n = len(digests) // DIGEST_BYTES
        if on_postgres():
            found = run(_ADVANCE_ON_POSTGRES, n, queue, epoch, digests, prefetch, lock_id(lock))
        else:
            found = run(
                "UPDATE bundlehub_queue_log SET stamp = max(stamp, ?) + ? WHERE queue = ? AND epoch = ?"
                " RETURNING stamp",
                *(stamp_now() if n else 0, n, queue, epoch),
            )
            if found and n:
                insert = "INSERT INTO bundlehub_arrival (queue, stamp, digests, prefetch) VALUES (?, ?, ?, ?)"
                run(insert, queue, found[0][0], digests, prefetch)
        return range(found[0][0] - n + 1, found[0][0] + 1) if found else None

    @classmethod
    def read_applied_until(cls, queue: str) -> int | None:
        stamp: int | None = cls.select(cls.applied_until).where(cls.queue == queue).scalar()
        return stamp

    @classmethod
    def write_applied_until(cls, queue: str, stamp: int | None) -> None:
        cls.update(applied_until=stamp).where(cls.queue == queue).execute()

    @classmethod
    def stamp_one(cls, queue: str) -> int:
        """Return a stamp for a message that is applied without its queue. Call it in a transaction."""
        clock = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint"
        now = run(clock)[0][0] if on_postgres() else stamp_now()
        later = peewee.Case(None, [(cls.stamp < now, now)], cls.stamp + 1)
        row = cls.insert(queue=queue, epoch=0, stamp=now)
        row = row.on_conflict(conflict_target=[cls.queue], update={cls.stamp: later})
        return int(list(row.returning(cls.stamp).tuples().execute())[0][0])

    @classmethod
    def last_messages(cls) -> dict[str, datetime]:
        """When each queue last took a message. A queue that never did is absent."""
        found = tuples(cls.select(cls.queue, cls.stamp).where(cls.stamp > 0))
        return {queue: to_moment(stamp) for queue, stamp in found}


class Arrival(Model):
    """The digests of one batch. Its last message has `stamp`, and each earlier one a microsecond less."""

    queue = Key()
    stamp = peewee.BigIntegerField()
    digests = Bytes()
    prefetch = peewee.IntegerField()

    class Meta:
        primary_key = peewee.CompositeKey("queue", "stamp")

    @classmethod
    def recent(cls, queue: str) -> tuple[list[bytes], list[int], int]:
        """Return the digests and the stamps in order, and how many at the end may be unacknowledged."""
        digests: list[bytes] = []
        stamps: list[int] = []
        prefetch = 0
        for batch in cls.select().where(cls.queue == queue).order_by(cls.stamp):
            starts = range(0, len(batch.digests), DIGEST_BYTES)
            digests += [bytes(batch.digests[start : start + DIGEST_BYTES]) for start in starts]
            stamps += range(batch.stamp - len(starts) + 1, batch.stamp + 1)
            prefetch = batch.prefetch
        return digests, stamps, prefetch

    @classmethod
    def forget(cls, queue: str, until: int) -> None:
        with transaction():
            cls.delete().where((cls.queue == queue) & (cls.stamp <= until)).execute()


class Receipt(Model):
    """The first arrival of a message that has a message_id and no `at`, by which a repeat is recognised."""

    key = Key(primary_key=True)
    stamp = peewee.BigIntegerField(index=True)
    reading = Text(default="")  # See `Message.reading`. It is empty if that is unknown.
    applied_at = peewee.BigIntegerField(null=True)  # The stamp that its updates got, if not `stamp`.

    @classmethod
    def firsts(cls, given: Mapping[str, tuple[int, str]]) -> dict[str, tuple[int, str]]:
        """Store each new key's stamp and reading, and return those that all the keys have."""
        found = run(
            "INSERT INTO bundlehub_receipt (key, stamp, reading)"
            f" SELECT * FROM {rows('digest', 'stamp#', 'reading')} given"
            " WHERE true ON CONFLICT (key) DO UPDATE SET stamp = bundlehub_receipt.stamp"
            " RETURNING key, stamp, reading",
            [(key, *first) for key, first in given.items()],
        )
        return {key: (stamp, reading) for key, stamp, reading in found}

    @classmethod
    def note_applied(cls, stamps: Mapping[str, int]) -> None:
        run(
            "UPDATE bundlehub_receipt SET applied_at = given.stamp"
            f" FROM {rows('digest', 'stamp#')} given WHERE key = given.digest",
            list(stamps.items()),
        )

    @classmethod
    def forget(cls, before: int, limit: int) -> int:
        old = cls.select(cls.key).where(cls.stamp < before).limit(limit)
        with transaction():
            return int(cls.delete().where(cls.key.in_(old)).execute())


class Binding(Model):
    """A binding that we made.

    AMQP cannot list bindings, so we need this to find those that left the settings.
    """

    queue = Key()
    pattern = Key()

    class Meta:
        primary_key = peewee.CompositeKey("queue", "pattern")

    @classmethod
    def remember(cls, bindings: Iterable[tuple[str, str]]) -> None:
        with transaction():
            run(
                "INSERT INTO bundlehub_binding (queue, pattern)"
                f" SELECT * FROM {rows('queue', 'pattern')} given WHERE true ON CONFLICT DO NOTHING",
                sorted(bindings),
            )

    @classmethod
    def recorded(cls) -> set[tuple[str, str]]:
        return {(row.queue, row.pattern) for row in cls.select()}

    @classmethod
    def forget(cls, queue: str, pattern: str) -> None:
        with transaction():
            cls.delete().where((cls.queue == queue) & (cls.pattern == pattern)).execute()

    @classmethod
    def queues(cls) -> set[str]:
        return {queue for (queue,) in tuples(cls.select(cls.queue).distinct())}

    @classmethod
    def forget_queue(cls, queue: str) -> None:
        with transaction():
            cls.delete().where(cls.queue == queue).execute()
