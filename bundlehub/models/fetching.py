"""Reads that outlast a restart of the database."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from ..errors import DatabaseUnavailable
from .database import engine

T = TypeVar("T")


def reconnecting(read: Callable[[], T]) -> T:
    """Call `read`, and once more if it finds that the server has ended this thread's idle connection."""
    database = engine()
    idle = not (database.is_closed() or database.in_transaction())
    try:
        return read()
    except DatabaseUnavailable:
        if not idle:
            raise
    return read()


def fetch(query: Any) -> list[Any]:
    """The query's rows as the driver gives them, without peewee's conversions."""

    def read() -> list[Any]:
        with engine().outages():
            return list(engine().execute(query).fetchall())

    return reconnecting(read)


def drop_dead_connection() -> None:
    """Test this thread's connection, so that one which a database restart has ended is replaced."""
    database = engine()
    if not database.is_closed():
        with suppress(DatabaseUnavailable):
            database.execute_sql("SELECT 1")


def ping() -> None:
    """Raise DatabaseUnavailable unless the database answers."""
    reconnecting(lambda: engine().execute_sql("SELECT version FROM bundlehub_schema").fetchall())
