"""`ctx-stats import`: read the logs of past sessions."""

import argparse

from ..clients.registry import CLIENTS
from ..core.errors import UserError
from ..core.formatting import counted
from ..core.paths import Paths
from ..core.stages import Stage
from ..daemon.importing import ImportResult, import_logs
from ..views.cost_text import format_cost
from . import options
from .console import print_json, still_to_come, upgrade_store, warn
from .progress import perform_with_progress

_MAX_LISTED = 10


def configure(parser: argparse.ArgumentParser) -> None:
    *others, last = (each.name for c in CLIENTS.values() for each in (c, c.host_app) if each)
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help=f"files or folders (default: those of {', '.join(others)} and {last})",
    )
    text = "return once totals, sessions and titles are exact; the rest is read later"
    parser.add_argument("--totals", action="store_true", help=text)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    upgrade_store(paths)
    until = Stage.TOTALS if args.totals else Stage.SIGNALS
    result = import_logs(paths, args.paths, perform_with_progress, until)
    if result.skipped:
        warn(_skipped_text(result))
    if result.nothing_found:
        if args.paths:
            raise UserError(result.nothing_found)
        warn(result.nothing_found)
    if args.json:
        print_json(
            files=result.files,
            files_read=result.files_read,
            new_sessions=result.new_sessions,
            sessions=result.sessions,
            to_come=result.reached.to_come,
            skipped=[
                {"path": s.shown, "line": s.line or None, "reason": s.reason}
                for s in result.skipped
            ],
        )
    elif result.files:
        _print_summary(result, paths_named=bool(args.paths))


def _print_summary(result: ImportResult, *, paths_named: bool) -> None:
    unchanged = result.files - result.files_read
    rest = f" ({unchanged:,} unchanged)" if unchanged > 0 else ""
    new = counted(result.new_sessions, "new session")
    print(f"Read {counted(result.files_read, 'file')}{rest}: {new}.")
    cost = "" if result.totals.cost_usd is None else f", {format_cost(result.totals)} at API prices"
    print(f"The store holds {counted(result.sessions, 'session')}{cost}. See `ctx-stats usage`.")
    if result.reached.to_come:
        print(still_to_come(result.reached))
    if result.followed and not result.hooks_installed:
        print("Each question now reads new logs there too, until `ctx-stats uninstall`.")
    elif not (result.followed or paths_named):
        print("They were read once: what is recorded from now on stays as it was.")


def _skipped_text(result: ImportResult) -> str:
    skipped = result.skipped
    lines = sum(1 for each in skipped if each.line)
    amounts = [(lines, "line"), (len(skipped) - lines, "file")]
    report = [f"skipped {' and '.join(counted(n, noun) for n, noun in amounts if n)}:"]
    report += [f"  {each.place}: {each.reason}" for each in skipped[:_MAX_LISTED]]
    if len(skipped) > _MAX_LISTED:
        report.append(f"  and {len(skipped) - _MAX_LISTED:,} more; --json lists them all")
    return "\n".join(report)
