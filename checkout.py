"""Which git repository a folder belongs to, told from its files without running git."""

import os
from typing import NamedTuple


class Checkout(NamedTuple):
    top: str
    project: str
    """The main work tree: a linked worktree belongs to its repository's project."""


def find_checkout(folder: str) -> Checkout | None:
    if not os.path.isabs(folder) or not os.path.isdir(folder):
        return None
    home, top = os.path.expanduser("~"), folder
    while not os.path.exists(os.path.join(top, ".git")):
        top, below = os.path.dirname(top), top
        # A repository of dotfiles in the home does not make one project of all that is in it.
        if top in (below, home):
            return None
    return Checkout(top, _main_work_tree(top) or top)


def _main_work_tree(top: str) -> str | None:
    try:
        git_dir = os.path.join(top, _first_line(os.path.join(top, ".git")).removeprefix("gitdir: "))
        common = os.path.join(git_dir, _first_line(os.path.join(git_dir, "commondir")))
    except (OSError, ValueError):
        return None
    common = os.path.normpath(common)
    return os.path.dirname(common) if os.path.basename(common) == ".git" else common


def _first_line(path: str) -> str:
    with open(path, encoding="utf-8") as file:
        return file.readline(4096).strip()
