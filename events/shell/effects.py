"""The facts taken from a shell command."""

import msgspec

# In `Effects.undoes`: every change in the working tree.
EVERYTHING = "*"


class FileRead(msgspec.Struct, frozen=True, array_like=True):
    """Lines of a file that the agent saw: 1-based and inclusive, to the end if `last` is None.

    `partial` means that it saw some of them, and which is unknown.
    """

    path: str
    first: int = 1
    last: int | None = None
    partial: bool = False


class Effects(msgspec.Struct, frozen=True):
    """What a command would do if every part of it ran. No tuple repeats an entry.

    `programs` leaves out wrappers (`sudo`, `uv run`, `bash -c`) and changes of folder.
    """

    reads: tuple[FileRead, ...] = ()
    edits: tuple[str, ...] = ()
    undoes: tuple[str, ...] = ()
    searches: bool = False
    searched: tuple[str, ...] = ()
    verifies: bool = False
    pipes_check: bool = False
    """A check's output goes into a pipe."""
    outlasts_check: bool = False
    """Another command runs after a check, even if that failed."""
    commits: bool = False
    programs: tuple[str, ...] = ()
