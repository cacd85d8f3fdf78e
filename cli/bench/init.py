"""`ctx-stats bench init`: write a suite for the current repository."""

from __future__ import annotations

import argparse
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import UserError
from ...core.formatting import counted, time_span
from ...core.sanitize import one_line
from .. import options
from ..console import new_screen, print_json, say

if TYPE_CHECKING:
    from ...bench.history.search import Candidate, Ending, Search

EPILOG = """\
--from-history runs the tests of past commits, as you, in throw-away clones. It
keeps a commit if they fail before it and pass after. No model is run."""

_FILE = "bench.toml"
_MAX_TASKS = 200
_SECONDS = 1_800


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", type=Path, default=_FILE, metavar="FILE", help=f"default: {_FILE}")
    text = "the arm: an installed plugin, a plugin's folder, or `runtime`"
    add("--plugin", type=options.name, metavar="NAME", help=text)
    text = "make up to N tasks from commits that changed code and tests"
    add("--from-history", type=_task_count, metavar="N", help=text)
    text = "the command that runs the tests; {tests} stands for a commit's own"
    add("--gate", type=_command, metavar="CMD", help=text)
    add("--setup", type=_command, metavar="CMD", help="the command that prepares a fresh clone")
    text = f"for all of --from-history (default: {_SECONDS})"
    add("--time-limit", type=options.seconds, metavar="SECONDS", help=text)
    options.add_json(parser)


def _task_count(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= _MAX_TASKS):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {_MAX_TASKS}")
    return int(text)


def _command(text: str) -> str:
    if not text.strip() or text.encode(errors="replace").decode() != text:
        raise argparse.ArgumentTypeError("the command is empty, or is not UTF-8 text")
    return text


def run(args: argparse.Namespace) -> int:
    from ...bench.history.gates import TESTS_PLACEHOLDER
    from ...bench.history.screens import show_search
    from ...bench.starter import arm_for, repeats_for, starter_suite

    if not args.from_history and (args.time_limit or TESTS_PLACEHOLDER in (args.gate or "")):
        args.refuse(f"--time-limit, and {TESTS_PLACEHOLDER} in --gate, need --from-history N")
    repo = _repository()
    _check_writable(args.file)
    arm = arm_for(args.plugin, repo, args.file)
    search, ending = _search(repo, args) if args.from_history else (None, None)
    tasks, candidates = (search.tasks, search.candidates) if search else ([], [])
    if is_written := bool(tasks or not search):
        keys = {"commit": search.head} if search else {"gate": args.gate, "setup": args.setup}
        _write(args.file, starter_suite(repo, args.file, arm, tasks=tasks, **keys))
    if args.json:
        print_json(
            file=str(args.file) if is_written else None,
            arm=arm.name,
            repeats=repeats_for(len(tasks)) if tasks else None,
            tasks=[task.id for task in tasks],
            dropped=[each for each in candidates if each.reason],
            ended_by=ending,
        )
        return 0 if is_written else 1
    screen, command = new_screen(), f"ctx-stats bench run {shlex.quote(str(args.file))}"
    if ending:
        show_search(screen, candidates, ending)
    if tasks:
        size = f"{counted(len(tasks), 'task')} of {repeats_for(len(tasks))} repeats"
        advice = "Read its prompts." if args.plugin else "That arm is an example: put in your own."
        screen.line(f"Wrote {args.file}: {size}, for the arm {arm.name}. {advice}")
        screen.next_step("See the likely spend:", f"{command} --dry-run")
    elif is_written:
        screen.line(f"Wrote {args.file}. Give its task a prompt, and a gate that fails today.")
        screen.next_step("Then", f"{command} --rehearse")
    else:
        screen.line("Nothing was written. Without --from-history, you get a suite to fill in.")
    return 0 if is_written else 1


def _repository() -> Path:
    from ...bench.repository import GitError, repository_root

    try:
        return repository_root(Path.cwd())
    except GitError as error:
        raise UserError(f"{error}\nRun this in the repository that the tasks are for.") from error


def _check_writable(file: Path) -> None:
    """Refuse the file now, and not after minutes of tests."""
    if os.path.lexists(file):
        raise _exists_error(file)
    folder = next(each for each in file.absolute().parents if os.path.lexists(each))
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise UserError(f"Can't write {file}: {folder} is no folder that you may write in.")


def _write(file: Path, text: str) -> None:
    try:
        content = text.encode()
    except UnicodeEncodeError as error:
        raise UserError("A path in the suite is not UTF-8 text. Rename its folder.") from error
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with file.open("xb") as opened:
            opened.write(content)
    except FileExistsError as error:
        raise _exists_error(file) from error


def _exists_error(file: Path) -> UserError:
    return UserError(f"{file} exists, and is left as it is. Name another file.")


def _search(repo: Path, args: argparse.Namespace) -> tuple[Search, Ending]:
    from ...bench.history.gates import Gates
    from ...bench.history.screens import REASONS
    from ...bench.history.search import Search
    from ...bench.repository import GitError, full_commit_id

    def show_progress(candidate: Candidate, is_done: bool) -> None:
        if not is_done:
            say(f"{candidate.commit[:8]} {one_line(candidate.subject, 70)}")
        elif candidate.reason:
            say(f"  dropped: {REASONS[candidate.reason]}")
        else:
            say(f"  kept: {len(search.tasks)} of {args.from_history}")

    try:
        head = full_commit_id(repo, "HEAD")
    except GitError as error:
        raise UserError(f"{repo} has no commit yet, so no history to make tasks from.") from error
    seconds = args.time_limit or _SECONDS
    say("This repository's tests will now run, as you, in throw-away clones.")
    say(f"It stops after about {time_span(seconds)}. Ctrl-C keeps the tasks found so far.\n")
    search = Search(repo, head, Gates(repo, args.gate, args.setup), seconds)
    try:
        ending = search.run(args.from_history, show_progress)
    except KeyboardInterrupt:
        if not search.tasks:
            raise
        ending = "interrupted"
    say()
    return search, ending
