"""Imports the user's `modules` before a command does anything else."""

from ..errors import SettingsError
from ..settings import peek_settings
from .output import note


def import_modules() -> None:
    """They may call `configure`, set the broker, or set up a framework that a handler needs."""
    try:
        if not peek_settings().modules:
            return
    except SettingsError:
        return  # The command reports it when it reads the settings, and its --help works without them.

    from ..runtime.app import app

    try:
        app.import_modules()
    except SettingsError as error:
        # The module may be the one that names the database. Going on would then make a new, empty one.
        if not peek_settings().has_database:
            raise
        note(f"warning: {error}")
