"""Which git repository a folder belongs to, told from its files without running git."""

import os
from contextlib import suppress
from typing import NamedTuple


class Checkout(NamedTuple):
    top: str
    project: str
    """The main work tree: a linked worktree belongs to its repository's project."""


def find_checkout(folder: str) -> Checkout | None:
    return nearest_checkout(folder) if os.path.isdir(folder) else None


def nearest_checkout(folder: str) -> Checkout | None:
    """Return the repository at or above `folder`, which need not exist any more."""
    if not os.path.isabs(folder):
        return None
    home, top = os.path.expanduser("~"), folder
    while not os.path.exists(os.path.join(top, ".git")):
        top, below = os.path.dirname(top), top
        # A repository of dotfiles in the home does not make one project of all that is in it.
        if top in (below, home):
            return None
    return Checkout(top, _main_work_tree(top) or top)


def worktrees_of(main: str) -> list[str]:
    """Return the linked worktrees that a repository lists, deleted ones included."""
    common = os.path.join(main, ".git")
    registry = os.path.join(common if os.path.isdir(common) else main, "worktrees")
    try:
        entries = [os.path.join(registry, name) for name in os.listdir(registry)]
    except (OSError, ValueError):
        return []
    named = ((entry, _first_line(os.path.join(entry, "gitdir"))) for entry in entries)
    return [os.path.dirname(os.path.normpath(os.path.join(e, file))) for e, file in named if file]


def branch_of(top: str) -> str | None:
    """Empty if none is checked out there, and None if it is no work tree."""
    head = _first_line(os.path.join(git_dir(top), "HEAD"))
    return head.partition("refs/heads/")[2] if head else None


def git_dir(top: str) -> str:
    """In a worktree or a submodule `.git` is a file that names it."""
    entry = os.path.join(top, ".git")
    named = _first_line(entry).removeprefix("gitdir: ")
    return os.path.join(top, named) if named else entry


def _main_work_tree(top: str) -> str | None:
    own = os.path.normpath(git_dir(top))
    registry = os.path.dirname(own)
    if os.path.basename(registry) != "worktrees":
        return None
    # The repository must name it too, or an archive could claim another project's data.
    known_as = os.path.join(own, _first_line(os.path.join(own, "gitdir")))
    if os.path.realpath(known_as) != os.path.join(os.path.realpath(top), ".git"):
        return None
    common = os.path.dirname(registry)
    return os.path.dirname(common) if os.path.basename(common) == ".git" else common


def _first_line(path: str) -> str:
    """Empty unless it is a regular file: a pipe would be waited on for ever."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return os.fsdecode(file.readline(4096).partition(b"\0")[0].strip())
    return ""
