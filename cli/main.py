"""The entry point: finds the command, and turns errors into messages and exit codes."""

import argparse
import os
import sys
from importlib import import_module

from .. import __version__
from ..errors import UserError, first_cause

GROUPS = {
    "Every day": {
        "show": "one session: its cost, routing, compactions and latencies",
        "sessions": "list sessions, the latest first",
        "search": "find a prompt, command, reply or result in any session",
        "usage": "tokens and dollars, by day, project, model, tool and more",
        "plugins": "what each plugin, hook and MCP server costs you",
        "export": "write sessions as JSON or Markdown",
    },
    "Set-up and health": {
        "install": "register the hooks and start the daemon",
        "uninstall": "remove the hooks and stop the daemon",
        "doctor": "check that events reach the store, and say what to fix",
        "demo": "play a sample session through a temporary recorder",
        "daemon": "run, start, stop or ask after the recorder",
    },
    "Looking deeper": {
        "signals": "list the signals and what each means",
        "explain": "a signal's meaning, and the calls behind its number",
    },
    "Data in and out": {
        "import": "read the logs of past Claude Code and Codex sessions",
        "emit": "send a plugin's report, as JSON on standard input",
        "annotate": "attach a task's relevant files, name or tags to a session",
        "store": "prune old text, forget a session or project, or rebuild",
    },
}
COMMANDS = {name: summary for group in GROUPS.values() for name, summary in group.items()}

_OVERVIEW = "what runs now, and what the week cost"
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: list[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    debug = "--debug" in words[: words.index("--") if "--" in words else None]
    if debug:
        words.remove("--debug")
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")
    try:
        code = _dispatch(words)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python would try to flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        if debug:
            raise
        _report(error)
        return 1
    return code


def parser_of(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ctx-stats" if command == "overview" else f"ctx-stats {command}",
        description=_sentence(COMMANDS.get(command, _OVERVIEW)),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        # An abbreviation would stop working when a later version adds a flag.
        allow_abbrev=False,
    )
    module = import_module(f".{command}{'_' if command == 'import' else ''}", __package__)
    module.configure(parser)
    parser.set_defaults(run=module.run)
    return parser


def _dispatch(words: list[str]) -> int:
    first = words[0] if words else ""
    if first in ("-h", "--help", "help"):
        print(_help())
        return 0
    if first == "--version":
        print(f"ctx-stats {__version__}")
        return 0
    if first in COMMANDS:
        parser = parser_of(first)
        prepare = parser.get_default("prepare")
        args = parser.parse_args(prepare(words[1:], parser) if prepare else words[1:])
    elif not first or first.startswith("-"):
        args = parser_of("overview").parse_args(words)
    else:
        from difflib import get_close_matches

        guess = "".join(f" Did you mean `{c}`?" for c in get_close_matches(first, COMMANDS, 1))
        print(f"ctx-stats: no command {first!r}.{guess} See `ctx-stats --help`.", file=sys.stderr)
        return 2
    return int(args.run(args))


def _help() -> str:
    lines = [
        "usage: ctx-stats [COMMAND] [OPTIONS]",
        "",
        "A flight recorder and honest scoreboard for Claude Code and its context plugins.",
        f"With no command: {_OVERVIEW}.",
    ]
    for title, commands in GROUPS.items():
        lines += ["", f"{title}:", *(f"  {name:<11}{text}" for name, text in commands.items())]
    lines += ["", "`ctx-stats COMMAND --help` gives its options. Also: --version, --debug."]
    return "\n".join(lines)


def _sentence(summary: str) -> str:
    return f"{summary[0].upper()}{summary[1:]}."


def _report(error: Exception) -> None:
    import sqlite3

    from ..paths import Paths
    from ..store.database import damaged
    from ..views.inert import inert

    error = first_cause(error)
    if isinstance(error, sqlite3.DatabaseError):
        error = damaged(Paths.from_environment().database, error)
    if isinstance(error, UserError):
        message = str(error)
    elif isinstance(error, OSError) and error.filename:
        message = f"{os.fsdecode(error.filename)}: {error.strerror}."
    else:
        message = f"unexpected {error!r}. Run it again with --debug, and please report it."
    print(f"ctx-stats: {inert(message)}", file=sys.stderr)
