"""Stops SQLite from giving a deleted row's id to a new one. PostgreSQL never did that."""

from ..engines import Engine, Sqlite

_TABLES = ("failure", "kept", "event_batch", "bundle", "night")


def migrate(database: Engine) -> None:
    for name in _TABLES if isinstance(database, Sqlite) else ():
        _rebuild(database, f"bundlehub_{name}")


def _rebuild(database: Engine, table: str) -> None:
    """A key cannot be altered, so the table is made again. It is never renamed, which would break a view."""
    definitions = "SELECT sql FROM sqlite_master WHERE tbl_name = ? AND sql NOT NULL ORDER BY type != 'table'"
    create, *indexes_and_triggers = (sql for (sql,) in database.execute_sql(definitions, (table,)).fetchall())
    for statement in (
        f"CREATE TABLE bundlehub_rebuilding AS SELECT * FROM {table}",
        f"DROP TABLE {table}",
        create.replace("PRIMARY KEY", "PRIMARY KEY AUTOINCREMENT", 1),
        f"INSERT INTO {table} SELECT * FROM bundlehub_rebuilding",
        "DROP TABLE bundlehub_rebuilding",
        *indexes_and_triggers,
    ):
        database.execute_sql(statement)
