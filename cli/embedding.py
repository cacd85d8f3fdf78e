"""The local embedding model: finding it, fetching it when asked, and comparing texts with it."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from ctxstats.core.errors import UserError, install_advice

MODEL = "Xenova/all-MiniLM-L6-v2"
REQUIREMENT = "fastembed>=0.10"

_DIMENSIONS = 384
_WEIGHTS = "onnx/model.onnx"
_TOKENIZER = ("tokenizer.json", "tokenizer_config.json")
_FILES = (_WEIGHTS, *_TOKENIZER, "config.json", "special_tokens_map.json")
# About 250 tokens of code, which is as much as the model was trained to read at once.
_WINDOW_CHARACTERS = 800
_MOST_WINDOWS = 12


class Embedder:
    def __init__(self, folder: Path, name: str) -> None:
        self.name = name
        weights = _weights_in(folder)
        # The runtime would otherwise report to its maker.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

        source = ModelSource(hf=MODEL)
        TextEmbedding.add_custom_model(MODEL, PoolingType.MEAN, True, source, _DIMENSIONS, weights)
        try:
            self._model = TextEmbedding(
                MODEL, str(folder), specific_model_path=str(folder), local_files_only=True
            )
        except Exception as error:  # The runtime and the tokenizer raise plain Exceptions.
            raise UserError(
                f"Can't load the model in {folder}: {error} Delete it, and add --download-model."
            ) from error

    def similarities(self, query: str, texts: Sequence[str]) -> list[float]:
        """The cosine of each text with the query. A long text has the mean of its windows'."""
        import numpy

        aim = numpy.mean(list(self._model.embed(_windows(query))), axis=0)
        aim /= numpy.linalg.norm(aim)
        embedded = (numpy.array(list(self._model.embed(_windows(text)))) for text in texts)
        return [float(numpy.mean(vectors @ aim)) for vectors in embedded]


def load_embedder(folder: Path | None, *, download: bool) -> Embedder:
    """From the user's folder, or else from Hugging Face's cache."""
    if find_spec("fastembed") is None:
        advice = install_advice(REQUIREMENT)
        raise UserError(f"The relevancy score needs the `embeddings` extra. {advice}")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if folder and not download:
        return Embedder(folder, folder.resolve().name)
    found = _downloaded(folder) if download else _cached()
    return Embedder(found, MODEL)


def _cached() -> Path:
    from huggingface_hub import try_to_load_from_cache

    if not all(isinstance(try_to_load_from_cache(MODEL, name), str) for name in _FILES):
        raise UserError(
            f"The model {MODEL} is not on this machine. Run the same command with "
            "--download-model to fetch it from Hugging Face (90 MB, once), or name your own "
            "copy with --model-folder FOLDER."
        )
    return Path(str(try_to_load_from_cache(MODEL, _TOKENIZER[0]))).parent


def _downloaded(folder: Path | None) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        files = {name: hf_hub_download(MODEL, name, local_dir=folder) for name in _FILES}
    except Exception as error:  # Each HTTP library under the hub's has errors of its own.
        raise UserError(
            f"Could not download {MODEL} ({type(error).__name__}). Check the connection, or copy "
            f"{', '.join(_FILES[:3])} into a folder and name it with --model-folder."
        ) from error
    return Path(files[_TOKENIZER[0]]).parent


def _weights_in(folder: Path) -> str:
    weights = next(
        (name for name in (_WEIGHTS, "model.onnx") if (folder / name).is_file()), _WEIGHTS
    )
    if missing := [name for name in (weights, *_TOKENIZER) if not (folder / name).is_file()]:
        raise UserError(
            f"{folder} has no {', '.join(missing)}. Copy them from {MODEL}, or add "
            "--download-model to fetch them into it."
        )
    return weights


def _windows(text: str) -> list[str]:
    """Of a very long text, an even sample."""
    text = " ".join(text.split())
    count = max(-(-len(text) // _WINDOW_CHARACTERS), 1)
    size, taken = -(-len(text) // count), min(count, _MOST_WINDOWS)
    return [text[len(text) * n // taken :][:size] for n in range(taken)]
