"""`ctx-stats team push`: send what the team's servers lack."""

from collections import Counter
from contextlib import closing
from ctxstats.cli import options
from ctxstats.cli.console import read_store
from ctxstats.cli.console import warn
from ctxstats.core.config import TeamSettings
from ctxstats.core.config import load_config
from ctxstats.core.config import refuse_password
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import counted
from ctxstats.core.paths import Paths
from ctxstats.core.sanitize import one_line
from ctxstats.core.sanitize import sanitize
from ctxstats.core.sanitize import sanitize_json
from ctxstats.queries.projects import LIST_PROJECTS_HINT
from ctxstats.queries.team_push import PushCandidate
from ctxstats.queries.team_push import push_candidates
from ctxstats.store.database import open_for_reading
from ctxstats.store.projects import load_choices
from ctxstats.team.exclusion import WithheldReason
from ctxstats.team.exclusion import sort_out
from ctxstats.team.exclusion import unmatched_warning
from ctxstats.team.identity import SALT_VARIABLE
from ctxstats.team.identity import team_salt
from ctxstats.team.sender import Sender
from ctxstats.team.sent_ledger import open_ledger
from ctxstats.team.targets import Target
from ctxstats.team.targets import TargetKind
from ctxstats.team.targets import configured_targets
from ctxstats.team.targets import target_at
from typing import TYPE_CHECKING
import argparse
import msgspec
import sys

if TYPE_CHECKING:
    from ctxstats.team.sender import PushResult, Sender

_PATIENCE_SECONDS = 120
_LONGEST_LABEL = 100
_MOST_LISTED = 30
# So that one can see what would be sent before there is a server. Only a dry run gets it.
_NO_SERVER = Target("clickhouse", "clickhouse://server.invalid/team")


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
        "--project-label", type=_label, metavar="NAME", help="likewise, for every session selected"
    )
    parser.add_argument("--again", action="store_true", help="also what was sent before")
    options.add_filters(parser)
    output = parser.add_mutually_exclusive_group()
    output.add_argument(
        "--dry-run", action="store_true", help="print what would be sent, and connect to nothing"
    )
    options.add_json(output)


def run(args: argparse.Namespace) -> int:
    from ctxstats.team.sender import Sender

    paths = Paths.from_environment()
    settings = load_config(paths).team
    if args.machine_label:
        settings = msgspec.structs.replace(settings, machine_label=args.machine_label)
    targets = _targets(args, settings)
    if not (team_salt(settings) or args.project_label):
        warn(
            "No salt is set, so a project's hash here won't match its hash on other machines. "
            f"Put the team's in `salt` under [team], or in {SALT_VARIABLE}."
        )
    with read_store(paths) as store, open_ledger(paths, dry_run=args.dry_run) as ledger:
        selected = push_candidates(store.db, options.filters_of(args, store.db))
        choices = load_choices(paths)
        sessions, held = sort_out(store.db, selected, settings, choices)
        if warning := unmatched_warning(store.db, settings, choices):
            warn(f"{warning} {LIST_PROJECTS_HINT}")
        if held:
            warn(_left_out(held))
        store.db.rollback()
        sender = Sender(paths, settings, store.db, ledger, args.project_label)
        if args.dry_run:
            for target in targets:
                _rehearse(sender, target, sessions, args.again)
            return 0
        results = [
            sender.push(target, sessions, patience=_PATIENCE_SECONDS, again=args.again)
            for target in targets
        ]
        if args.json:
            store.print_json(destinations=results)
    for sent in results:
        _tell(sent, len(sessions), quiet=args.json)
    return int(any(sent.failure for sent in results))


def _left_out(held: list[tuple[str, WithheldReason]]) -> str:
    lines = [f"Left out: {counted(len(held), 'session')} of `exclude_projects` under [team]."]
    for (label, reason), count in Counter(held).most_common(_MOST_LISTED):
        doubt = "" if reason is WithheldReason.EXCLUDED else "may belong to one: "
        lines.append(f"  {one_line(label)}, {counted(count, 'session')}: {doubt}{reason}")
    if (more := len(set(held)) - _MOST_LISTED) > 0:
        lines.append(f"  and {counted(more, 'other project')}")
    return "\n".join(lines)


def _targets(args: argparse.Namespace, settings: TeamSettings) -> list[Target]:
    """Those named on the command line, or else all that are configured."""
    named: dict[TargetKind, str | None] = {"clickhouse": args.clickhouse, "otlp": args.otlp}
    targets = [target_at(kind, url, settings) for kind, url in named.items() if url is not None]
    for target in targets:
        try:
            refuse_password(target.url)
        except ValueError as error:
            raise UserError(f"{error}.") from None
    if targets := targets or configured_targets(settings):
        return targets
    if args.dry_run:
        return [_NO_SERVER]
    raise UserError(
        "Name a server with --clickhouse or --otlp, or set `clickhouse` or `otlp` under [team] in "
        "config.toml."
    )


def _rehearse(sender: "Sender", target: Target, sessions: list[PushCandidate], again: bool) -> None:
    sent, values = sender.preview(target, sessions, again=again)
    for value in values:
        sys.stdout.buffer.write(sanitize_json(msgspec.json.encode(value)) + b"\n")
    sys.stdout.flush()
    if target is _NO_SERVER:
        sent.destination = "a ClickHouse server, once you name one"
    if what := _what(sent):
        warn(f"Would send {what} to {sent.destination}.")
    else:
        warn(_nothing(sent, len(sessions)))


def _tell(sent: "PushResult", selected: int, *, quiet: bool) -> None:
    what = _what(sent)
    if not quiet and (what or not sent.failure):
        print(sanitize(f"Sent {what} to {sent.destination}." if what else _nothing(sent, selected)))
    if sent.failure:
        warn(f"{sent.failure}\nNothing is lost: the next push sends what is missing.")


def _what(sent: "PushResult") -> str:
    counts = (sent.sessions, "session"), (sent.tombstones, "tombstone")
    return " and ".join(counted(count, noun) for count, noun in counts if count)


def _nothing(sent: "PushResult", selected: int) -> str:
    if not selected:
        return f"No session matches, so there is nothing to send to {sent.destination}."
    return f"Nothing is new for {sent.destination}. --again sends it all once more."


def _label(text: str) -> str:
    if not text or text != one_line(text, _LONGEST_LABEL):
        raise argparse.ArgumentTypeError(f"a label is one line of 1 to {_LONGEST_LABEL} characters")
    return text


_FORGET_WAIT_SECONDS = 15
_LATER = "The daemon keeps trying, and `ctx-stats team push` tries too."


def tell_servers_to_forget(paths: Paths) -> None:
    """The sessions are gone from this machine whatever happens here, so a failure only warns."""
    try:
        settings = load_config(paths).team
        with closing(open_for_reading(paths.database)) as db, open_ledger(paths) as ledger:
            results = Sender(paths, settings, db, ledger).pay_debts(patience=_FORGET_WAIT_SECONDS)
    except UserError as error:
        warn(f"The team's server was not told. {error}\n{_LATER}")
        return
    for sent in results:
        if sent.failure:
            warn(f"The team's server still has the numbers. {sent.failure}\n{_LATER}")
        else:
            print(sanitize(f"Told {sent.destination} to forget too."))
