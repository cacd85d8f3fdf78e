"""Reading a whole file that a person wrote, however it was saved, within stated limits."""

import json
import os
from bisect import bisect_left
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

import msgspec
from ctxstats.core.errors import UserError
from ctxstats.core.tomltext import Statement, has_key_longer_than, statements

T = TypeVar("T")

MOST_SETTINGS_BYTES = 4_000_000
MOST_DATA_BYTES = 64_000_000
MOST_NESTING = 100
_MOST_JSON_MARKS = 5_000_000
_RETYPE = "It has a curly quote or a no-break space, as pasted text may: type a plain one."
_LONGEST_LOCATED = 200_000
"""Finding a mistake's line parses the text about twenty times."""


def read_user_text(path: Path, most_bytes: int = MOST_DATA_BYTES) -> str:
    try:
        with path.open("rb") as file:
            return read_user_stream(file, str(path), most_bytes)
    except OSError as error:
        raise UserError(f"Can't read {path}: {error.strerror}.") from error


def read_settings_text(path: Path) -> str:
    """For what the daemon or a hook reads, which must never wait on a pipe or a device."""
    if os.path.exists(path) and not (path.is_file() or path.is_dir()):
        raise UserError(f"{path} is a pipe or a device.", "Put an ordinary file in its place.")
    return read_user_text(path, MOST_SETTINGS_BYTES)


def read_user_stream(
    file: BinaryIO, name: str, most_bytes: int = MOST_DATA_BYTES, errors: str = "strict"
) -> str:
    """With a BOM or none, as UTF-8 or UTF-16, and with any line ending."""
    data = file.read(most_bytes + 1)
    if len(data) > most_bytes:
        raise UserError(f"{name} is larger than the limit of {most_bytes // 1_000_000} MB.")
    try:
        # It goes by the BOM or by where the zero bytes are, so it suits any text.
        text = data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}, line {line}: not UTF-8 text. Save it as UTF-8.") from error
    # A lone CR is content, unless the file has no other kind of line end.
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def check_json_size(text: str, name: str) -> None:
    """Parsed, a text of tiny values takes thirty times its size in memory."""
    if sum(map(text.count, ",[{")) > _MOST_JSON_MARKS:
        raise UserError(
            f"{name} has more than the limit of {_MOST_JSON_MARKS:,} commas and brackets.",
            "Split it.",
        )


def parse_json(text: str | bytes) -> object:
    """Raises ValueError, also past the limit on nesting."""
    try:
        return within_nesting(cast(object, json.loads(text)))
    except RecursionError:
        raise _too_deep() from None


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError, also past the limit on nesting."""
    import tomllib

    # The parser's time and memory grow with the square of a dotted key's length.
    if has_key_longer_than(text, MOST_NESTING):
        raise _too_deep()
    try:
        return within_nesting(tomllib.loads(text))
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


def within_nesting(value: T) -> T:
    """So that no code which walks the value later runs out of stack."""
    level: list[Any] = [value]
    for _ in range(MOST_NESTING + 1):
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
    return ValueError(f"nested more than {MOST_NESTING} levels deep")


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
