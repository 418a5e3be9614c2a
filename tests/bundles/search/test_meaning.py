"""These download the real model by its name, once, as a user's worker does."""

import json
import os
import socket
import subprocess
import sys

import pytest

from bundlehub import find_alternatives
from bundlehub.bundles.search.embedding import embedding_of
from bundlehub.bundles.search.model import get_model, load_model
from bundlehub.errors import SettingsError
from bundlehub.models.bundles import identity
from bundlehub.models.bundles.embeddings import Embedding
from bundlehub.models.bundles.fetched import Outline
from bundlehub.settings import get_settings
from tests.support.search import MODEL, index, names, needs_the_model

pytestmark = needs_the_model


@pytest.fixture
def embed(configure):
    configure(search_model=MODEL)
    model = get_model(get_settings(), download=True)
    assert model, "the model could not be downloaded"

    def embedded(*arguments, **facts):
        embedding_of(bundle := index(*arguments, **facts), model).store()
        return bundle

    return embedded


def test_a_need_finds_a_bundle_that_has_none_of_its_words(database, embed):
    embed("acme/MenuBundle", description="Navigation menus")
    imagine = embed("acme/ImagineBundle", description="Resizes images and makes thumbnails")
    assert names("scale down a photo") == ["acme/ImagineBundle"]
    assert names("asdfghjkl") == names("banana pancake") == names("photo", symfony="7.4") == []

    embed("secret/CropBundle", description="Crops and shrinks images", public=False)
    assert set(names("scale down a photo")) == {"acme/ImagineBundle", "secret/CropBundle"}
    assert names("scale down a photo", public_only=True) == ["acme/ImagineBundle"]
    identity.remove(imagine)
    assert names("scale down a photo") == ["secret/CropBundle"] and Embedding.select().count() == 2


def test_the_outline_gives_meaning_to_a_bundle_whose_readme_says_nothing(embed):
    embed("acme/MenuBundle", description="Navigation menus")
    readme, need = "See the documentation.", "scale down a photo"
    embed("acme/FooBundle", readme)
    assert names(need) == []
    outline = Outline(files="ImageResizer, Thumbnail", options="width, height", docs="It shrinks pictures.")
    embed("acme/FooBundle", readme, outline=outline)
    assert names(need) == ["acme/FooBundle"]


def test_one_shared_word_does_not_find_a_bundle_of_another_meaning(embed):
    facts = {"name": "acme/MakerBundle", "description": "Generates code, so that you write no boilerplate"}
    index(**facts)
    assert names("write to my grandmother") == ["acme/MakerBundle"]
    embed(**facts)
    assert names("write to my grandmother") == [] and names("boilerplate zzzzzz") == ["acme/MakerBundle"]


def test_a_bundle_without_a_vector_and_an_exact_name_are_found_by_words(embed):
    embed("acme/SnappyBundle", description="Makes PDF documents", stars=900)
    index("acme/PdfBundle", archived=True)
    assert names("acme/PdfBundle")[0] == "acme/PdfBundle"
    assert set(names("pdf")) == {"acme/SnappyBundle", "acme/PdfBundle"}


def test_a_dead_bundle_yields_to_one_of_the_same_meaning_that_lacks_the_typed_word(embed):
    embed("acme/ThumbnailBundle", description="Resizes images and makes thumbnails", archived=True)
    embed("acme/PreviewBundle", description="Resizes images and makes small previews")
    assert names("thumbnail") == ["acme/PreviewBundle", "acme/ThumbnailBundle"]


def test_a_dead_bundle_does_not_yield_to_one_for_a_neighbouring_job(embed):
    embed("acme/WatermarkBundle", description="Adds a watermark to images", archived=True)
    embed("acme/ImageBundle", description="Resizes and crops images")
    assert names("watermark on an image") == ["acme/WatermarkBundle", "acme/ImageBundle"]


def test_meaning_confirms_an_alternative_that_words_alone_leave_in_doubt(embed):
    old = ("egeloen/IvoryCKEditorBundle", "", "Provides a CKEditor integration", ["ckeditor"])
    new = ("FriendsOfSymfony/FOSCKEditorBundle", "", "Provides a CKEditor integration", ["ckeditor"])
    for number in range(20):  # Among two bundles, no word is rare.
        index(f"acme/Other{number}", description="Provides an integration of a form field")
    for store, expected in ((index, []), (embed, [new[0]])):
        store(*old, archived=True)
        store(*new, symfony=" 7.4 ")
        assert [each.name for each in find_alternatives(old[0], symfony="7.4")] == expected


def test_a_folder_with_the_same_model_keeps_the_vectors(embed, configure, tmp_path):
    from huggingface_hub import try_to_load_from_cache

    embed("acme/ImagineBundle", description="Resizes images and makes thumbnails")
    (folder := tmp_path / "model").mkdir()
    configure(search_model=folder)
    with pytest.raises(SettingsError, match="must be a folder with tokenizer.json and one of"):
        load_model(get_settings(), download=True)
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        (folder / name.removeprefix("onnx/")).symlink_to(try_to_load_from_cache(MODEL, name))
    assert names("scale down a photo") == ["acme/ImagineBundle"]


def in_a_sandbox(code, **environment):
    """In a process of its own, since the stage is declared when the actors are imported."""
    start = f"""
import json, time, bundlehub
from bundlehub.actors.search import catch_up_on_embeddings
from bundlehub.testing import sandbox
found = lambda words: [each.name for each in bundlehub.find_bundles(words)]
with sandbox("box", search_model={MODEL!r}) as box:
    repository = box.repository("acme/FooBundle", {{"README.md": "Resizes images and makes thumbnails"}})
"""
    environment = os.environ | {"BUNDLEHUB_SEARCH_MODEL": MODEL} | environment
    done = subprocess.run(
        [sys.executable, "-c", start + code], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_model_runs_only_when_a_text_changes(embed):
    steps = in_a_sandbox("""
    from bundlehub.bundles.search.model import Model
    from bundlehub.models.bundles.bundle import Bundle
    from bundlehub.models.bundles.scores import rescore
    texts, steps, embed = [], [], Model.embed
    Model.embed = lambda self, *given: texts.append(given) or embed(self, *given)
    def note(words):
        steps.append([len(texts), found(words)])
        texts.clear()

    assert box.index("acme/FooBundle").extras == {}
    note("shrink a photo")
    repository.commit({"tests/FooTest.php": "<?php"})
    box.index("acme/FooBundle")
    catch_up_on_embeddings(time.time() + 60)
    note("shrink a photo")
    repository.commit({"README.md": "Nothing"})
    box.index("acme/FooBundle")
    note("shrink a photo")
    Bundle.update(github={"description": "Takes payments by credit card"}).execute()
    rescore([Bundle.get().id], {})  # As a night's batch does when there was no push.
    catch_up_on_embeddings(time.time() + 60)
    note("pay with visa or mastercard")
    print(json.dumps(steps))
""")
    assert steps == [[1, ["acme/FooBundle"]], [0, ["acme/FooBundle"]], [1, []], [1, ["acme/FooBundle"]]]


def test_without_the_model_bundles_are_indexed_and_found_by_words_and_doctor_says_why(tmp_path):
    with socket.socket() as refusing:  # It is bound and does not listen.
        refusing.bind(("127.0.0.1", 0))
        hub = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        error, by_words, reason = in_a_sandbox(
            """
    from bundlehub.operations.doctor.bundles import checks
    from bundlehub.settings import get_settings
    error = box.index("acme/FooBundle").last_error
    catch_up_on_embeddings(time.time() + 60)
    try:
        dict(checks(get_settings()))["search model"](get_settings())
    except bundlehub.errors.SettingsError as reason:
        print(json.dumps([error, found("thumbnails"), str(reason)]))
""",
            HF_ENDPOINT=hub,
            HF_HUB_CACHE=str(tmp_path / "empty"),
            no_proxy="127.0.0.1",
        )
    assert (error, by_words) == (None, ["acme/FooBundle"])
    assert reason.startswith("search goes by words alone") and "refused" in reason
