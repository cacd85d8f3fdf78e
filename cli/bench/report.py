"""`ctx-stats bench report`: a benchmark's verdicts and their evidence."""

import argparse
from pathlib import Path

import msgspec
from ctxstats.bench.result_files import AGGREGATE, read_result
from ctxstats.cli.amounts import dollars
from ctxstats.cli.output import add_output_options, chosen_format, open_output
from ctxstats.core.errors import UserError
from ctxstats.stats.results import Aggregate
from ctxstats.views.json_output import json_document

_FORMATS = ("text", "md", "html", "json")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="DIR", help="the --out of `bench run`")
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument(
        "--format", choices=_FORMATS, help="default: by the ending of --output, or else text"
    )
    forms.add_argument(
        "--json", dest="format", action="store_const", const="json", help="print one JSON object"
    )
    add_output_options(parser)
    parser.add_argument("--share", action="store_true", help="only numbers and public names")
    parser.add_argument(
        "--monthly-spend", type=dollars, metavar="USD", help="scale a repeated saving to a month"
    )


def run(args: argparse.Namespace) -> int:
    from ctxstats.views.bench.content import SHARING_NOTE
    from ctxstats.views.bench.formats import show_aggregate
    from ctxstats.views.bench.shareable import shareable_aggregate
    from ctxstats.views.terminal import Screen

    kind = chosen_format(args, _FORMATS, "md" if args.output else "text")
    if kind == "text" and args.output:
        raise UserError("--output takes --format md, html or json. Text goes to the terminal.")
    aggregate = _load(args.results)
    if args.share:
        aggregate = shareable_aggregate(aggregate)
    if kind != "text":
        with open_output(args) as out:
            out.write(_document(aggregate, kind, args.share, args.monthly_spend))
        return 0
    screen = Screen()
    show_aggregate(screen, aggregate, args.monthly_spend)
    if args.share:
        screen.note(SHARING_NOTE)
    return 0


def _document(aggregate: Aggregate, kind: str, shared: bool, spend: float | None) -> bytes:
    from ctxstats.views.bench.content import SHARING_NOTE, build_report, monthly_saving
    from ctxstats.views.bench.formats import _markdown, _page

    if kind != "json":
        write = _page if kind == "html" else _markdown
        return write(build_report(aggregate, spend), shared=shared).encode()
    content = msgspec.to_builtins(aggregate) | ({"left_out": SHARING_NOTE} if shared else {})
    if spend is not None:
        for name, result in aggregate.arms.items():
            saving = monthly_saving(result, aggregate.measure, spend)
            content["arms"][name]["monthly_saving_usd"] = saving
    return json_document(**content)


def _load(place: Path) -> Aggregate:
    if aggregate := read_result(place if place.is_file() else place / AGGREGATE, Aggregate):
        return aggregate
    raise UserError(f"{place} has no {AGGREGATE}. Give the folder that `bench run --out` wrote.")
