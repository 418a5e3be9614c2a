"""The embedding model, which turns a text into a vector. Texts that mean the same get similar vectors.

A search never downloads it. The libraries of the `semantic` extra are imported when they are needed.
"""

import hashlib
import logging
import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import SettingsError
from ...redaction import explain
from ...settings import Settings

if TYPE_CHECKING:
    from numpy import ndarray

LIBRARIES = ("onnxruntime", "tokenizers", "huggingface_hub")
TOKENIZER = "tokenizer.json"
WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
MOST_TOKENS = 128
HUB_SECONDS = 10
# After a failure, a process does not try again for this long.
LOAD_PAUSE, DOWNLOAD_PAUSE = 20, 600

log = logging.getLogger("bundlehub")

# What the vectors of these have in common says nothing about any bundle, and is taken out of every vector.
_TOPICS = "rain", "chess", "bread", "horses", "music", "trains", "gardens", "sleep", "glass", "rivers"
_UNRELATED = [f"A Symfony bundle for {topic}" for topic in _TOPICS]


class Model:
    """A sentence-transformers model in ONNX form, run on one core."""

    def __init__(self, tokenizer: Path, weights: Path) -> None:
        # ONNX Runtime starts reporting usage to Microsoft as it is imported, unless this is set before.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        with weights.open("rb") as file:
            #: Vectors can be compared only if this is the same, wherever the files came from.
            self.key = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        described = Tokenizer.from_file(tokenizer)
        described.padding, described.truncation = None, Truncation(MOST_TOKENS)
        self._tokenizer = described.compile()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._shared = _unit(sum(map(self._mean_of_tokens, _UNRELATED)))

    def embed(self, texts: Mapping[str, float]) -> "ndarray":
        """One vector of length 1, to which each of the texts contributes by its weight."""
        vector: Any = sum(weight * self._mean_of_tokens(text) for text, weight in texts.items())
        return _unit(vector - (vector @ self._shared) * self._shared)

    def _mean_of_tokens(self, text: str) -> Any:
        tokens = self._tokenizer.encode(text.encode(errors="replace").decode())
        given = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        inputs = {each.name: [given[each.name]] for each in self._session.get_inputs()}
        return _unit(self._session.run(None, inputs)[0][0].mean(axis=0))


def _unit(vector: Any) -> Any:
    return vector / (vector @ vector) ** 0.5


@cache
def is_installed() -> bool:
    return all(map(find_spec, LIBRARIES))


def is_wanted(settings: Settings) -> bool:
    return settings.search_model != "none" and is_installed()


_loaded: dict[str, Model] = {}
_paused_until: dict[tuple[str, bool], float] = {}
# A search takes only the first lock, so it never waits for a thread that is downloading.
_locks = {False: threading.Lock(), True: threading.Lock()}


def get_model(settings: Settings, *, download: bool = False) -> Model | None:
    """This process's model, or None if none is wanted or it cannot be had."""
    name = settings.search_model
    if is_wanted(settings) and name not in _loaded:
        with _locks[download]:
            if name not in _loaded and _is_due(name, download):
                try:
                    _loaded[name] = load_model(settings, download=download)
                except SettingsError as error:
                    _paused_until[name, download] = time.monotonic() + (
                        DOWNLOAD_PAUSE if download else LOAD_PAUSE
                    )
                    log.log(logging.WARNING if download else logging.DEBUG, "%s", error)
    return _loaded.get(name)


def prepare_in_background(settings: Settings) -> None:
    """Start to download and load the model, for a site on a machine where no worker has done so."""
    name = settings.search_model
    if is_wanted(settings) and name not in _loaded and _is_due(name, True) and not _locks[True].locked():
        threading.Thread(target=get_model, args=[settings], kwargs={"download": True}, daemon=True).start()


def load_model(settings: Settings, *, download: bool) -> Model:
    """Raises SettingsError, which says why there is no model."""
    name = settings.search_model
    try:
        folder = (settings.file.parent if settings.file else Path()) / Path(name).expanduser()
        if folder.is_dir() or name.startswith(("/", ".", "~")):
            return Model(*_in_folder(folder))
        return Model(*_from_hub(name, download=download))
    except Exception as error:  # These libraries share no base class, and one raises plain Exception.
        raise SettingsError(
            f"search goes by words alone, because search_model {name} cannot be loaded: {explain(error)}"
        ) from None


def _is_due(name: str, download: bool) -> bool:
    return time.monotonic() >= _paused_until.get((name, download), 0)


def _in_folder(folder: Path) -> tuple[Path, Path]:
    for weights in WEIGHTS:
        if (folder / weights).is_file() and (folder / TOKENIZER).is_file():
            return folder / TOKENIZER, folder / weights
    raise SettingsError(f"{folder} must be a folder with {TOKENIZER} and one of {', '.join(WEIGHTS)}")


def _from_hub(name: str, *, download: bool) -> tuple[Path, Path]:
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(name, TOKENIZER), str):
        with suppress(SettingsError):
            return _in_folder(Path(cached).parent)
    if not download:
        raise SettingsError("it has not been downloaded yet")
    # A download retries for long when the hub is out of reach. This request does not.
    hub.get_hf_file_metadata(hub.hf_hub_url(name, TOKENIZER), timeout=HUB_SECONDS)
    tokenizer = Path(hub.hf_hub_download(name, TOKENIZER))
    for weights in WEIGHTS:
        if hub.file_exists(name, weights):
            return tokenizer, Path(hub.hf_hub_download(name, weights))
    raise SettingsError(f"it has no ONNX weights, which would be one of {', '.join(WEIGHTS)}")
