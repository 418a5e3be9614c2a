"""The actors. `dramatiq bundlehub.actors` runs them all; importing them connects to nothing."""

from typing import Any

from . import locations
from .bundles import night, sources, sweep  # noqa: F401 - importing them declares their actors
from .bundles.discovery import source
from .bundles.pipeline import clone, contents, history, metadata, score
from .bundles.registry import stage
from .bundles.updates import update_bundle
from .locations import Origin, publish
from .wiring import broker

__all__ = [
    "Origin",
    "broker",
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
    """The generated actors, such as InventorySanJoseWh1Worker."""
    if (actor := locations.find_actor(name)) is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return actor
