"""A queue's log can tell the messages that were only stamped from those that were also applied."""

from ..engines import Engine, Postgres


def migrate(database: Engine) -> None:
    big = "BIGINT" if isinstance(database, Postgres) else "INTEGER"
    database.execute_sql(f"ALTER TABLE bundlehub_queue_log ADD COLUMN applied_until {big}")
