"""Text that a command is given, in a file or a pipe, however it was saved."""

import json
import sys

from ..errors import UserError

STDIN = "-"

_LARGEST_BYTES = 32_000_000


def input_name(source: str) -> str:
    return "standard input" if source == STDIN else source


def read_input(source: str, what: str, errors: str = "strict") -> str:
    """`what` names the content, for someone who forgot to give any."""
    data, name = _read(source, what), input_name(source)
    if len(data) > _LARGEST_BYTES:
        raise UserError(f"{name} is larger than {_LARGEST_BYTES // 1_000_000} MB.")
    try:
        # It goes by the BOM or by where the zero bytes are, so it suits any text.
        text = data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}, line {line}: not UTF-8 text. Save it as UTF-8.") from error
    # A lone CR is content, unless the file has no other kind of line end.
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def _read(source: str, what: str) -> bytes:
    if source != STDIN:
        with open(source, "rb") as file:
            return file.read(_LARGEST_BYTES + 1)
    if sys.stdin is None or sys.stdin.isatty():
        raise UserError(f"Pipe {what} in, or name a file.")
    return sys.stdin.buffer.read(_LARGEST_BYTES + 1)
