"""The files of labelled prompts and of responses: a JSON object a line, each with an `id`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from ctxstats.core.errors import UserError
from ctxstats.core.userfiles import check_json_size, check_nesting, read_user_text
from msgspec import Struct

# A BOM can be anywhere in files that were joined.
_BETWEEN = re.compile(r"[\s\ufeff]*")
_SURROGATE = re.compile("[\ud800-\udfff]")

MOST_CASES = 100_000
_MOST_NAMED = 100

T = TypeVar("T")


class Prompt(Struct, frozen=True):
    id: str
    prompt: str
    labels: dict[str, Any] = {}
    """Its other keys. A rubric says which of them matter."""


class _Asked(Struct):
    prompt: str


class _Answered(Struct):
    response: str


def read_prompts(path: Path) -> list[Prompt]:
    """In the file's order, and at least one."""
    prompts = [
        Prompt(id, asked.prompt, {k: v for k, v in record.items() if k not in ("id", "prompt")})
        for id, asked, record in read_records(path, _Asked)
    ]
    if not prompts:
        raise UserError(f'{path} has no prompts. Write one a line: {{"id": "…", "prompt": "…"}}.')
    return prompts


def read_responses(path: Path) -> dict[str, str]:
    """Each `response` by its id. Other keys are allowed."""
    return {id: answered.response for id, answered, _ in read_records(path, _Answered)}


def named(ids: Iterable[str]) -> str:
    return listed([f"`{id}`" for id in ids])


def listed(entries: list[str]) -> str:
    more = len(entries) - _MOST_NAMED
    return ", ".join(entries[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def read_records(path: Path, shape: type[T]) -> list[tuple[str, T, dict[str, Any]]]:
    records, lines = [], defaultdict(list)
    for count, (line, record) in enumerate(_objects(path), 1):
        if count > MOST_CASES:
            raise UserError(f"{path} has more than the limit of {MOST_CASES:,} ids. Split it.")
        id = record.get("id")
        if type(id) not in (str, int) or not (id := str(id).strip()):
            raise UserError(f"{path}, line {line}: it needs an `id`, as text or a whole number.")
        try:
            records.append((id, msgspec.convert(record, shape), record))
        except msgspec.ValidationError as error:
            problem = str(error).replace("`$.", "`")
            raise UserError(f"{path}, line {line} (`{id}`): {problem}.") from error
        lines[id].append(str(line))
    if doubled := [f"`{id}` (lines {listed(at)})" for id, at in lines.items() if len(at) > 1]:
        raise UserError(f"{path} has an id more than once: {listed(doubled)}. Keep one of each.")
    return records


def _objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """With the line where each begins. An object may span lines, and a list may hold them."""
    text, decoder = read_user_text(path), json.JSONDecoder(object_pairs_hook=_object)
    check_json_size(text, str(path))
    at, line = 0, 1
    while (start := _skip(text, at)) < len(text):
        line += text.count("\n", at, start)
        try:
            value, at = decoder.raw_decode(text, start)
            check_nesting(value)
        except json.JSONDecodeError as error:
            raise UserError(f"{path}, line {error.lineno}: not JSON ({error.msg}).") from error
        except ValueError as error:
            raise UserError(f"{path}, line {line}: {error}.") from error
        except RecursionError as error:
            raise UserError(f"{path}, line {line}: nested too deeply.") from error
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                raise UserError(f'{path}, line {line}: expected an object, as in {{"id": "…"}}.')
            yield line, record
        line += text.count("\n", start, at)


def _skip(text: str, at: int) -> int:
    return blank.end() if (blank := _BETWEEN.match(text, at)) else at


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key `{key}` is there twice")
        # Half of a character, left where a text was cut, can't be written out again.
        found[key] = _SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value
    return found
