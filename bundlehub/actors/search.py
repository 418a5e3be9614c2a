"""Keeps each bundle's vector up to date. These actors exist only with the `semantic` extra."""

import time
import zlib
from contextlib import suppress

from ..bundles.pipeline.decorators import optional
from ..bundles.pipeline.job import Job
from ..bundles.pipeline.run_queues import DISCOVERY
from ..bundles.search.embedding import embedding_of
from ..bundles.search.model import get_model
from ..models.bundles.bundle import LISTED, Bundle
from ..models.bundles.embeddings import Embedding
from ..models.bundles.runs import Run, Superseded
from ..runtime.app import app

CATCH_UP_SECONDS = 60


@optional(after="score", version=zlib.crc32(app.settings.search_model.encode()))
def embed_for_search(job: Job) -> None:
    """Give the bundle a new vector, if its text or the model has changed. Without the model, do nothing."""
    if model := get_model(job.settings, download=True):
        embedding = embedding_of(job.bundle, model)
        with job.finishing():
            embedding.store()


@app.actor(DISCOVERY)
def catch_up_on_embeddings(until: float) -> None:
    """Until this Unix time, embed the bundles that the stage has missed.

    The model may have been out of reach, or a night's batch may have stored a new description with no push.
    """
    if time.time() >= until or not (model := get_model(app.settings, download=True)):
        return
    for id in Embedding.outdated(model.key):
        if time.time() >= until or app.stopping.is_set():
            return
        for run in Run.with_bundles((Run.bundle == id) & Bundle.status.in_(LISTED)):
            embedding = embedding_of(run.bundle, model)
            with suppress(Superseded), run.holding(at_any_stage=True) as held:
                if (held.basis, held.bundle.indexed) == (run.basis, run.bundle.indexed):
                    embedding.store()


@app.periodic(CATCH_UP_SECONDS)
def send_embedding_catch_up() -> None:
    catch_up_on_embeddings.send(time.time() + CATCH_UP_SECONDS * 0.8)
