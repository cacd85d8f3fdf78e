"""`ctx-stats eval judge`: have a model give the four `llm-judge.*` scores."""

import argparse

from ctxstats.cli import options

_EPILOG = """\
Each score is one request through your own `claude -p`, billed to your account,
with no tools and no hooks. It sends stored, redacted text of the session. You
are shown how much, and asked first."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    add = parser.add_argument
    add("sessions", nargs="*", metavar="SESSION", help="the start of its id (default: the latest)")
    add("--all", action="store_true", help="every session of yours that the filters match")
    add("--signal", action="append", metavar="SIGNAL", help="only this judge; may be repeated")
    add("--model", default="sonnet", help="the judge (default: sonnet)")
    add("--again", action="store_true", help="also what is already judged")
    consent = parser.add_mutually_exclusive_group().add_argument
    consent("--dry-run", action="store_true", help="print all that would be sent; send nothing")
    consent("--yes", "-y", action="store_true", help="send without asking")
    options.add_filters(parser)
    options.add_json(parser)
    parser.set_defaults(refuse=parser.error)


def run(args: argparse.Namespace) -> int:
    if args.all and args.sessions:
        args.refuse("name sessions or pass --all, not both")
    if not (all(args.sessions) and args.model.strip()):
        args.refuse("a SESSION or the --model is empty")

    from ctxstats.cli.eval.judging import judge

    return judge(args)
