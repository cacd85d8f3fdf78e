"""The files of labelled prompts and of responses: a JSON object a line, each with an `id`."""

import json
import re
import unicodedata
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
    """In the file's order, and at least one."""
    prompts = [
        Prompt(id, asked.prompt, {k: v for k, v in record.items() if k not in ("id", "prompt")})
        for id, asked, record in read_records(path, _PromptLine)
    ]
    if not prompts:
        raise UserError(f'{path} has no prompts. Write one a line: {{"id": "…", "prompt": "…"}}.')
    return prompts


def read_responses(path: Path) -> dict[str, str]:
    """Each `response` by its id. Other keys are allowed."""
    return {id: answered.response for id, answered, _ in read_records(path, _ResponseLine)}


def quoted_list(ids: Iterable[str]) -> str:
    return short_list([f"`{id}`" for id in ids])


def short_list(entries: list[str]) -> str:
    more = len(entries) - _MAX_LISTED
    return ", ".join(entries[:_MAX_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def read_records(path: Path, shape: type[T]) -> list[tuple[str, T, dict[str, Any]]]:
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
        raise UserError(
            f"{path} has an id more than once: {short_list(doubled)}. Keep one of each."
        )
    return records


def _objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """With the line where each begins. An object may span lines, and a list may hold them."""
    text, decoder = read_user_text(path), json.JSONDecoder(object_pairs_hook=_strict_object)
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


def _strict_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key `{key}` is there twice")
        # Half of a character, left where a text was cut, can't be written out again.
        found[key] = _SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value
    return found


def label_text(value: object) -> str | None:
    """None for what can't be a label. `true` and `3` become text, as a table's keys are."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip()) or None
    return str(value).lower() if isinstance(value, int) else None


def read_strict_json(path: Path) -> object:
    text = read_user_text(path)
    check_json_size(text, str(path))
    try:
        return check_nesting(json.loads(text, parse_constant=_refuse_constant))
    except RecursionError as error:
        raise UserError(f"{path} is nested too deeply.") from error
    except ValueError as error:
        raise UserError(f"{path} is not JSON: {error}.") from error


def _refuse_constant(name: str) -> None:
    raise ValueError(f"it has {name}")
