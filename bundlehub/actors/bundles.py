"""The bundle half. Importing this declares all of its actors."""

from ..bundles.discovery.sources import source
from ..bundles.pipeline.decorators import stage
from ..bundles.search.model import is_wanted
from ..runtime.app import app
from . import discovery, night, sweep  # noqa: F401 - importing them declares their actors
from .pipeline import clone, contents, history, metadata, score
from .update import update_bundle

if is_wanted(app.settings):
    from . import search  # noqa: F401

__all__ = ["clone", "contents", "history", "metadata", "score", "source", "stage", "update_bundle"]
