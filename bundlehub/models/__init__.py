"""The peewee models and every query. The database opens, and migrates itself, on first use."""

from . import database
from .engines import Engine


@database.on_opening
def _migrate(opened: Engine) -> None:
    from .migrations import migrate  # Only a process that uses the database need load every model.

    migrate(opened)
