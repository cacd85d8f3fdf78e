"""Text that a command is given, in a file or a pipe, however it was saved."""

import sys

from ..core.errors import UserError
from ..core.userfiles import read_user_stream

STDIN = "-"


def input_name(source: str) -> str:
    return "standard input" if source == STDIN else source


def read_input(source: str, what: str, errors: str = "strict") -> str:
    """Return the text of a file or of standard input. `what` names it if there is none."""
    if source != STDIN:
        with open(source, "rb") as file:
            return read_user_stream(file, source, errors=errors)
    if sys.stdin is None or sys.stdin.isatty():
        raise UserError(f"Pipe {what} in, or name a file.")
    return read_user_stream(sys.stdin.buffer, input_name(source), errors=errors)
