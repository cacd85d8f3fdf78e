"""`ctx-stats help`: the list of commands, one command's help, or the whole reference."""

import argparse

from .main import COMMANDS, GROUPS, OVERVIEW, parser_of
from .mistakes import no_command
from .parser import WRONG_USE

_OPENING = f"""\
usage: ctx-stats [COMMAND] [OPTIONS]

A flight recorder and honest scoreboard for Claude Code and its context plugins.
With no command: {OVERVIEW}."""
_CLOSING = """\
`ctx-stats help COMMAND` gives its options and examples.
--version prints the version, and --debug shows an error's traceback.
Exit codes: 0 done, 1 failed, 2 wrong use, 130 Ctrl-C, 141 closed pipe."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs="*", metavar="COMMAND", help="default: list them all")
    parser.add_argument("--markdown", action="store_true", help="print the full reference")


def run(args: argparse.Namespace) -> int:
    if args.markdown:
        from .reference import command_reference

        print(command_reference(), end="")
    elif not args.command:
        print(_overall())
    elif args.command[0] in COMMANDS:
        parser_of(args.command[0]).parse_args([*args.command[1:], "--help"])
    else:
        parser = parser_of("help")
        parser.exit(WRONG_USE, no_command(args.command[0], COMMANDS) + "\n")
    return 0


def _overall() -> str:
    groups = [
        "\n".join([f"{title}:", *(f"  {name:<12}{text}" for name, text in commands.items())])
        for title, commands in GROUPS.items()
    ]
    return "\n\n".join([_OPENING, *groups, _CLOSING])
