"""`backup` and `restore`."""

from pathlib import Path

import click

from ..brokers import build_broker
from ..errors import SettingsError
from ..models import backups
from ..models.database import engine
from ..models.engines import sqlite_path
from ..settings import get_settings
from .output import note


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup_command(file: Path) -> None:
    """Workers may go on running. For PostgreSQL, use pg_dump."""
    stores = _stores("back it up with pg_dump")
    if backups.awaits_first_worker(stores) and not file.exists():  # An empty one must not replace a backup.
        engine()  # This makes the database.
    backups.back_up(stores, file)
    if backups.BROKER in stores:
        note(f"Wrote the database and the waiting messages to {file}.")
    else:
        note(f"Wrote the database to {file}. The waiting messages are in RabbitMQ, and not in it.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore_command(file: Path) -> None:
    """Stop the workers first. What it replaces is kept in a backup of its own."""
    stores = _stores("restore it with pg_restore")
    kept = backups.restore(stores, file)
    note(f"Restored {file}.")
    for path in kept:
        note(f"What it replaced is kept in {path}.")


def _stores(advice: str) -> dict[str, Path]:
    settings = get_settings()
    if (database := sqlite_path(settings)) is None:
        page = "docs/operations/how-to/back-up-and-restore.md"
        raise SettingsError(f"the database is PostgreSQL; {advice}, as {page} shows")
    return {backups.DATABASE: database, **build_broker(settings).files()}
