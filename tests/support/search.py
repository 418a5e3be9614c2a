"""Puts bundles into the search index, with no git and no actors."""

import pytest

from bundlehub import find_bundles
from bundlehub.bundles.search.model import is_installed
from bundlehub.models.bundles import identity
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.fetched import Contents, Outline
from bundlehub.models.bundles.git_data import record_contents, record_outline
from bundlehub.models.bundles.references import github_reference
from bundlehub.models.bundles.scores import score_bundles
from bundlehub.models.database import transaction
from bundlehub.models.rows import assign
from bundlehub.settings import get_settings

MODEL = "Xenova/all-MiniLM-L6-v2"
needs_the_model = pytest.mark.skipif(not is_installed(), reason="needs the extra `semantic`")


def index(
    name, readme="", description=None, keywords=(), topics=(), replacement=None, outline=None, **columns
):
    with transaction():
        (id,) = identity.register([github_reference(name, get_settings())], identity.BY_HAND).ids.values()
        bundle = Bundle.get_by_id(id)
        record_contents(bundle, Contents(readme_path="README.md", readme=readme.encode()), None)
        record_outline(bundle, outline or Outline())
        bundle.judge(None)
        assign(bundle, github={"description": description, "topics": list(topics)})
        assign(bundle, manifest={"keywords": list(keywords), "replacement": replacement})
        assign(bundle, **{"public": True, **columns})
        score_bundles([bundle], get_settings().weights)
    return bundle


def names(words, **filters):
    return [bundle.name for bundle in find_bundles(words, **filters)]
