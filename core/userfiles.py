"""Reading a whole file that a person wrote, however it was saved, within stated limits."""

import json
import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypedDict, TypeVar, Unpack, cast

import msgspec
from ctxstats.core.errors import UserError
from ctxstats.core.tomltext import Statement, has_key_longer_than, statements

T = TypeVar("T")

MAX_SETTINGS_BYTES = 4_000_000
MAX_DATA_BYTES = 64_000_000
MAX_NESTING = 100
_MAX_JSON_MARKS = 5_000_000
# Files that were joined can have a BOM or an end-of-file mark between their values.
_VALUE_START = re.compile(r"[^\s\ufeff\x1a]")
_RETYPE = "It has a curly quote or a no-break space, as pasted text may: type a plain one."
_LONGEST_LOCATED = 200_000
"""Finding a mistake's line parses the text about twenty times."""


class JsonOptions(TypedDict, total=False):
    """Options for the standard library's decoder. Each may raise ValueError to refuse the text."""

    object_pairs_hook: Callable[[list[tuple[str, Any]]], object]
    parse_float: Callable[[str], object]
    parse_constant: Callable[[str], object]


class InvalidJsonError(UserError):
    """A user's text is not JSON that we accept. `reason` is the cause alone."""

    def __init__(self, name: str, error: ValueError, line: int | None = None) -> None:
        self.reason = str(error)
        if isinstance(error, json.JSONDecodeError):
            where = f"{name}, line {error.lineno}, column {error.colno}"
            super().__init__(f"{where}: not JSON: {error.msg.removesuffix(' at')}.")
        else:
            super().__init__(f"{name}, line {line}: {error}." if line else f"{name}: {error}.")


def read_user_text(path: Path, max_bytes: int = MAX_DATA_BYTES) -> str:
    try:
        with path.open("rb") as file:
            return read_user_stream(file, str(path), max_bytes)
    except OSError as error:
        raise UserError(f"Can't read {path}: {error.strerror}.") from error


def read_settings_text(path: Path) -> str:
    """For what the daemon or a hook reads, which must never wait on a pipe or a device."""
    if os.path.exists(path) and not (path.is_file() or path.is_dir()):
        raise UserError(f"{path} is a pipe or a device.", "Put an ordinary file in its place.")
    return read_user_text(path, MAX_SETTINGS_BYTES)


def read_user_stream(
    file: BinaryIO, name: str, max_bytes: int = MAX_DATA_BYTES, errors: str = "strict"
) -> str:
    """With a BOM or none, as UTF-8 or UTF-16, and with any line ending."""
    data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise UserError(f"{name} is larger than the limit of {max_bytes // 1_000_000} MB.")
    try:
        # It goes by the BOM or by where the zero bytes are, so it suits any text.
        text = data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}, line {line}: not UTF-8 text. Save it as UTF-8.") from error
    # A lone CR is content, unless the file has no other kind of line end.
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def read_json(
    path: Path, max_bytes: int = MAX_DATA_BYTES, **options: Unpack[JsonOptions]
) -> object:
    """Return the one JSON value in a user's file. Raises UserError."""
    return parse_user_json(read_user_text(path, max_bytes), str(path), **options)


def parse_user_json(text: str, name: str, **options: Unpack[JsonOptions]) -> object:
    """Return the one JSON value in a user's text. Raises UserError, which calls the text `name`."""
    check_json_size(text, name)
    try:
        return parse_json(text, **options)
    except ValueError as error:
        raise InvalidJsonError(name, error) from error


def json_values(
    text: str, name: str, **options: Unpack[JsonOptions]
) -> Iterator[tuple[int, object]]:
    """Yield each JSON value in a user's text, with the line where it begins. Raises UserError.

    This reads JSON Lines, and also values that span lines or share one.
    """
    check_json_size(text, name)
    decoder = json.JSONDecoder(**options)
    line, counted, end = 1, 0, 0
    while found := _VALUE_START.search(text, end):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            value, end = decoder.raw_decode(text, counted)
            check_nesting(value)
        except RecursionError:
            raise InvalidJsonError(name, _too_deep(), line) from None
        except ValueError as error:
            raise InvalidJsonError(name, error, line) from error
        yield line, value


def check_json_size(text: str, name: str) -> None:
    """Refuse JSON with too many values. Parsed, tiny ones take thirty times their size."""
    if sum(map(text.count, ",[{")) > _MAX_JSON_MARKS:
        raise UserError(
            f"{name} has more than the limit of {_MAX_JSON_MARKS:,} commas and brackets.",
            "Split it.",
        )


def parse_json(text: str | bytes, **options: Unpack[JsonOptions]) -> object:
    """Parse JSON. Raises ValueError, also if it is nested too deeply."""
    try:
        return check_nesting(cast(object, json.loads(text, **options)))
    except RecursionError:
        raise _too_deep() from None


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError, also past the limit on nesting."""
    import tomllib

    # The parser's time and memory grow with the square of a dotted key's length.
    if has_key_longer_than(text, MAX_NESTING):
        raise _too_deep()
    try:
        return check_nesting(tomllib.loads(text))
    except RecursionError:
        raise _too_deep() from None


def read_toml(path: Path, shape: type[T]) -> T:
    text = read_settings_text(path)
    try:
        return msgspec.convert(parse_toml(text), shape)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace("Object contains unknown", "Unknown")
        problem = problem.replace(" | null`", "`")  # TOML has none.
        raise UserError(f"{path}{_place_of(str(error), text, shape)}: {problem}.") from error
    except ValueError as error:
        fix = _RETYPE if any(mark in text for mark in "“”‘’\u00a0") else None
        raise UserError(f"{path} is not valid TOML: {error}.", fix) from error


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


def check_nesting(value: T) -> T:
    """So that no code which walks the value later runs out of stack."""
    level: list[Any] = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return value
        level = [
            inner
            for each in containers
            for inner in (each.values() if isinstance(each, dict) else each)
        ]
    raise _too_deep()


def _too_deep() -> ValueError:
    return ValueError(f"nested more than {MAX_NESTING} levels deep")


def _place_of(problem: str, text: str, shape: type) -> str:
    """Find the fewest first statements that have the same problem."""
    if len(text) > _LONGEST_LOCATED:
        return ""

    def shows_it(last: Statement) -> bool:
        try:
            msgspec.convert(parse_toml(text[: last.end]), shape)
        except msgspec.ValidationError as error:
            return str(error) == problem
        return False

    found = list(statements(text))
    # By whole tables first, since one that is cut short lacks keys.
    ends = [n for n in range(len(found)) if n + 1 == len(found) or found[n + 1].is_header]
    if not ends:
        return ""
    table = bisect_left(ends, True, key=lambda n: shows_it(found[n]))
    first = ends[table - 1] + 1 if table else 0
    return f", line {found[bisect_left(found, True, first, ends[table], key=shows_it)].line}"
