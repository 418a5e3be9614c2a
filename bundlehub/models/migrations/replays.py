"""A subscription remembers what it has replayed, and a batch of events may have rows still to read."""

from ..engines import Engine


def migrate(database: Engine) -> None:
    database.execute_sql("ALTER TABLE bundlehub_subscription ADD COLUMN replayed TEXT NOT NULL DEFAULT ''")
    database.execute_sql("ALTER TABLE bundlehub_event_batch ADD COLUMN to_read TEXT")
