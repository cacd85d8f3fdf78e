"""Finding the git repository that a folder belongs to, from its files and without running git."""

import os
from contextlib import suppress
from typing import NamedTuple


class Checkout(NamedTuple):
    top: str  # The root of this work tree.
    project: str  # The root of the main work tree, which differs in a linked worktree.


def find_checkout(folder: str) -> Checkout | None:
    """Return the repository at or above `folder`, or None if the folder does not exist."""
    return nearest_checkout(folder) if os.path.isdir(folder) else None


def nearest_checkout(folder: str) -> Checkout | None:
    """Return the repository at or above `folder`, which need not exist any more."""
    if not os.path.isabs(folder):
        return None
    home, top = os.path.expanduser("~"), folder
    while not os.path.exists(os.path.join(top, ".git")):
        top, below = os.path.dirname(top), top
        # Stop below the home folder, or a dotfiles repository would make one project of it all.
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
    """Return the checked-out branch: empty if HEAD is detached, None if this is no work tree."""
    head = _first_line(os.path.join(git_dir(top), "HEAD"))
    return head.partition("refs/heads/")[2] if head else None


def git_dir(top: str) -> str:
    """Return a work tree's git folder. In a worktree or submodule, `.git` is a file naming it."""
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
    """Return a regular file's first line. Anything else gives "", since a pipe could block."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return os.fsdecode(file.readline(4096).partition(b"\0")[0].strip())
    return ""
