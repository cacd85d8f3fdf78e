"""Score how close in meaning a session's pack is to its first prompt, with a local model."""

import os
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from itertools import islice
from math import ceil
from pathlib import Path
from sqlite3 import Connection
from statistics import fmean
from typing import NamedTuple

from ...core.errors import UserError, install_advice
from ...events.collector import TextKind, text_key
from ...events.measures import estimate_tokens
from ...events.report_reader import chunk_name
from ...events.reports import Chunk, PackReport
from ...events.types import MAIN, Prompt
from ...signals.analysis.plugin_reports import reports
from ...signals.declare import Analysis
from ...signals.session import Session
from ...store.sessions import load_text
from .project_files import ProjectFiles

MODEL = "Xenova/all-MiniLM-L6-v2"
REQUIREMENT = "fastembed>=0.10"

_DIMENSIONS = 384
_WEIGHTS = "onnx/model.onnx"
_TOKENIZER = ("tokenizer.json", "tokenizer_config.json")
_FILES = (_WEIGHTS, *_TOKENIZER, "config.json", "special_tokens_map.json")
# About 250 tokens of code, which is as much as the model was trained to read at once.
_WINDOW_CHARACTERS = 800
_MAX_WINDOWS = 12

_MAX_FILE_CHARACTERS = 4_000_000


class Passage(NamedTuple):
    text: str
    tokens: int
    """The size of the whole chunk. The stored text may be only a part of it."""


class Texts(NamedTuple):
    prompt: str
    passages: list[Passage]


class Embedder:
    def __init__(self, folder: Path, name: str) -> None:
        self.name = name
        weights = _weights_in(folder)
        # ONNX Runtime would otherwise send telemetry.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

        source = ModelSource(hf=MODEL)
        TextEmbedding.add_custom_model(MODEL, PoolingType.MEAN, True, source, _DIMENSIONS, weights)
        try:
            self._model = TextEmbedding(
                MODEL, str(folder), specific_model_path=str(folder), local_files_only=True
            )
        except Exception as error:  # ONNX Runtime and the tokenizer raise plain Exceptions.
            raise UserError(
                f"Can't load the model in {folder}: {error} Delete it, and add --download-model."
            ) from error

    def similarities(self, query: str, texts: Sequence[str]) -> list[float]:
        """Return each text's cosine with the query. A long text gets the mean of its windows."""
        import numpy

        query_vector = numpy.mean(list(self._model.embed(_windows(query))), axis=0)
        query_vector /= numpy.linalg.norm(query_vector)
        embedded = (numpy.array(list(self._model.embed(_windows(text)))) for text in texts)
        return [float(numpy.mean(vectors @ query_vector)) for vectors in embedded]


def load_texts(db: Connection, session: Session, warn: Callable[[str], None]) -> Texts:
    """Return the first prompt and the pack's chunks. Raises UserError if either is missing."""
    found = list(_passages(db, session))
    passages = [each for each in found if each.text.strip()]
    if not found:
        raise UserError("This session has no `pack` report with a file, so nothing can be scored.")
    if not passages:
        raise UserError(
            "The pack's text is not stored, and its files are not on this machine. Have the "
            "plugin send each chunk's `text`."
        )
    if len(passages) < len(found):
        warn(f"No text was found for {len(found) - len(passages)} of {len(found)} chunks.")
    return Texts(_first_prompt(db, session), passages)


def relevancy(texts: Texts, embedder: Embedder) -> float:
    """Return the chunks' mean similarity to the prompt, weighted by size, from 0 to 1."""
    similarities = embedder.similarities(texts.prompt, [each.text for each in texts.passages])
    mean = fmean(similarities, [each.tokens for each in texts.passages])
    return round(min(max(mean, 0.0), 1.0), 4)


def load_embedder(folder: Path | None, *, download: bool) -> Embedder:
    """Load the model from the user's folder, or else from Hugging Face's cache."""
    if find_spec("fastembed") is None:
        advice = install_advice(REQUIREMENT)
        raise UserError(f"The relevancy score needs the `embeddings` extra. {advice}")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if folder and not download:
        return Embedder(folder, folder.resolve().name)
    found = _download_model(folder) if download else _cached_model()
    return Embedder(found, MODEL)


def _cached_model() -> Path:
    from huggingface_hub import try_to_load_from_cache

    if not all(isinstance(try_to_load_from_cache(MODEL, name), str) for name in _FILES):
        raise UserError(
            f"The model {MODEL} is not on this machine. Run the same command with "
            "--download-model to fetch it from Hugging Face (90 MB, once), or name your own "
            "copy with --model-folder FOLDER."
        )
    return Path(str(try_to_load_from_cache(MODEL, _TOKENIZER[0]))).parent


def _download_model(folder: Path | None) -> Path:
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
    is_flat = (folder / "model.onnx").is_file() and not (folder / _WEIGHTS).is_file()
    weights = "model.onnx" if is_flat else _WEIGHTS
    if missing := [name for name in (weights, *_TOKENIZER) if not (folder / name).is_file()]:
        raise UserError(
            f"{folder} has no {', '.join(missing)}. Copy them from {MODEL}, or add "
            "--download-model to fetch them into it."
        )
    return weights


def _windows(text: str) -> list[str]:
    """Split a text into pieces that the model can read. A very long text is sampled evenly."""
    text = " ".join(text.split())
    count = max(ceil(len(text) / _WINDOW_CHARACTERS), 1)
    size, taken = ceil(len(text) / count), min(count, _MAX_WINDOWS)
    return [text[len(text) * n // taken :][:size] for n in range(taken)]


def _first_prompt(db: Connection, session: Session) -> str:
    prompts = [prompt for prompt in session.all(Prompt) if prompt.agent == MAIN]
    if not prompts:
        raise UserError("This session has no prompt to compare its pack with.")
    first = min(prompts, key=lambda prompt: (prompt.position, prompt.at))
    if text := load_text(db, session.id, text_key(TextKind.PROMPT, first.text)):
        return text
    raise UserError("The first prompt's text is not stored: it was pruned, or `store.text` is off.")


def _passages(db: Connection, session: Session) -> Iterator[Passage]:
    """Yield each chunk of the session's packs, with its stored text or else its lines on disk."""
    files = ProjectFiles(session.info)
    for event, pack in reports(Analysis(session, 0), PackReport):
        for number, chunk in enumerate(pack.chunks or [Chunk(path=f.path) for f in pack.files]):
            key = text_key(TextKind.REPORT, chunk_name(event.id, number))
            path = files.on_disk(session.info.relative(chunk.path))
            text = load_text(db, session.id, key) or _lines_of(path or "", chunk)
            yield Passage(text, chunk.tokens or estimate_tokens(text))


def _lines_of(path: str, chunk: Chunk) -> str:
    # Opening a pipe would wait for ever.
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        content = file.read(_MAX_FILE_CHARACTERS)
    lines = islice(content.split("\n"), chunk.start_line - 1, chunk.end_line)
    return "" if "\0" in content else "\n".join(lines)
