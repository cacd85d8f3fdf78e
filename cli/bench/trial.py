"""`ctx-stats bench trial`: become Claude Code, with a plugin on or off by a coin toss."""

import argparse
import os
import signal
import sys
import uuid
from typing import NoReturn

from ctxstats.bench import trial
from ctxstats.bench.trial import ClientArguments, _find_plugin, read_arguments
from ctxstats.cli.console import is_recording, read_store, warn
from ctxstats.clients.claude import hook_support
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.hooks.install import scope
from ctxstats.hooks.send_reports import send_reports
from ctxstats.queries.trials import ON, Assignment, assignment_of

_EPILOG = """\
Use it in place of `claude`. The side is not shown, so that it can't sway you.
A session resumed through it, by its id or with --continue, keeps its side.
`ctx-stats compare --trial PLUGIN` gives the result so far."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("plugin", metavar="PLUGIN", help="an installed plugin's name, or `runtime`")
    parser.add_argument(
        "words", nargs=argparse.REMAINDER, metavar="-- ARGS", help="passed on to Claude Code"
    )


def run(args: argparse.Namespace) -> int:
    program = hook_support.find_program()
    if program is None:
        raise UserError("Claude Code was not found. Put `claude` on your PATH.")
    words = args.words[1:] if args.words[:1] == ["--"] else args.words
    wish, paths = read_arguments(words), Paths.from_environment()
    subject = _find_plugin(args.plugin, program)
    assignment = _assign(paths, subject.name, wish)
    if assignment is None:
        _become([program, *words], {})

    switch = subject.switch(assignment.side == ON)
    ours = ["--settings", trial.settings_argument(paths, wish.settings, switch, assignment)]
    paths.create()
    if wish.forks or not wish.resumes:
        session = wish.session_id or str(uuid.uuid4())
        ours += [] if wish.session_id else ["--session-id", session]
        # The hook tags it too, but the user's settings may have turned hooks off.
        send_reports(paths, [trial.mark(session, assignment)])
    if not is_recording():
        warn("Nothing is recording. Run `ctx-stats install`, or `ctx-stats import` afterwards.")
    elif not scope.load(paths).covers(os.getcwd()):
        warn("This project is not recorded. `ctx-stats install --project` adds it.")
    _become([program, *ours, *wish.others], switch.env)


def _assign(paths: Paths, subject: str, wish: ClientArguments) -> Assignment | None:
    """None for a resumed session whose side can't be known: it runs as the user's settings say."""
    if not wish.resumes:
        return _earlier(paths, subject, wish.session_id) or trial.toss(subject)
    if earlier := _earlier(paths, subject, wish.resumed):
        return earlier
    if wish.resumed:
        warn(f"That session is not in the trial of {subject}, so it runs as usual and won't count.")
    else:
        warn(
            "The side must be set before a session is picked, so this one runs as usual and "
            "won't count. To keep it in the trial, use --resume with its id."
        )
    return None


def _earlier(paths: Paths, subject: str, session: str | None) -> Assignment | None:
    if not session:
        return None
    with read_store(paths) as store:
        assignment = assignment_of(store.db, session)
    return assignment if assignment and assignment.subject == subject else None


def _become(command: list[str], env: dict[str, str]) -> NoReturn:
    """The terminal, the signals and the exit code are then the client's own."""
    sys.stderr.flush()
    # Python ignores these, and a program that it starts would too.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(command[0], command, os.environ | env)
