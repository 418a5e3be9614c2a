"""When each location queue last brought an update that was applied."""

from collections.abc import Mapping

import peewee

from ...clock import NEVER, stamp_now
from ..database import Model, engine
from ..rows import tuples
from ..sql import Key, rows, run


class Feed(Model):
    queue = Key(primary_key=True)
    updated_at = peewee.BigIntegerField()  # NEVER if it has had no update.
    #: While the feed is known to be silent: what `updated_at` was when we announced that.
    silent_after = peewee.BigIntegerField(null=True)

    @classmethod
    def note_update(cls, queue: str) -> None:
        """Call it in the transaction that applies the update."""
        run(
            "INSERT INTO bundlehub_feed (queue, updated_at) VALUES (?, ?)"
            " ON CONFLICT (queue) DO UPDATE SET updated_at = excluded.updated_at",
            queue,
            stamp_now(),
        )

    @classmethod
    def last_updates(cls) -> dict[str, int]:
        """The stamp of each queue's last update. A queue that has had none is absent."""
        return dict(tuples(cls.select(cls.queue, cls.updated_at).where(cls.updated_at != NEVER)))

    @classmethod
    def announced(cls) -> dict[str, int]:
        """The feeds that were announced as silent, each with its `silent_after`.

        Other callers wait until this transaction ends, so that nothing is announced twice.
        """
        engine().lock("feeds")
        return dict(tuples(cls.select(cls.queue, cls.silent_after).where(cls.silent_after.is_null(False))))

    @classmethod
    def announce(cls, silent: Mapping[str, int], resumed: list[str]) -> None:
        if resumed:
            run(
                "UPDATE bundlehub_feed SET silent_after = NULL"
                f" WHERE queue IN (SELECT queue FROM {rows('queue')} given)",
                [(queue,) for queue in resumed],
            )
        if silent:
            run(
                "INSERT INTO bundlehub_feed (queue, updated_at, silent_after)"
                f" SELECT queue, stamp, stamp FROM {rows('queue', 'stamp#')} given WHERE true"
                " ON CONFLICT (queue) DO UPDATE SET silent_after = excluded.silent_after",
                list(silent.items()),
            )
