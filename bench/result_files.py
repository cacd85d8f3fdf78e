"""Read and write one file of a results folder. Each JSON file records its format version."""

from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from ..core.errors import UserError
from ..core.files import write_private
from ..core.paths import make_folders
from ..core.userfiles import check_json_size, read_user_text
from ..stats.results import Aggregate

T = TypeVar("T")

FORMAT = 1
AGGREGATE = "aggregate.json"


class _Versioned(Struct):
    schema: int = FORMAT


def load_aggregate(path: Path) -> Aggregate:
    """Return the results in a folder that `bench run` wrote, or in its `aggregate.json`."""
    if aggregate := read_result(path if path.is_file() else path / AGGREGATE, Aggregate):
        return aggregate
    raise UserError(f"{path} has no {AGGREGATE}. Give the folder that `bench run --out` wrote.")


def read_result(path: Path, shape: type[T]) -> T | None:
    """Return a JSON file's content, or None if there is no such file. Raises UserError."""
    if not path.is_file():
        return None
    text = read_user_text(path)
    check_json_size(text, str(path))
    try:
        # Check the version first, since a later format need not fit the shape at all.
        if (found := msgspec.json.decode(text, type=_Versioned).schema) > FORMAT:
            raise UserError(f"{path} has format {found}, from a newer ctx-stats. Upgrade this one.")
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise damaged_error(path, str(error)) from error


def damaged_error(path: Path, cause: str) -> UserError:
    advice = "The same `bench run` writes it again"
    if path.name != AGGREGATE:
        advice = "Restore it, or use a new --out"
    return UserError(f"{path} is damaged ({cause}). {advice}.")


def write_result(path: Path, content: object) -> None:
    """Replace a file whole: with text as it is, or with anything else as JSON."""
    make_folders(path.parent)
    if isinstance(content, str):
        write_private(path, content.encode())
    else:
        encoded = msgspec.json.encode({"schema": FORMAT, **msgspec.to_builtins(content)})
        write_private(path, msgspec.json.format(encoded, indent=2) + b"\n")
