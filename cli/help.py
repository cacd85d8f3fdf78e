"""`ctx-stats help`: the list of commands, one command's help, or the whole reference."""

import argparse

from ctxstats.cli.main import COMMANDS, GROUPS, OVERVIEW, parser_of
from ctxstats.cli.mistakes import no_command
from ctxstats.cli.parser import WRONG_USE

_OPENING = f"""\
usage: ctx-stats [COMMAND] [OPTIONS]

A flight recorder and honest scoreboard for Claude Code and its context plugins.
With no command: {OVERVIEW}."""
_CLOSING = """\
`ctx-stats help COMMAND` has options and examples; `help --all` sums up each.
--version prints the version, and --debug shows an error's traceback."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs="*", metavar="COMMAND", help="default: list them all")
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--all", action="store_true", help="say what every command does")
    forms.add_argument("--markdown", action="store_true", help="print the full reference")


def run(args: argparse.Namespace) -> int:
    if args.markdown:
        from ctxstats.cli.reference import command_reference

        print(command_reference(), end="")
    elif not args.command:
        print(_overall(args.all))
    elif args.command[0] in COMMANDS:
        parser_of(args.command[0]).parse_args([*args.command[1:], "--help"])
    else:
        parser = parser_of("help")
        parser.exit(WRONG_USE, no_command(args.command[0], COMMANDS) + "\n")
    return 0


def _overall(in_full: bool) -> str:
    """Past the first group only names, so that the everyday commands stay on a small screen."""
    titles = list(GROUPS)
    described, named = (titles, []) if in_full else (titles[:1], titles[1:])
    blocks = [
        "\n".join([f"{title}:", *(f"  {name:<12}{text}" for name, text in GROUPS[title].items())])
        for title in described
    ]
    rest = "\n".join(f"{title + ':':<19}{' '.join(GROUPS[title])}" for title in named)
    return "\n\n".join(filter(None, [_OPENING, *blocks, rest, _CLOSING]))
