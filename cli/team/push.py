"""`ctx-stats team push`: send what the team's servers lack."""

import argparse
import sys

import msgspec

from ...core.config import load_config
from ...core.errors import UserError
from ...core.formatting import counted
from ...core.paths import Paths
from ...core.sanitize import one_line, sanitize
from ...queries.projects import LIST_PROJECTS_HINT
from ...queries.team_push import PushCandidate
from ...team.exclusion import select_sessions, withheld_summary
from ...team.identity import SALT_VARIABLE, team_salt
from ...team.sender import PushResult, Sender, send_tombstones
from ...team.sent_ledger import open_ledger
from ...team.targets import PLACEHOLDER_URL, Target, TargetKind, chosen_targets
from ...views.json_output import json_line
from .. import options
from ..console import read_store, warn

_LOCK_TIMEOUT_SECONDS = 120
_FORGET_LOCK_TIMEOUT_SECONDS = 15
_MAX_LABEL_CHARS = 100
_RETRIES = "The daemon keeps trying, and `ctx-stats team push` tries too."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clickhouse", metavar="URL", help="clickhouse://USER@HOST:PORT/DATABASE")
    parser.add_argument(
        "--otlp",
        nargs="?",
        const="",
        metavar="URL",
        help="a receiver, such as http://HOST:4318 (default: OTEL_EXPORTER_OTLP_ENDPOINT)",
    )
    parser.add_argument("--machine-label", type=_label, metavar="NAME", help="in place of a hash")
    parser.add_argument(
        "--project-label",
        type=_label,
        metavar="NAME",
        help="in place of a hash, for every session selected",
    )
    parser.add_argument("--again", action="store_true", help="also what was sent before")
    options.add_filters(parser)
    output = parser.add_mutually_exclusive_group()
    output.add_argument(
        "--dry-run", action="store_true", help="print what would be sent, and connect to nothing"
    )
    options.add_json(output)


def run(args: argparse.Namespace) -> int:
    paths = Paths.from_environment()
    settings = load_config(paths).team
    if args.machine_label:
        settings = msgspec.structs.replace(settings, machine_label=args.machine_label)
    urls: dict[TargetKind, str | None] = {"clickhouse": args.clickhouse, "otlp": args.otlp}
    targets = chosen_targets(urls, settings, dry_run=args.dry_run)
    if not (team_salt(settings) or args.project_label):
        warn(
            "No salt is set, so a project's hash here won't match its hash on other machines. "
            f"Put the team's in `salt` under [team], or in {SALT_VARIABLE}."
        )
    with read_store(paths) as store, open_ledger(paths, dry_run=args.dry_run) as ledger:
        selected = select_sessions(store.db, paths, settings, options.filters_of(args, store.db))
        if selected.unmatched:
            warn(f"{selected.unmatched} {LIST_PROJECTS_HINT}")
        if selected.withheld:
            warn(withheld_summary(selected.withheld))
        store.db.rollback()
        sender = Sender(paths, settings, store.db, ledger, selected.projects, args.project_label)
        sessions = selected.sendable
        if args.dry_run:
            for target in targets:
                _print_preview(sender, target, sessions, args.again)
            return 0
        results = [
            sender.push(target, sessions, lock_timeout=_LOCK_TIMEOUT_SECONDS, again=args.again)
            for target in targets
        ]
        if args.json:
            store.print_json(destinations=results)
    for result in results:
        _print_result(result, len(sessions), quiet=args.json)
    return int(any(result.failure for result in results))


def tell_servers_to_forget(paths: Paths) -> None:
    """Send tombstones after `store forget`. The local deletion is done, so a failure only warns."""
    try:
        results = send_tombstones(paths, load_config(paths).team, _FORGET_LOCK_TIMEOUT_SECONDS)
    except UserError as error:
        warn(f"The team's server was not told. {error}\n{_RETRIES}")
        return
    for result in results:
        if result.failure:
            warn(f"The team's server still has the numbers. {result.failure}\n{_RETRIES}")
        else:
            print(sanitize(f"Told {result.destination} to forget too."))


def _print_preview(
    sender: Sender, target: Target, sessions: list[PushCandidate], again: bool
) -> None:
    result, values = sender.preview(target, sessions, again=again)
    sys.stdout.buffer.writelines(map(json_line, values))
    sys.stdout.flush()
    if target.url == PLACEHOLDER_URL:
        result.destination = "a ClickHouse server, once you name one"
    warn(_sentence("Would send", result, len(sessions)))


def _print_result(result: PushResult, selected: int, *, quiet: bool) -> None:
    if not quiet and (result.sessions or result.tombstones or not result.failure):
        print(sanitize(_sentence("Sent", result, selected)))
    if result.failure:
        warn(f"{result.failure}\nNothing is lost: the next push sends what is missing.")


def _sentence(verb: str, result: PushResult, selected: int) -> str:
    counts = (result.sessions, "session"), (result.tombstones, "tombstone")
    if what := " and ".join(counted(count, noun) for count, noun in counts if count):
        return f"{verb} {what} to {result.destination}."
    if not selected:
        return f"No session matches, so there is nothing to send to {result.destination}."
    return f"Nothing is new for {result.destination}. --again sends it all once more."


def _label(text: str) -> str:
    if not text or text != one_line(text, _MAX_LABEL_CHARS):
        raise argparse.ArgumentTypeError(
            f"a label is one line of 1 to {_MAX_LABEL_CHARS} characters"
        )
    return text
