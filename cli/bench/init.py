"""`ctx-stats bench init`: write a commented suite for the current repository."""

import argparse
import shlex
from pathlib import Path

from ...bench.repository import GitError, repository_root
from ...bench.suite import starter_suite
from ...core.errors import UserError
from ..console import new_screen

_FILE = "bench.toml"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", type=Path, default=_FILE, metavar="FILE", help=f"default: {_FILE}")


def run(args: argparse.Namespace) -> None:
    try:
        repo = repository_root(Path.cwd())
    except GitError as error:
        raise UserError(f"{error}\nRun this in the repository that the tasks are for.") from error
    args.file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with args.file.open("x", encoding="utf-8") as file:
            file.write(starter_suite(repo, args.file))
    except FileExistsError as error:
        raise UserError(f"{args.file} exists, and is left as it is. Name another file.") from error
    screen = new_screen()
    screen.line(f"Wrote {args.file}. Give its task a prompt, and a gate that fails today.")
    screen.next_step("Then", f"ctx-stats bench run {shlex.quote(str(args.file))} --rehearse")
