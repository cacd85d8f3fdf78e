"""Reading a whole file that a person wrote, however it was saved, within stated limits."""

import json
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

import msgspec

from .errors import UserError

T = TypeVar("T")

MOST_SETTINGS_BYTES = 4_000_000
MOST_DATA_BYTES = 64_000_000
MOST_NESTING = 100


def read_user_text(path: Path, most_bytes: int = MOST_DATA_BYTES) -> str:
    try:
        with path.open("rb") as file:
            return read_user_stream(file, str(path), most_bytes)
    except OSError as error:
        raise UserError(f"Can't read {path}: {error.strerror}.") from error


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


def parse_json(text: str | bytes) -> object:
    """Raises ValueError, also past the limit on nesting."""
    try:
        return within_nesting(cast(object, json.loads(text)))
    except RecursionError:
        raise _too_deep() from None


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError, also past the limit on nesting."""
    import tomllib

    try:
        return within_nesting(tomllib.loads(text))
    except RecursionError:
        raise _too_deep() from None


def read_toml(path: Path, shape: type[T]) -> T:
    text = read_user_text(path, MOST_SETTINGS_BYTES)
    try:
        return msgspec.convert(parse_toml(text), shape)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace("Object contains unknown", "Unknown")
        raise UserError(f"{path}, line {_line_of(str(error), text, shape)}: {problem}.") from error
    except ValueError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from error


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


def _line_of(problem: str, text: str, shape: type) -> int:
    """The parser keeps no positions, so find the fewest first lines that have the same problem."""
    lines = text.split("\n")
    line = len(lines)
    for count in range(line - 1, 0, -1):
        try:
            msgspec.convert(parse_toml("\n".join(lines[:count])), shape)
        except msgspec.ValidationError as error:
            line = count if str(error) == problem else line
            # A table that was cut short lacks keys, which says nothing.
            if line == count or "missing required" in str(error):
                continue
        except ValueError:
            continue
        break
    return line
