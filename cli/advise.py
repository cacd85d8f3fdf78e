"""`ctx-stats advise`: recurring waste by cost, and a plugin of recipes against it."""

import argparse
import os
from pathlib import Path
from sqlite3 import Connection

import msgspec
from ctxstats.bench.advice.recipes import generate_plugin, is_generated
from ctxstats.bench.advice.screens import show_plugin, show_ranking
from ctxstats.bench.advice.waste import rank_waste
from ctxstats.cli import options
from ctxstats.cli.console import is_recording, print_json, read_store, warn
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import counted
from ctxstats.core.userfiles import read_user_text
from ctxstats.queries.sessions import list_sessions
from ctxstats.sharing.summary import SharedEntry, shared_entry
from ctxstats.signals.report import Report
from ctxstats.store.filters import Filters
from ctxstats.store.sessions import load_report
from ctxstats.views.listings import show_nothing
from ctxstats.views.terminal import Screen
from msgspec import Struct
from msgspec.structs import asdict, replace

_ON_SCREEN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        type=Path,
        metavar="DIR",
        help="write a Claude Code plugin of recipes against this waste, and the same for Codex",
    )
    parser.add_argument(
        "--from",
        dest="source",
        type=Path,
        metavar="FILE",
        help="make that plugin from the JSON of `export --share`, and not from the store",
    )
    options.add_filters(parser)
    options.add_limit(parser, f"at most this many (default: {_ON_SCREEN}, or all with --json)")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    if args.plugin and args.limit:
        raise UserError("--limit can't be applied to --plugin, which takes all the advice.")
    if args.source:
        _generate(args, *_shared_in(args))
        return 0
    with read_store() as store:
        filters = options.filters_of(args, store.db)
        reports, left_out = _own_sessions(store.db, filters)
        screen = Screen()
        if not (reports or left_out or args.json):
            show_nothing(screen, recording=is_recording(), filtered=filters != Filters())
        elif args.plugin:
            shared = [shared_entry(each, f"session-{n}") for n, each in enumerate(reports, start=1)]
            _generate(args, shared, left_out, partial=store.partial)
        elif args.json:
            ranking = rank_waste(reports)
            ranking.advice = ranking.advice[: args.limit]
            store.print_json(**asdict(ranking), sessions_left_out=left_out)
        else:
            show_ranking(screen, rank_waste(reports), args.limit or _ON_SCREEN, store.short_id)
        if left_out and not args.json:
            screen.note(f"Left out: {counted(left_out, 'session')} of benchmarks or plugins.")
    return 0


def _own_sessions(db: Connection, filters: Filters) -> tuple[list[Report], int]:
    """The user's everyday sessions, and how many others matched."""
    sessions = list_sessions(db, filters)
    reports = (load_report(db, each.id) for each in sessions if not each.helper_of)
    # Advice needs none of the readings, which are most of a report's memory.
    own = [replace(each, signals={}) for each in reports]
    return own, len(sessions) - len(own)


class _Export(Struct):
    sessions: list[SharedEntry]


def _shared_in(args: argparse.Namespace) -> tuple[list[SharedEntry], int]:
    if not args.plugin:
        raise UserError("--from needs --plugin DIR.")
    options.refuse_filters(args, "the file of --from", "Give the filters to `export`.")
    try:
        text = read_user_text(Path(os.path.expanduser(args.source)))
        sessions = msgspec.json.decode(text, type=_Export).sessions
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(
            f"{args.source} is not a shared export: {error}. "
            "Make one with `ctx-stats export --share --all --output FILE.json`."
        ) from error
    own = [each for each in sessions if not each.helper_of]
    return own, len(sessions) - len(own)


def _generate(
    args: argparse.Namespace, shared: list[SharedEntry], left_out: int, partial: bool = False
) -> None:
    folder = Path(os.path.abspath(os.path.expanduser(args.plugin)))
    generated = generate_plugin(shared, folder)
    if args.json:
        print_json(
            partial=partial,
            sessions=len(shared),
            sessions_left_out=left_out,
            folder=str(folder) if generated.recipes else None,
            plugin=generated,
        )
    else:
        show_plugin(Screen(), generated, folder, len(shared))
    if not generated.recipes and is_generated(folder):
        warn(f"{folder} still holds the plugin that was generated earlier.")
