"""`ctx-stats bench report`: a benchmark's verdicts and their evidence."""

import argparse
from pathlib import Path

from ...core.errors import UserError
from ..options import add_format, dollars
from ..output import add_output_options, chosen_format, open_output

_FORMATS = ("text", "md", "html", "json")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="DIR", help="the --out of `bench run`")
    add_format(parser, _FORMATS, "default: by the ending of --output, or else text")
    add_output_options(parser)
    parser.add_argument("--share", action="store_true", help="only numbers and public names")
    parser.add_argument(
        "--monthly-spend", type=dollars, metavar="USD", help="scale a repeated saving to a month"
    )


def run(args: argparse.Namespace) -> None:
    from ...bench.result_files import load_aggregate
    from ...views.bench.content import SHARING_NOTE
    from ...views.bench.formats import report_document, show_aggregate
    from ...views.bench.shareable import shareable_aggregate
    from ...views.terminal import Screen

    kind = chosen_format(args, _FORMATS, "md" if args.output else "text")
    if kind == "text" and args.output:
        raise UserError("--output takes --format md, html or json. Text goes to the terminal.")
    aggregate = load_aggregate(args.results)
    if args.share:
        aggregate = shareable_aggregate(aggregate)
    if kind != "text":
        page = report_document(aggregate, kind, shared=args.share, monthly_spend=args.monthly_spend)
        with open_output(args) as out:
            out.write(page)
        return
    screen = Screen()
    show_aggregate(screen, aggregate, args.monthly_spend)
    if args.share:
        screen.note(SHARING_NOTE)
