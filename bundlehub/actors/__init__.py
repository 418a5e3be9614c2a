"""The actors. `dramatiq bundlehub.actors` runs them all; importing them connects to nothing."""

from typing import Any

from .bundles import night, sources, sweep  # noqa: F401 - importing them declares their actors
from .bundles.discovery import source
from .bundles.pipeline import clone, contents, history, metadata, score
from .bundles.registry import stage
from .bundles.updates import update_bundle
from .wiring import broker

__all__ = [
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
