"""The bundle half. Importing this declares all of its actors."""

from ..bundles.discovery.sources import source
from ..bundles.pipeline.decorators import stage
from . import discovery, night, sweep  # noqa: F401 - importing them declares their actors
from .pipeline import clone, contents, history, metadata, score
from .update import update_bundle

__all__ = ["clone", "contents", "history", "metadata", "score", "source", "stage", "update_bundle"]
