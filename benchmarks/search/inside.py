"""The steps of the search benchmark that run inside its installation."""

import json
import sys
import time
from pathlib import Path

import numpy

from bundlehub import actors, find_alternatives, find_bundles
from bundlehub.bundles.search.model import is_wanted, load_model
from bundlehub.models.bundles import identity
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.embeddings import Embedding
from bundlehub.models.bundles.references import parse_reference
from bundlehub.models.database import transaction
from bundlehub.models.rows import insert_rows
from bundlehub.settings import get_settings

from ..catalogue import SUBJECTS
from . import PARTS, labelled, lines


def index(repositories):
    """From the mirrors alone, so the bundles have no stars, topics or descriptions from GitHub."""
    for name in lines("bundles"):
        reference = parse_reference(name, get_settings()).served_from(Path(repositories, f"{name}.git"))
        (id,) = identity.register([reference], identity.BY_HAND).new
        Bundle.update(archived=name in labelled("abandoned")).where(Bundle.id == id).execute()
        actors.score(name)


def ask():
    if is_wanted(get_settings()):
        from bundlehub.actors.search import catch_up_on_embeddings

        load_model(get_settings(), download=True)  # Fail here, and not by measuring the words again.
        catch_up_on_embeddings(time.time() + 600)
    asked = [query for part in PARTS for query in (*labelled(f"{part}/needs"), *lines(f"{part}/nonsense"))]
    queries = {query: [each.name for each in find_bundles(query)] for query in asked}
    alternatives = {name: [each.name for each in find_alternatives(name)] for name in labelled("abandoned")}
    print(json.dumps({"queries": queries, "alternatives": alternatives}))


def invent():
    """Give each bundle a vector near to one of the subjects, as if it had been embedded."""
    model, chance = load_model(get_settings(), download=True), numpy.random.default_rng(0)
    subjects = [model.embed({subject: 1}) for subject in SUBJECTS.split()]
    rows = []
    for id, indexed in Bundle.select(Bundle.id, Bundle.indexed).tuples():
        vector = subjects[id % len(subjects)] + chance.normal(0, 0.07, len(subjects[0]))
        stored = (vector * 127 / abs(vector).max()).astype("int8").tobytes()
        rows.append({"bundle": id, "model": model.key, "digest": id, "indexed": indexed, "vector": stored})
    with transaction():
        insert_rows(Embedding, rows)


if __name__ == "__main__":
    {"index": index, "ask": ask, "invent": invent}[sys.argv[1]](*sys.argv[2:])
