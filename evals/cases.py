"""Read the inputs of evaluations: JSON Lines of prompts or responses, JSON files, and labels."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from ..core.errors import UserError
from ..core.userfiles import json_values, read_json, read_user_text
from ..events.jsonl import as_list

_SURROGATE = re.compile("[\ud800-\udfff]")

MAX_CASES = 100_000
_MAX_LISTED = 100

T = TypeVar("T")


class Prompt(Struct, frozen=True):
    id: str
    prompt: str
    labels: dict[str, Any] = {}
    """Its other keys. A rubric says which of them matter."""


class _PromptLine(Struct):
    prompt: str


class _ResponseLine(Struct):
    response: str


def read_prompts(path: Path) -> list[Prompt]:
    """Return the prompts in the file's order. There must be at least one."""
    prompts = [
        Prompt(id, line.prompt, {k: v for k, v in record.items() if k not in ("id", "prompt")})
        for id, line, record in read_records(path, _PromptLine)
    ]
    if not prompts:
        raise UserError(f'{path} has no prompts. Write one a line: {{"id": "…", "prompt": "…"}}.')
    return prompts


def read_responses(path: Path) -> dict[str, str]:
    return {id: line.response for id, line, _ in read_records(path, _ResponseLine)}


def read_records(path: Path, shape: type[T]) -> list[tuple[str, T, dict[str, Any]]]:
    """Return each record's id, its typed form and its raw object. Ids must be unique."""
    records, lines = [], defaultdict(list)
    for count, (line, record) in enumerate(_objects(path), 1):
        if count > MAX_CASES:
            raise UserError(f"{path} has more than the limit of {MAX_CASES:,} ids. Split it.")
        id = record.get("id")
        if type(id) not in (str, int) or not (id := str(id).strip()):
            raise UserError(f"{path}, line {line}: it needs an `id`, as text or a whole number.")
        try:
            records.append((id, msgspec.convert(record, shape), record))
        except msgspec.ValidationError as error:
            problem = str(error).replace("`$.", "`")
            raise UserError(f"{path}, line {line} (`{id}`): {problem}.") from error
        lines[id].append(str(line))
    if doubled := [f"`{id}` (lines {short_list(at)})" for id, at in lines.items() if len(at) > 1]:
        problem = f"{path} has an id more than once: {short_list(doubled)}."
        raise UserError(problem, "Keep one of each.")
    return records


def read_strict_json(path: Path) -> object:
    """Return a file's JSON value, refusing NaN and Infinity. Raises UserError."""
    return read_json(path, parse_constant=_refuse_constant)


def label_text(value: object) -> str | None:
    """Return a label as it is compared, with `true` and `3` as text. None if it can't be one."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip()) or None
    return str(value).lower() if isinstance(value, int) else None


def quoted_list(ids: Iterable[str]) -> str:
    return short_list([f"`{id}`" for id in ids])


def short_list(entries: list[str]) -> str:
    more = len(entries) - _MAX_LISTED
    return ", ".join(entries[:_MAX_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object with its first line. An object may span lines, or be in a list."""
    text = read_user_text(path)
    for line, value in json_values(text, str(path), object_pairs_hook=_object_with_unique_keys):
        for record in as_list(value):
            if not isinstance(record, dict):
                raise UserError(f'{path}, line {line}: expected an object, as in {{"id": "…"}}.')
            yield line, record


def _object_with_unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key `{key}` is there twice")
        # A lone surrogate, left where a text was cut, can't be encoded again.
        found[key] = _SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value
    return found


def _refuse_constant(name: str) -> None:
    raise ValueError(f"it has {name}")
