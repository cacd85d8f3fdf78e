"""The errors of questions, and the message that a user gets for any exception."""

import errno
import os
import sqlite3
from typing import Literal

from ..core.errors import UserError, first_cause
from ..core.paths import Paths
from ..core.sanitize import sanitize
from ..store.database import explain_error, hidden_damage

Listing = Literal["sessions", "projects", "signals"]


class NotFoundError(UserError):
    """Nothing has the name that the user gave.

    `problem` suits any interface. `fix` names the command that lists the known names, so another
    interface gives its own advice, by `listing`.
    """

    def __init__(self, problem: str, listing: Listing) -> None:
        super().__init__(problem, f"`ctx-stats {listing}` lists them.")
        self.listing = listing


def error_message(error: Exception) -> str:
    """Return what went wrong and what to do next, safe to print on a terminal."""
    error = first_cause(error)
    if isinstance(error, sqlite3.DatabaseError):
        error = explain_error(Paths.from_environment().database, error)
    elif isinstance(error, TypeError | ValueError):
        error = hidden_damage(Paths.from_environment().database) or error
    if isinstance(error, UserError):
        message = str(error)
    elif isinstance(error, OSError) and error.filename:
        message = f"{os.fsdecode(error.filename)}: {error.strerror}."
    elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        message = f"Can't write the output: {error.strerror}. Make room, then run this again."
    elif isinstance(error, MemoryError):
        message = "Ran out of memory. Give it less at a time: a smaller file, or fewer sessions."
    elif isinstance(error, UnicodeEncodeError):
        message = f"'{error.object[:200]}' is not valid text. Give it as UTF-8."
    elif isinstance(error, RuntimeError) and "home directory" in str(error):
        message = "Can't find the home folder. Set HOME, and check any path that starts with ~."
    else:
        message = f"unexpected {error!r}. Run it again with --debug, and please report it."
    return sanitize(message)
