"""`ctx-stats completion`: a completion script for a shell, made from the parsers."""

import argparse

from .main import COMMANDS, parser_of
from .parser import Parser, sub_commands

EPILOG = """\
bash needs the bash-completion package to load that folder, and zsh needs
`fpath+=~/.zfunc` before `compinit`. Write it again after an upgrade."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell to print it for")


def run(args: argparse.Namespace) -> None:
    import shtab

    print(shtab.complete(_every_command(), args.shell))


def _every_command() -> argparse.ArgumentParser:
    """Return one parser for all commands. Only completion needs it, as it imports them all."""
    root = parser_of("overview")
    root.add_argument("--version", action="store_true", help="print the version")
    commands = root.add_subparsers()
    for name, summary in COMMANDS.items():
        own = parser_of(name)
        parser = commands.add_parser(name, help=summary, parents=[own], add_help=False)
        parser.description = summary
        _offer_reserved_words(parser, own)
        _offer_values(parser)
    return root


def _offer_reserved_words(parser: argparse.ArgumentParser, own: Parser) -> None:
    """Put a command's reserved words in the place of its argument, as actions that shtab knows."""
    if not own.reserved_words:
        return
    for argument in parser._get_positional_actions():
        parser._remove_action(argument)
    actions = parser.add_subparsers()
    for word, (summary, inner) in own.reserved_words.items():
        actions.add_parser(word, help=summary, parents=[inner], add_help=False)


def _offer_values(parser: argparse.ArgumentParser) -> None:
    """Tell shtab which arguments take a signal, a command, a folder or a file."""
    import shtab

    from ..signals.catalogue import SIGNALS

    # A signal goes by its id, or by its name without the section.
    signals = sorted({*SIGNALS, *(signal.partition(".")[2] for signal in SIGNALS)})
    for action in parser._actions:
        if action.metavar == "SIGNAL":
            action.choices = signals
        elif action.metavar == "COMMAND":
            action.choices = list(COMMANDS)
        elif action.metavar == "FOLDER" or action.dest == "project":
            action.complete = shtab.DIRECTORY  # type: ignore[attr-defined]
        elif action.metavar in ("PATH", "FILE") or action.dest == "file":
            action.complete = shtab.FILE  # type: ignore[attr-defined]
    for summary, inner in sub_commands(parser).values():
        inner.description = summary
        _offer_values(inner)
