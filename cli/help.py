"""`ctx-stats help`: the list of commands, one command's help, or the whole reference."""

import argparse
from collections.abc import Iterator

from .examples import EXIT_CODES, examples_of
from .main import COMMANDS, GROUPS, OVERVIEW, as_sentence, parser_of
from .parser import USAGE_ERROR, sub_commands, unknown_command

_OPENING = f"""\
usage: ctx-stats [COMMAND] [OPTIONS]

A flight recorder and honest scoreboard for Claude Code and its context plugins.
With no command: {OVERVIEW}."""
_CLOSING = """\
`ctx-stats help COMMAND` has options and examples; `help --all` describes each.
--version prints the version, and --debug shows an error's traceback."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs="*", metavar="COMMAND", help="default: list them all")
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--all", action="store_true", help="say what every command does")
    forms.add_argument("--markdown", action="store_true", help="print the full reference")


def run(args: argparse.Namespace) -> None:
    if args.markdown:
        print(command_reference(), end="")
    elif not args.command:
        print(_command_list(args.all))
    elif args.command[0] in COMMANDS:
        parser_of(args.command[0], args.command[1:]).parse_args([*args.command[1:], "--help"])
    else:
        parser_of("help").exit(USAGE_ERROR, unknown_command(args.command[0], COMMANDS) + "\n")


def _command_list(in_full: bool) -> str:
    """List the commands. To fit a screen, only the first group has summaries unless `in_full`."""
    titles = list(GROUPS)
    described, named = (titles, []) if in_full else (titles[:1], titles[1:])
    blocks = [
        "\n".join([f"{title}:", *(f"  {name:<12}{text}" for name, text in GROUPS[title].items())])
        for title in described
    ]
    rest = "\n".join(f"{title + ':':<19}{' '.join(GROUPS[title])}" for title in named)
    return "\n\n".join(filter(None, [_OPENING, *blocks, rest, _CLOSING]))


def command_reference() -> str:
    """Return docs/commands.md, made from the parsers, since their help varies with Python."""
    from pathlib import Path
    from string import Template

    template = Path(__file__).parents[1] / "views/templates/commands.md"
    index = [
        f"| {title} | " + ", ".join(f"[`{name}`](#ctx-stats-{name})" for name in commands) + " |"
        for title, commands in GROUPS.items()
    ]
    return Template(template.read_text(encoding="utf-8")).substitute(
        index="\n".join(index),
        exit_codes="\n".join(f"| {code} | {meaning} |" for code, meaning in EXIT_CODES.items()),
        commands="\n\n".join(
            block for name in ("overview", *COMMANDS) for block in _markdown_blocks(parser_of(name))
        ),
    )


def _markdown_blocks(parser: argparse.ArgumentParser, summary: str = "") -> Iterator[str]:
    yield f"{'###' if summary else '##'} {parser.prog}"
    sentences = dict.fromkeys([summary and as_sentence(summary), parser.description])
    yield " ".join(filter(None, sentences))
    if rows := [_table_row(action) for action in parser._actions if _is_listed(action)]:
        yield "\n".join(["| argument | meaning |", "|---|---|", *rows])
    if parser.epilog:
        yield f"```text\n{parser.epilog}\n```"
    if examples := examples_of(parser.prog):
        yield "\n".join(["```sh", *examples, "```"])
    for text, inner in sub_commands(parser).values():
        yield from _markdown_blocks(inner, text)


def _is_listed(action: argparse.Action) -> bool:
    unlisted = (argparse._HelpAction, argparse._SubParsersAction)
    return not isinstance(action, unlisted) and action.help != argparse.SUPPRESS


def _table_row(action: argparse.Action) -> str:
    value = str(action.metavar or action.dest.upper())
    shapes = {0: "", "?": f"[{value}]", "*": f"[{value}…]", "+": f"{value}…", None: value}
    written = f"{', '.join(action.option_strings)} {shapes.get(action.nargs, value)}".strip()
    meaning = (action.help or "").replace("%%", "%")
    if action.choices:
        meaning += ". One of " + ", ".join(f"`{choice}`" for choice in action.choices)
    cells = (cell.replace("|", "\\|") for cell in (f"`{written}`", meaning))
    return f"| {' | '.join(cells)} |"
