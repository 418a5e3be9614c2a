"""Adds the subscriptions, the events that wait for them, and the users' rules."""

from ..engines import Engine, Postgres


def migrate(database: Engine) -> None:
    serial, blob = ("BIGSERIAL", "BYTEA") if isinstance(database, Postgres) else ("INTEGER", "BLOB")
    for statement in (
        "CREATE TABLE bundlehub_known_rule (name TEXT NOT NULL PRIMARY KEY, module TEXT NOT NULL)",
        "CREATE TABLE bundlehub_subscription"
        " (subscriber TEXT NOT NULL PRIMARY KEY, events TEXT NOT NULL, holder TEXT, held_until TIMESTAMPTZ)",
        f"CREATE TABLE bundlehub_event_batch (id {serial} NOT NULL PRIMARY KEY, subscriber TEXT NOT NULL,"
        " recorded_at TIMESTAMPTZ NOT NULL, size INTEGER NOT NULL, done INTEGER NOT NULL,"
        f" events {blob} NOT NULL)",
        "CREATE INDEX event_batch_subscriber_id ON bundlehub_event_batch (subscriber, id)",
    ):
        database.execute_sql(statement)
