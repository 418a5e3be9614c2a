"""The actors. `dramatiq bundlehub.actors` runs them all; importing them connects to nothing.

Each location's actor is generated from the settings, and can be imported by its name, such as
InventorySanJoseWh1Worker. A type checker cannot know those names, so a typed program writes
`broker.get_actor("InventorySanJoseWh1Worker")`.
"""

import importlib
import inspect
import traceback
from contextlib import suppress
from typing import TYPE_CHECKING

import dramatiq

from ..errors import SettingsError
from ..halves import require_bundles
from ..runtime.app import app
from ..stock.queues.handlers import Origin

if TYPE_CHECKING:
    from .bundles import clone, contents, history, metadata, score, source, stage, update_bundle

__all__ = [
    "Origin",
    "app",
    "broker",
    "clone",
    "contents",
    "history",
    "metadata",
    "score",
    "source",
    "stage",
    "update_bundle",
]

#: The broker that the actors are on.
broker: dramatiq.Broker

_OF_BUNDLES = ("clone", "contents", "history", "metadata", "score", "source", "stage", "update_bundle")


def _declare_actors() -> None:
    for module in ("events", "locations", *(["bundles"] if app.settings.bundles else [])):
        importlib.import_module(f"{__name__}.{module}")


def _is_imported_by_the_dramatiq_command() -> bool:
    """Whether Dramatiq's command line names this package, as opposed to an application importing it."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        module = frame.f_globals.get("__name__")
        if module == "dramatiq.cli":
            return True
        if frame.f_code.co_name == "<module>" and module != __name__:
            return False
    return False


if not TYPE_CHECKING:  # Or a type checker would accept any misspelt name.

    def __getattr__(name: str) -> object:
        """One of `modules` may ask for a name before the last line of this file has declared the actors."""
        if name == "broker":
            return app.broker
        if name in _OF_BUNDLES:
            require_bundles(f"`{name}`")
            _declare_actors()
            return getattr(importlib.import_module(f"{__name__}.bundles"), name)
        if name.endswith("Worker"):
            _declare_actors()
            if actor := importlib.import_module(f"{__name__}.locations").find_actor(name):
                return actor
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


# One of `modules` may call configure() or set the broker, which has to happen before an actor is declared.
# An application that imports us has set itself up, or is in the middle of that and must not be started again.
if _is_imported_by_the_dramatiq_command():
    with suppress(SettingsError):  # The worker reports it when it boots.
        app.import_modules()
_declare_actors()
