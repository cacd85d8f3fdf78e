"""`ctx-stats import`: read the logs of past sessions."""

import argparse
import os
from contextlib import closing

from ctxstats.cli import options
from ctxstats.cli.console import print_json, upgrade_store, warn
from ctxstats.cli.progress import perform_with_progress
from ctxstats.clients import registry
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import counted
from ctxstats.core.paths import Paths
from ctxstats.core.protocol import Import
from ctxstats.daemon.ingest.discovery import find_logs
from ctxstats.hooks.install import scope
from ctxstats.queries import spending
from ctxstats.queries.sessions import count_sessions
from ctxstats.store import bookkeeping
from ctxstats.store.bookkeeping import SkippedLine
from ctxstats.store.database import open_for_reading
from ctxstats.store.filters import Filters
from ctxstats.views.cost_text import format_cost

_MOST_NAMED = 10
_LOOKED_FOR = (
    "Looked for Claude Code transcripts, Codex rollouts and `codex exec --json` output, in files "
    f"at any depth that end in {', '.join(registry.log_suffixes()[:2])}."
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="files or folders (default: those of Claude Code, Claude Desktop and Codex)",
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    paths = Paths.from_environment()
    upgrade_store(paths)
    with closing(open_for_reading(paths.database)) as db:
        known_before = count_sessions(db, Filters())
        usual = [*map(str, registry.log_folders()), *bookkeeping.roots(db)]
    places = [_checked(path) for path in args.paths] or list(dict.fromkeys(usual))
    files = {log.path for place in places for log in find_logs(place)}

    chosen = scope.load(paths)
    follow = not args.paths and chosen.follows_folders
    operation = Import([os.fsencode(place) for place in places], follow=follow)
    done = perform_with_progress(paths, operation)
    with closing(open_for_reading(paths.database)) as db:
        skipped = bookkeeping.skipped_lines_in(db, files)
        sessions, totals = count_sessions(db, Filters()), spending.totals(db, Filters())

    _name_skipped(skipped)
    if files <= {each.source for each in skipped if not each.line}:
        nothing = f"No logs in {', '.join(args.paths or places)}. {_LOOKED_FOR}"
        if args.paths:
            raise UserError(nothing)
        warn(nothing)
    if args.json:
        print_json(
            files=len(files),
            files_read=done.count,
            new_sessions=sessions - known_before,
            sessions=sessions,
            skipped=[
                {"path": s.shown, "line": s.line or None, "reason": s.reason} for s in skipped
            ],
        )
    elif files:
        new = counted(sessions - known_before, "new session")
        unchanged = len(files) - done.count
        rest = f" ({unchanged:,} unchanged)" if unchanged > 0 else ""
        print(f"Read {counted(done.count, 'file')}{rest}: {new}.")
        cost = "" if totals.cost_usd is None else f", {format_cost(totals)} at API prices"
        print(f"The store holds {counted(sessions, 'session')}{cost}. See `ctx-stats usage`.")
        if follow and not chosen.installed:
            print("Each question now reads new logs there too, until `ctx-stats uninstall`.")
        elif not (follow or args.paths):
            print("They were read once: what is recorded from now on stays as it was.")
    return 0


def _checked(path: str) -> str:
    place = os.path.realpath(os.path.expanduser(path))
    if not os.path.exists(place):
        raise UserError(f"{path} does not exist. {_LOOKED_FOR}")
    if not os.access(place, os.R_OK):
        raise UserError(f"Can't read {path}: permission denied.")
    if next(find_logs(place), None) is None:
        raise UserError(f"No logs in {path}. {_LOOKED_FOR}")
    return place


def _name_skipped(skipped: list[SkippedLine]) -> None:
    if not skipped:
        return
    lines = sum(1 for each in skipped if each.line)
    amounts = [(lines, "line"), (len(skipped) - lines, "file")]
    report = [f"skipped {' and '.join(counted(n, noun) for n, noun in amounts if n)}:"]
    report += [f"  {each.place}: {each.reason}" for each in skipped[:_MOST_NAMED]]
    if len(skipped) > _MOST_NAMED:
        report.append(f"  and {len(skipped) - _MOST_NAMED:,} more; --json lists them all")
    warn("\n".join(report))
