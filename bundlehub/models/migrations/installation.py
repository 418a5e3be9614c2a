"""Adds the database's identity and the workers' alerts."""

from ..engines import Engine


def migrate(database: Engine) -> None:
    for statement in (
        "CREATE TABLE bundlehub_installation (id INTEGER NOT NULL PRIMARY KEY, token TEXT NOT NULL)",
        'CREATE TABLE bundlehub_alert ("key" TEXT NOT NULL PRIMARY KEY, text TEXT NOT NULL,'
        " until TIMESTAMPTZ NOT NULL)",
    ):
        database.execute_sql(statement)
