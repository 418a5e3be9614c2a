"""The actors. `dramatiq bundlehub.actors` runs them all; importing them connects to nothing."""

from typing import Any

from ..bundles.discovery.sources import source
from ..bundles.pipeline.stages import stage
from ..runtime.app import app
from ..stock.queues.handlers import Origin
from ..stock.queues.publishing import publish
from . import discovery, events, locations, night, sweep  # noqa: F401 - importing them declares their actors
from .pipeline import clone, contents, history, metadata, score
from .update import update_bundle

__all__ = [
    "Origin",
    "clone",
    "contents",
    "history",
    "metadata",
    "publish",
    "score",
    "source",
    "stage",
    "update_bundle",
]


def __getattr__(name: str) -> Any:
    """The `broker` that the actors are on, and the generated ones, such as InventorySanJoseWh1Worker."""
    if (found := app.broker if name == "broker" else locations.find_actor(name)) is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return found
