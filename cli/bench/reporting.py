"""The options and the output of a benchmark's report, for `bench report` and `bench judge`."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...core.errors import UserError
from ..options import add_format, dollars
from ..output import add_output_options, chosen_format, open_output

if TYPE_CHECKING:
    from ...stats.results import Aggregate

_FORMATS = ("text", "md", "html", "json")


def add_options(parser: argparse.ArgumentParser) -> None:
    add_format(parser, _FORMATS, "default: by the ending of --output, or else text")
    add_output_options(parser)
    parser.add_argument("--share", action="store_true", help="only numbers and public names")
    parser.add_argument(
        "--monthly-spend", type=dollars, metavar="USD", help="scale a repeated saving to a month"
    )


def write_report(args: argparse.Namespace, load: Callable[[], "Aggregate"]) -> None:
    from ...views.bench.content import SHARING_NOTE
    from ...views.bench.formats import report_document, show_aggregate
    from ...views.bench.shareable import shareable_aggregate
    from ...views.terminal import Screen

    kind = chosen_format(args, _FORMATS, "md" if args.output else "text")
    if kind == "text" and args.output:
        raise UserError("--output takes --format md, html or json. Text goes to the terminal.")
    aggregate = shareable_aggregate(load()) if args.share else load()
    if kind != "text":
        page = report_document(aggregate, kind, shared=args.share, monthly_spend=args.monthly_spend)
        with open_output(args) as out:
            out.write(page)
        return
    screen = Screen()
    show_aggregate(screen, aggregate, args.monthly_spend)
    if args.share:
        screen.note(SHARING_NOTE)
