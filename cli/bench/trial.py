"""`ctx-stats bench trial`: start Claude Code, with a plugin or a fix on or off by a coin toss."""

import argparse
import os
import signal
import sys
from typing import NoReturn

from ...bench.trial import (
    ClientArguments,
    earlier_assignment,
    find_plugin,
    prepare_launch,
    read_arguments,
    toss,
)
from ...clients.claude import hook_support
from ...core.errors import UserError
from ...core.paths import Paths
from ...hooks.install import scope
from ...queries.trials import Assignment
from ..console import is_recording, read_store, warn

EPILOG = """\
Use it in place of `claude`. The side is not shown, so that it can't sway you.
A session resumed through it, by its id or with --continue, keeps its side.
`ctx-stats compare --trial PLUGIN` gives the result so far."""


def configure(parser: argparse.ArgumentParser) -> None:
    text = "an installed plugin's name, `runtime`, or a fix's id"
    parser.add_argument("plugin", metavar="PLUGIN", help=text)
    parser.add_argument(
        "words", nargs=argparse.REMAINDER, metavar="-- ARGS", help="passed on to Claude Code"
    )


def run(args: argparse.Namespace) -> None:
    program = hook_support.find_program()
    if program is None:
        raise UserError("Claude Code was not found. Put `claude` on your PATH.")
    words = args.words[1:] if args.words[:1] == ["--"] else args.words
    arguments, paths = read_arguments(words), Paths.from_environment()
    plugin = find_plugin(args.plugin, program, words)
    if plugin.warning:
        warn(f"on one side of this trial: {plugin.warning}")
    assignment = _assign(paths, plugin.name, arguments)
    if assignment is None:
        _exec_client([program, *words], {})
    words, env = prepare_launch(paths, plugin, assignment, arguments)
    if not is_recording():
        warn("Nothing is recording. Run `ctx-stats install`, or `ctx-stats import` afterwards.")
    elif not scope.load(paths).covers(os.getcwd()):
        warn("This project is not recorded. `ctx-stats install --project` adds it.")
    _exec_client([program, *words], env)


def _assign(paths: Paths, plugin: str, arguments: ClientArguments) -> Assignment | None:
    """Return the session's side, or warn and return None if it resumes one that has none."""
    if session := arguments.resumed if arguments.resumes else arguments.session_id:
        with read_store(paths) as store:
            if earlier := earlier_assignment(store.db, plugin, session):
                return earlier
    if not arguments.resumes:
        return toss(plugin)
    if arguments.resumed:
        warn(f"That session is not in the trial of {plugin}, so it runs as usual and won't count.")
    else:
        warn(
            "The side must be set before a session is picked, so this one runs as usual and "
            "won't count. To keep it in the trial, use --resume with its id."
        )
    return None


def _exec_client(command: list[str], env: dict[str, str]) -> NoReturn:
    """Replace this process with the client, which then owns the terminal, signals and exit code."""
    sys.stderr.flush()
    # Python ignores these, and a program that it starts would too.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(command[0], command, os.environ | env)
