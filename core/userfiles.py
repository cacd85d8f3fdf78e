"""Reading text, JSON and TOML files that a user wrote, within limits on size and nesting.

Functions that know the file's name raise UserError. The others raise ValueError.
"""

import json
import os
import re
from collections.abc import Iterator
from functools import reduce
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec

from .errors import UserError

T = TypeVar("T")
JsonHook = Any  # One of those of `json.loads`. It may raise ValueError to refuse the text.

MAX_SETTINGS_BYTES = 4_000_000
MAX_DATA_BYTES = 64_000_000
MAX_NESTING = 100
_MAX_JSON_MARKS = 5_000_000
_MAX_ENTRIES_TRIED = 200
# Files that were joined can have a BOM or an end-of-file mark between their values.
_VALUE_START = re.compile(r"[^\s\ufeff\x1a]")
_RETYPE = "It has a curly quote or a no-break space, as pasted text may: type a plain one."


def read_user_text(path: Path, max_bytes: int = MAX_DATA_BYTES) -> str:
    try:
        with path.open("rb") as file:
            return read_user_stream(file, str(path), max_bytes)
    except OSError as error:
        raise UserError(f"Can't read {path}: {error.strerror}.") from error


def read_settings_text(path: Path) -> str:
    """Return the text of a file that the daemon or a hook reads."""
    if is_pipe_or_device(path):
        raise UserError(f"{path} is a pipe or a device.", "Put an ordinary file in its place.")
    return read_user_text(path, MAX_SETTINGS_BYTES)


def is_pipe_or_device(path: Path) -> bool:
    """Return whether reading the path could block for ever, which no daemon or hook may risk."""
    return os.path.exists(path) and not (path.is_file() or path.is_dir())


def read_limited(file: BinaryIO, max_bytes: int) -> bytes:
    """Return all of a stream. Raises ValueError, worded to follow its name, if it is too large."""
    data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise ValueError(f"is larger than the limit of {max_bytes // 1_000_000} MB")
    return data


def read_user_stream(
    file: BinaryIO, name: str, max_bytes: int = MAX_DATA_BYTES, errors: str = "strict"
) -> str:
    """Return a stream's text, with plain line endings. It may be UTF-8 or UTF-16."""
    try:
        data = read_limited(file, max_bytes)
        text = data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}, line {line}: not UTF-8 text. Save it as UTF-8.") from error
    except ValueError as error:
        raise UserError(f"{name} {error}.") from error
    # A lone CR is content, unless the file has no other kind of line end.
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def read_json(path: Path, **hooks: JsonHook) -> object:
    text = read_user_text(path)
    check_json_size(text, str(path))
    try:
        return parse_json(text, **hooks)
    except ValueError as error:
        raise _invalid_json(str(path), error) from error


def json_values(text: str, name: str, **hooks: JsonHook) -> Iterator[tuple[int, object]]:
    """Yield each JSON value with the line where it begins. Values may span lines, or share one."""
    check_json_size(text, name)
    decoder = json.JSONDecoder(**hooks)
    line, counted, end = 1, 0, 0
    while found := _VALUE_START.search(text, end):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            value, end = decoder.raw_decode(text, counted)
            _check_nesting(value)
        except RecursionError:
            raise _invalid_json(name, _too_deep(), line) from None
        except ValueError as error:
            raise _invalid_json(name, error, line) from error
        yield line, value


def check_json_size(text: str, name: str) -> None:
    """Refuse JSON with too many values. Parsed, tiny ones take thirty times their size."""
    if sum(map(text.count, ",[{")) > _MAX_JSON_MARKS:
        limit = f"the limit of {_MAX_JSON_MARKS:,} commas and brackets"
        raise UserError(f"{name} has more than {limit}.", "Split it.")


def parse_json(text: str | bytes, **hooks: JsonHook) -> object:
    try:
        return _check_nesting(json.loads(text, **hooks))
    except RecursionError:
        raise _too_deep() from None


def parse_toml(text: str) -> dict[str, Any]:
    import tomllib

    from .tomltext import has_key_longer_than

    # The parser's time and memory grow with the square of a dotted key's length.
    if has_key_longer_than(text, MAX_NESTING):
        raise _too_deep()
    try:
        return _check_nesting(tomllib.loads(text))
    except RecursionError:
        raise _too_deep() from None


def read_toml(path: Path, shape: type[T]) -> T:
    """Read a TOML file of settings into `shape`. Raises UserError, naming the key or the line."""
    text = read_settings_text(path)
    try:
        table = parse_toml(text)
    except ValueError as error:
        fix = _RETYPE if any(mark in text for mark in "“”‘’\u00a0") else None
        raise UserError(f"{path} is not valid TOML: {error}.", fix) from error
    try:
        return msgspec.convert(table, shape)
    except msgspec.ValidationError as error:
        raise UserError(f"{path}: {_describe_mistake(str(error), table, shape)}.") from error


def deep_merge(
    lower: dict[str, Any], higher: dict[str, Any], *, join_lists: bool = False
) -> dict[str, Any]:
    """Merge two layers of settings, table by table. Any other value of `higher` wins."""
    merged = lower | higher
    for key in lower.keys() & higher.keys():
        if isinstance(lower[key], dict) and isinstance(higher[key], dict):
            merged[key] = deep_merge(lower[key], higher[key], join_lists=join_lists)
        elif join_lists and isinstance(lower[key], list) and isinstance(higher[key], list):
            merged[key] = lower[key] + higher[key]
    return merged


def _check_nesting(value: T) -> T:
    """Return the value, or raise ValueError if code that walks it could run out of stack."""
    level: list[Any] = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return value
        inside = (each.values() if isinstance(each, dict) else each for each in containers)
        level = list(chain.from_iterable(inside))
    raise _too_deep()


def _too_deep() -> ValueError:
    return ValueError(f"nested more than {MAX_NESTING} levels deep")


def _invalid_json(name: str, error: ValueError, line: int | None = None) -> UserError:
    if isinstance(error, json.JSONDecodeError):
        where = f"{name}, line {error.lineno}, column {error.colno}"
        return UserError(f"{where}: not JSON: {error.msg.removesuffix(' at')}.")
    return UserError(f"{name}, line {line}: {error}." if line else f"{name}: {error}.")


def _describe_mistake(problem: str, table: dict[str, Any], shape: type) -> str:
    """Reword msgspec's error in the terms of a TOML file."""
    # Where the user names the entries, as under [prices], msgspec writes `[...]` for the name.
    # Find it by trying the entries one at a time.
    if found := re.search(r"`\$\.([\w.]+)\[\.\.\.\]", problem):
        entries = reduce(dict.__getitem__, found[1].split("."), table)
        for name, entry in list(entries.items())[:_MAX_ENTRIES_TRIED]:
            entries.clear()
            entries[name] = entry
            try:
                msgspec.convert(table, shape)
            except msgspec.ValidationError as error:
                if str(error) == problem:
                    problem = problem.replace("[...]", f".{name}", 1)
                    break
    problem = problem.replace("`$.", "`").replace("Object contains unknown", "Unknown")
    return problem.replace(" | null`", "`")  # TOML has no null.
