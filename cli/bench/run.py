"""`ctx-stats bench run`: run a suite, or only plan it or rehearse it."""

import argparse
from pathlib import Path

from ctxstats.cli import options
from ctxstats.cli.amounts import dollars

_EPILOG = """\
Each run is a real session of the suite's model, billed to your account. The agent,
the suite's set-ups, gates and plugins, and the repository's own hooks all run
commands as you. The same command again resumes where it stopped."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    add = parser.add_argument
    add("suite", type=Path, metavar="SUITE", help="a file such as `bench init` writes")
    add("--out", type=Path, metavar="DIR", help="for the results: a new folder, or one to resume")
    add("--max-cost", type=dollars, metavar="USD", help="stop once DIR's runs have cost this")
    free = parser.add_mutually_exclusive_group().add_argument
    free("--dry-run", action="store_true", help="show the plan and likely spend; run nothing")
    free("--rehearse", action="store_true", help="run each set-up and gate, with no model")
    options.add_json(parser)
    parser.set_defaults(refuse=parser.error)


def run(args: argparse.Namespace) -> int:
    if not (args.out or args.dry_run or args.rehearse):
        args.refuse("--out DIR is required, unless you pass --dry-run or --rehearse")

    from ctxstats.bench import screens
    from ctxstats.bench.suite_checks import SuiteError, load_checked_suite
    from ctxstats.cli.bench import running

    suite = load_checked_suite(args.suite)
    act = screens.rehearse if args.rehearse else screens.dry_run if args.dry_run else running.run
    try:
        return act(suite, args)
    except SuiteError as mistake:
        raise mistake.located(args.suite) from mistake
