"""`ctx-stats eval judge`: have a model give the four `llm-judge.*` scores."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from ...clients.registry import CLAUDE_CODE
from ...core.errors import UserError
from ...core.sanitize import one_line
from .. import options
from ..console import ask, print_json, read_store, say, warn
from ..deleting import has_terminal

if TYPE_CHECKING:
    from ...evals.judges.requests import JudgePlan, JudgeResult

EPILOG = """\
Each score is one request through your own `claude -p`, billed to your account,
with no tools and no hooks. It sends stored, redacted text of the session. You
are shown how much, and asked first."""


def configure(parser: argparse.ArgumentParser) -> None:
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


def run(args: argparse.Namespace) -> int:
    from ...evals.judges.screens import judging_json, show_plan, show_results
    from ...views.terminal import Screen

    if args.all and args.sessions:
        args.refuse("name sessions or pass --all, not both")
    if not (all(args.sessions) and args.model.strip()):
        args.refuse("a SESSION or the --model is empty")

    plan = _plan(args)
    if not args.json:
        show_plan(Screen(), plan, in_full=args.dry_run)
        sys.stdout.flush()
    results = _send(plan, args) if plan.requests and not args.dry_run else []
    if args.json:
        print_json(**judging_json(plan, results, in_full=args.dry_run))
    elif results:
        show_results(Screen(), plan, results)
    return int(any(each.has_failed for each in results))


def _plan(args: argparse.Namespace) -> JudgePlan:
    from ...evals.judges.definitions import find_judges
    from ...evals.judges.requests import everyday_sessions, plan_requests

    judges = find_judges(args.signal)
    with read_store() as store:
        if args.all:
            sessions = everyday_sessions(store.db, options.filters_of(args, store.db))
        else:
            named = options.named_sessions(args.sessions, args, store.db)
            sessions = named or [options.chosen_session(None, args, store.db)]
        return plan_requests(store.db, sessions, judges, args.model, again=args.again)


def _send(plan: JudgePlan, args: argparse.Namespace) -> list[JudgeResult]:
    from ...bench import agents
    from ...evals.judges.requests import JudgeRequest, send_requests

    def announce(number: int, request: JudgeRequest) -> None:
        what = f"{plan.short_ids[request.session]} {request.judge.name}"
        say(one_line(f"[{number}/{len(plan.requests)}] {what}"))

    agents.client_version(CLAUDE_CODE.agent)
    if not args.yes:
        _get_consent(plan, is_shown=not args.json and sys.stdout.isatty())
    try:
        return send_requests(plan, announce, warn)
    finally:
        # Catch up now, because the spool holds the judges' words unredacted until it is read.
        with read_store():
            pass


def _get_consent(plan: JudgePlan, *, is_shown: bool) -> None:
    """Ask at the terminal whether to send, and raise UserError unless the answer is yes."""
    from ...evals.judges.screens import plan_summary

    if not _can_ask():
        raise UserError("Nothing was sent. Pass --yes to send it, or --dry-run to read it first.")
    if not is_shown:
        warn(plan_summary(plan))
    if not ask("\nSend it? --dry-run prints every word."):
        raise UserError("Nothing was sent.")


def _can_ask() -> bool:
    return has_terminal() and sys.stderr.isatty()
