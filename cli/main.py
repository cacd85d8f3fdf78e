"""The entry point: finds the command, and turns errors into messages and exit codes."""

import gc
import os
import sys

from .. import __version__
from ..core.install_info import own_folders, scripts_are_stale

TYPE_CHECKING = False  # Importing `typing` for it would slow the status line.
if TYPE_CHECKING:
    from .parser import Parser

GROUPS = {
    "Every day": {
        "show": "one session: its cost, routing, compactions and latencies",
        "watch": "running sessions, live: state, context, cost and calls",
        "sessions": "list sessions, the latest first",
        "search": "find a prompt, command, reply or result in any session",
        "read": "a session's conversation, with what each step cost",
        "usage": "tokens and dollars, by day, project, model, tool and more",
        "plugins": "what each plugin, hook and MCP server costs you",
    },
    "Set-up and health": {
        "install": "register the hooks and start the daemon",
        "uninstall": "remove the hooks and stop the daemon",
        "doctor": "check that events reach the store, and say what to fix",
        "demo": "play a sample session through a temporary recorder",
        "config": "each setting, where it came from, and the paths in use",
        "daemon": "run, start or stop the recorder, or show its status",
        "completion": "print a completion script for bash, zsh or fish",
        "help": "a command's options and examples",
    },
    "Looking deeper": {
        "ui": "a live web app: sessions, spend, search, plugins and what if",
        "limits": "what drained your plan's usage limit, and how much more fits",
        "signals": "list the signals and what each means",
        "explain": "a signal's meaning, and the calls behind its number",
        "compare": "sessions with and without a plugin, or by date, tag or model",
        "whatif": "what your sessions would have cost under other settings",
        "advise": "the few changes that would have saved most, and costly habits",
        "fix": "make such a change, see what it has saved, or take it back",
    },
    "Data in and out": {
        "import": "read the logs of past Claude Code and Codex sessions",
        "export": "write a page, a note or a table, whole or safe to share",
        "emit": "send a plugin's report, as JSON on standard input",
        "annotate": "attach a task's relevant files, name or tags to a session",
        "prices": "show your models' prices and their sources; update the list",
        "projects": "list your projects; join, split or rename them",
        "store": "prune old text, forget a session or project, or rebuild",
        "team": "send numbers to a team's server, and ask across all machines",
    },
    "Experiments": {
        "bench": "test whether a plugin helps: the same tasks with it and without",
        "eval": "score a plugin's answers or its analyzer, and judge sessions",
        "pack": "pick this project's files that are relevant to a task",
        "runtime": "keep sessions small: digests, tools, routing and snapshots",
    },
    "Integrations": {
        "statusline": "context, cost, cache and limits, for Claude Code's status line",
        "guard": "stop a session at a cap on cost, usage limit or subagents",
        "mcp": "let the agent ask about its own session, and search past ones",
    },
}
COMMANDS = {name: summary for group in GROUPS.values() for name, summary in group.items()}

OVERVIEW = "your total, the best change, and what runs now"
INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: list[str] | None = None) -> int:
    """Run a command and return its exit code. With no `argv`, also prepare the process's exit."""
    if argv is None:
        # Collect less often: most objects come from imports, and are never garbage.
        gc.set_threshold(10_000)
    words = list(sys.argv[1:] if argv is None else argv)
    debug = "--debug" in words[: words.index("--") if "--" in words else None]
    if debug:
        words.remove("--debug")
    _prepare_streams()
    try:
        return _run(words, debug)
    except BrokenPipeError:
        return _PIPE_CLOSED
    except OSError:
        if debug:
            raise
        return 1  # Not even the message could be written.
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        if argv is None:
            _discard_unwritable_output()
            _restore_default_sigint()
            gc.freeze()  # Spare Python a search of every object for cycles at exit.


def _prepare_streams() -> None:
    """Make printing safe on a closed stream, and for text that its encoding lacks."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # It was closed, and `print` would choose the other.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115 - open until the exit
        if reconfigure := getattr(getattr(sys, name), "reconfigure", None):
            reconfigure(errors="replace")


def _discard_unwritable_output() -> None:
    """Discard what can't be written, or Python's flush at exit would change the exit code."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _run(words: list[str], debug: bool) -> int:
    """Run the command, and print any error as a message unless `debug` is set."""
    try:
        try:
            return _dispatch(words)
        finally:
            sys.stdout.flush()  # Even when argparse exits after printing help.
    except (Exception, BaseExceptionGroup) as error:
        for kind in (KeyboardInterrupt, BrokenPipeError):  # A task group may have wrapped it.
            if BaseExceptionGroup("", [error]).subgroup(kind):
                raise kind from error
        if debug or not isinstance(error, Exception):
            raise
        from ..queries.errors import error_message

        print(f"ctx-stats: {error_message(error)}", file=sys.stderr)
        return 1


def _restore_default_sigint() -> None:
    """Let Ctrl-C kill the process, with no traceback, while Python waits for threads at exit."""
    import signal

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def parser_of(command: str, words: list[str] | None = None) -> "Parser":
    """Return a command's parser. Given `words`, it loads only the actions that they name."""
    from .parser import Parser

    prog = "ctx-stats" if command == "overview" else f"ctx-stats {command}"
    parser = Parser(prog=prog, description=as_sentence(COMMANDS.get(command, OVERVIEW)))
    parser.load(f"{__package__}.{'import_' if command == 'import' else command}", words)
    return parser


def _dispatch(words: list[str]) -> int:
    first = words[0] if words else ""
    # `install` rewrites everything itself, and its dry run must change nothing.
    if first != "install" and scripts_are_stale():
        from ..installer.upgrade import finish_upgrade

        finish_upgrade()
    if first in ("-h", "--help"):
        first = "help"
    if first == "--version":
        print(f"ctx-stats {__version__}")
        return 0
    if words == ["statusline"]:
        # It runs on every refresh of the client's screen, and argparse would double its time.
        from ..hooks.scripts import statusline

        return statusline.main(own_folders()[0])
    if first in COMMANDS:
        parser = parser_of(first, words[1:])
        prepare = parser.get_default("prepare")
        args = parser.parse_args(prepare(words[1:], parser) if prepare else words[1:])
    elif not first or first.startswith("-"):
        args = parser_of("overview").parse_args(words)
    else:
        from .parser import USAGE_ERROR, unknown_command

        print(unknown_command(first, COMMANDS), file=sys.stderr)
        return USAGE_ERROR
    return args.run(args) or 0


def as_sentence(summary: str) -> str:
    return f"{summary[0].upper()}{summary[1:]}."
