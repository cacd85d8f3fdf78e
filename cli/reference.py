"""docs/commands.md, made from the parsers. Not from their help, which varies with Python."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from string import Template

from ctxstats.cli.examples import EXIT_CODES, examples_of
from ctxstats.cli.main import COMMANDS, GROUPS, parser_of
from ctxstats.cli.parser import sub_commands


def command_reference() -> str:
    template = Path(__file__).parents[1] / "views/templates/commands.md"
    index = [
        f"| {title} | " + ", ".join(f"[`{name}`](#ctx-stats-{name})" for name in commands) + " |"
        for title, commands in GROUPS.items()
    ]
    return Template(template.read_text(encoding="utf-8")).substitute(
        index="\n".join(index),
        exit_codes="\n".join(f"| {code} | {meaning} |" for code, meaning in EXIT_CODES.items()),
        commands="\n\n".join(
            block for name in ("overview", *COMMANDS) for block in _blocks(parser_of(name))
        ),
    )


def _blocks(parser: argparse.ArgumentParser, summary: str = "") -> Iterator[str]:
    yield f"{'###' if summary else '##'} {parser.prog}"
    sentence = summary and f"{summary[0].upper()}{summary[1:]}."
    yield " ".join(filter(None, [sentence, parser.description]))
    if rows := [_row(action) for action in parser._actions if _is_listed(action)]:
        yield "\n".join(["| argument | meaning |", "|---|---|", *rows])
    if parser.epilog:
        yield f"```text\n{parser.epilog}\n```"
    if examples := examples_of(parser.prog):
        yield "\n".join(["```sh", *examples, "```"])
    for text, inner in sub_commands(parser).values():
        yield from _blocks(inner, text)


def _is_listed(action: argparse.Action) -> bool:
    unlisted = (argparse._HelpAction, argparse._SubParsersAction)
    return not isinstance(action, unlisted) and action.help != argparse.SUPPRESS


def _row(action: argparse.Action) -> str:
    value = str(action.metavar or action.dest.upper())
    shapes = {0: "", "?": f"[{value}]", "*": f"[{value}…]", "+": f"{value}…", None: value}
    written = f"{', '.join(action.option_strings)} {shapes.get(action.nargs, value)}".strip()
    meaning = (action.help or "").replace("%%", "%").replace("|", "\\|")
    if action.choices:
        meaning += ". One of " + ", ".join(f"`{choice}`" for choice in action.choices)
    return f"| `{written}` | {meaning} |"
