"""`ctx-stats store`: prune old text, forget sessions, or rebuild what is derived."""

import argparse
from contextlib import suppress

from ctxstats.cli import deleting
from ctxstats.cli.console import upgrade_store
from ctxstats.cli.progress import perform_with_progress
from ctxstats.core.paths import Paths
from ctxstats.core.protocol import Rebuild
from ctxstats.queries.times import cutoff
from ctxstats.store.database import DamagedStoreError


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)

    prune = actions.add_parser("prune", help="drop old text; every number stays")
    prune.description = "With no option, the limits under [store] in config.toml apply."
    prune.add_argument(
        "--older-than", type=cutoff, metavar="WHEN", help="such as 90d, 6mo or 2026-01-31"
    )
    prune.add_argument(
        "--max-megabytes",
        type=_megabytes,
        metavar="N",
        help="until the store is no larger; the last 7 days stay",
    )
    deleting.add_options(prune)
    prune.set_defaults(act=_prune)

    forget = actions.add_parser("forget", help="remove sessions for good")
    forget.add_argument("sessions", nargs="*", metavar="SESSION", help="the start of its id")
    forget.add_argument("--project", help="every session so far of this project")
    deleting.add_options(forget)
    forget.set_defaults(act=_forget)

    rebuild = actions.add_parser(
        "rebuild", help="work out every table again; recover a damaged store"
    )
    rebuild.set_defaults(act=_rebuild)


def run(args: argparse.Namespace) -> int:
    args.act(args, Paths.from_environment())
    return 0


def _prune(args: argparse.Namespace, paths: Paths) -> None:
    from ctxstats.cli.pruning import prune

    prune(args, paths)


def _forget(args: argparse.Namespace, paths: Paths) -> None:
    from ctxstats.cli.forgetting import forget

    forget(args, paths)


def _rebuild(_: argparse.Namespace, paths: Paths) -> None:
    from ctxstats.cli.recovering import recover_store
    from ctxstats.store.recovery import is_damaged

    with suppress(DamagedStoreError):
        upgrade_store(paths)
    if is_damaged(paths.database):
        recover_store(paths)
        return
    perform_with_progress(paths, Rebuild())
    print("Rebuilt the readings, the tables and the search index from the events.")


def _megabytes(text: str) -> float:
    try:
        if 0 < (megabytes := float(text)) < 1e9:
            return megabytes
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above zero")
