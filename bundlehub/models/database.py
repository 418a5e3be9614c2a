"""The connection that all models share."""

import importlib
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import peewee

from ..errors import DatabaseUnavailable
from ..settings import get_settings
from .engines import Engine, open_engine

_opening = threading.RLock()
_engine: Engine | None = None
_inherited: list[Engine | None] = []


def engine() -> Engine:
    """The database, opened and migrated on first use."""
    global _engine
    if _engine is None:
        with _opening:
            if _engine is None:
                opened = open_engine(get_settings())
                # The migrations import every model, and each model imports this module.
                migrations = importlib.import_module(".migrations", __package__)
                with opened.explaining_rights():
                    migrations.migrate(opened)
                _engine = opened
    return _engine


def close_database() -> None:
    """Close this thread's connection, and read the settings again at the next use."""
    global _engine
    if _engine is not None:
        _engine.close()
    _engine = None


@contextmanager
def transaction() -> Iterator[None]:
    """All or nothing. A transaction inside another joins it. Every write goes in one."""
    database = engine()
    try:
        with database.writers, database.transaction():
            yield
    except DatabaseUnavailable:
        database.hang_up()
        raise


def _after_fork() -> None:
    global _engine
    _inherited.append(_engine)  # Closing the parent's connection here would close it there too.
    _engine = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class _OnFirstUse(peewee.DatabaseProxy):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(engine(), name)


class Model(peewee.Model):
    @classmethod
    def before_saving(cls, rows: Sequence[Any]) -> None:
        """`rows.save_all` is about to write these rows' changed fields."""

    class Meta:
        database = _OnFirstUse()
        legacy_table_names = False
        only_save_dirty = True

        @staticmethod
        def table_function(model: type) -> str:
            return "bundlehub" + re.sub("(?=[A-Z])", "_", model.__name__).lower()
