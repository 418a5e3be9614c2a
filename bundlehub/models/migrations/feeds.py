"""Adds the time of each queue's last applied update. Its last message is the best that is known of that."""

from ..engines import Engine, Postgres


def migrate(database: Engine) -> None:
    key, big = ('TEXT COLLATE "C"', "BIGINT") if isinstance(database, Postgres) else ("TEXT", "INTEGER")
    for statement in (
        f"CREATE TABLE bundlehub_feed (queue {key} NOT NULL PRIMARY KEY, updated_at {big} NOT NULL,"
        f" silent_after {big})",
        "INSERT INTO bundlehub_feed (queue, updated_at)"
        " SELECT queue, stamp FROM bundlehub_queue_log WHERE stamp > 0",
    ):
        database.execute_sql(statement)
