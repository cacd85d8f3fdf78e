"""`ctx-stats advise`: the changes worth making, costly habits, and a plugin against those."""

import argparse
import os
import time
from pathlib import Path
from sqlite3 import Connection

from msgspec.structs import asdict

from ..bench.advice.recipes import (
    generate_plugin,
    install_command,
    is_generated,
    read_shared_export,
)
from ..bench.advice.screens import show_plugin, show_ranking
from ..core.errors import UserError
from ..core.formatting import counted
from ..events.changes import Change, Lever
from ..queries.sessions import unread_sessions
from ..queries.waste import everyday_reports, rank_waste
from ..queries.whatif import Replay, Replays
from ..sharing.summary import SharedEntry, shared_entry
from ..store.filters import Filters
from ..views.terminal import Screen
from ..views.whatif_json import whatif_json
from ..views.whatif_screen import show_changes
from . import options
from .console import print_json, read_store, show_nothing, warn
from .savings import ThisMachine

_DEFAULT_HABITS = 3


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
    options.add_limit(
        parser, f"at most this many of each (default: every change, and {_DEFAULT_HABITS} habits)"
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.plugin and args.limit:
        raise UserError("--limit can't be applied to --plugin, which takes all the advice.")
    if args.source:
        if not args.plugin:
            raise UserError("--from needs --plugin DIR.")
        options.refuse_filters(args, "the file of --from", "Give the filters to `export`.")
        _generate(args, *read_shared_export(args.source))
        return
    with read_store() as store:
        filters = options.filters_of(args, store.db)
        reports, left_out = everyday_reports(store.db, filters)
        screen = Screen()
        unread = len(unread_sessions(store.db, filters)) if store.partial else 0
        if not (reports or left_out or args.json or unread):
            show_nothing(filters.is_narrowed)
        elif unread and not args.json:
            # The latest few sessions would give other advice than all of them.
            screen.line(f"No advice yet: {counted(unread, 'session')} must be read first.")
            screen.next_step("Wait for that:", "ctx-stats import")
        elif args.plugin:
            shared = [shared_entry(each, f"session-{n}") for n, each in enumerate(reports, start=1)]
            _generate(args, shared, left_out, partial=store.partial)
        elif args.json:
            ranking = rank_waste(reports)
            ranking.advice = ranking.advice[: args.limit]
            replay = whatif_json(_advice(store.db, filters))
            store.print_json(
                changes=replay["scenarios"][: args.limit],
                billed_usd=replay["billed_usd"],
                replayed_usd=replay["replayed_usd"],
                **asdict(ranking),
                sessions_left_out=left_out,
            )
        else:
            if (advice := _advice(store.db, filters)).sessions:
                show_changes(screen, advice, args.limit)
                screen.line()
            ranking = rank_waste(reports)
            covered = {_covered_by(each.changes[0]) for each in advice.scenarios}
            ranking.advice = [each for each in ranking.advice if each.kind not in covered]
            show_ranking(screen, ranking, args.limit or _DEFAULT_HABITS, store.short_id)
        if left_out and not args.json:
            screen.note(f"Left out: {counted(left_out, 'session')} of benchmarks or plugins.")


def _covered_by(change: Change) -> str | None:
    """Return the habit that needs no words of its own, since this change deals with it."""
    if change.lever is Lever.COMPACT_AT:
        return "long_context"
    return "cache_breaks" if change == Change(Lever.CACHE, "1h") else None


def _advice(db: Connection, filters: Filters) -> Replay:
    setup = ThisMachine()
    return Replays(db, filters, time.time()).advice(setup).named_as_in(setup)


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
            install_command=install_command(folder) if generated.recipes else None,
            plugin=generated,
        )
    else:
        show_plugin(Screen(), generated, folder, len(shared))
    if not generated.recipes and is_generated(folder):
        warn(f"{folder} still holds the plugin that was generated earlier.")
