"""Keeps views out of the way of a migration, so that what users have built on ours never makes one fail."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..engines import Engine, Postgres
from ..stock.views import STATISTICS, views


def create_views(database: Engine) -> None:
    is_postgres = isinstance(database, Postgres)
    for name, query in views(is_postgres).items():
        if is_postgres:
            database.execute_sql(f"CREATE OR REPLACE VIEW {name} AS {query}")
        else:
            database.execute_sql(f"DROP VIEW IF EXISTS {name}")
            database.execute_sql(f"CREATE VIEW {name} AS {query}")
    for name, definition in _statistics(database):
        database.execute_sql(f"CREATE STATISTICS {name} ON {definition}")


def _statistics(database: Engine) -> Iterator[tuple[str, str]]:
    """Statistics on expressions came with PostgreSQL 14. Without them the views are only slower."""
    if isinstance(database, Postgres) and database.connection().info.server_version >= 140000:
        for table, expressions in STATISTICS.items():
            for number, expression in enumerate(expressions):
                yield f"{table}_{number}", f"({expression}) FROM {table}"


@contextmanager
def views_set_aside(database: Engine) -> Iterator[None]:
    """Within the block no view of ours uses a table, so a step may change any. Then they are made anew."""
    with _emptied(database) if isinstance(database, Postgres) else _dropped(database):
        yield
    create_views(database)
    if isinstance(database, Postgres):
        database.execute_sql(f"ANALYZE {', '.join(STATISTICS)}")


@contextmanager
def _emptied(database: Engine) -> Iterator[None]:
    """PostgreSQL would drop users' views and grants with our view, so it becomes a row of typed nulls."""
    for name, _ in _statistics(database):
        database.execute_sql(f"DROP STATISTICS IF EXISTS {name}")
    for name in views(postgres=True):
        columns = database.execute_sql(
            "SELECT concat_ws(' ', 'NULL::' || format_type(atttypid, atttypmod),"
            " 'COLLATE ' || quote_ident(collname), 'AS', quote_ident(attname))"
            " FROM pg_attribute LEFT JOIN pg_collation c ON c.oid = attcollation"
            " WHERE attrelid = to_regclass(%s) AND attnum > 0 ORDER BY attnum",
            (name,),
        ).fetchall()
        if columns:
            database.execute_sql(
                f"CREATE OR REPLACE VIEW {name} AS SELECT {', '.join(c for (c,) in columns)}"
            )
    yield


@contextmanager
def _dropped(database: Engine) -> Iterator[None]:
    """SQLite checks every view and trigger when a table is altered, so we drop them and put them back."""
    found = database.execute_sql(
        "SELECT type, name, sql FROM sqlite_master"
        " WHERE type = 'view' OR (type = 'trigger' AND name NOT GLOB 'bundlehub_*') ORDER BY type"
    ).fetchall()
    for kind, name, _ in found:
        database.execute_sql('DROP {} "{}"'.format(kind, name.replace('"', '""')))
    yield
    for _, _, statement in sorted(found, key=lambda each: each[0] != "view"):
        database.execute_sql(statement)
