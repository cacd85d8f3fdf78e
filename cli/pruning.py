"""`ctx-stats store prune` at work: the plan, the question, and what went."""

import argparse
import time
from collections.abc import Iterator
from typing import NamedTuple

from ctxstats.cli import deleting
from ctxstats.cli.console import CommandStore, read_store, warn
from ctxstats.cli.progress import perform_with_progress
from ctxstats.core.config import load_config
from ctxstats.core.formatting import counted
from ctxstats.core.paths import Paths
from ctxstats.core.protocol import Prune
from ctxstats.core.sanitize import one_line
from ctxstats.daemon.listeners.runtime_data import RuntimeData
from ctxstats.queries.storage import (
    PROTECTED_NOTE,
    local_time,
    megabytes,
    over_limit_notice,
    pruned_amount,
    short_age_notice,
)
from ctxstats.store import cleanup, prune_history
from ctxstats.store.bookkeeping import read_note
from ctxstats.store.prune_plan import PruneLimits, PrunePlan, plan_prune, used_bytes


class _Step(NamedTuple):
    operation: Prune
    lines: list[str]
    """What it will remove. Empty if nothing."""
    size: int
    """Of the store, before it."""


def prune(args: argparse.Namespace, paths: Paths) -> None:
    limits = PruneLimits(args.older_than, args.max_megabytes)
    if limits.before is None and limits.megabytes is None:
        settings = load_config(paths).store
        limits = PruneLimits.configured(settings, time.time())
        if notice := short_age_notice(settings):
            print(notice)
    _finish_earlier_prune(args, paths)
    step = _next_step(args, paths, limits)
    if not step.lines:
        if not args.dry_run:
            # No text goes, but a file index or an earlier version's summaries may.
            perform_with_progress(paths, step.operation)
        print(_why_nothing_goes(limits))
    while step.lines:
        if not deleting.confirm(args, step.lines, "Drop for good?"):
            return
        done = perform_with_progress(paths, step.operation)
        print(f"Dropped {pruned_amount(done.count, done.runtime_sessions)}, and kept every number.")
        # What a text frees is an estimate. If it fell short, the rest gets a plan of its own.
        step = _next_step(args, paths, limits._replace(before=None))
    for warning in () if args.dry_run else RuntimeData(paths).clear_old_file_text():
        warn(warning)
    if limits.megabytes and step.size > limits.megabytes * 1e6:
        print(
            f"{over_limit_notice(step.size, limits.megabytes, limits.size_name)}\n{PROTECTED_NOTE}"
        )
    else:
        print(f"The store takes {megabytes(step.size)}.")


def _finish_earlier_prune(args: argparse.Namespace, paths: Paths) -> None:
    """Or room that is only waiting to be given back would be paid for with more text."""
    with read_store(paths) as store:
        if all(
            read_note(store.db, name) is None
            for name in (prune_history.UNFINISHED, cleanup.REWRITE_PENDING)
        ):
            return
    if args.dry_run:
        print("An earlier prune or forget was cut short, and would be finished first.")
    elif count := perform_with_progress(paths, Prune()).count:
        print(f"Finished an earlier prune, which had {counted(count, 'text')} left to drop.")


def _next_step(args: argparse.Namespace, paths: Paths, limits: PruneLimits) -> _Step:
    with read_store(paths) as store:
        plan = plan_prune(store.db, limits, time.time())
        # The runtime's data does not count toward the store's size, so only an age takes it.
        runtime = RuntimeData(paths).sessions_before(limits.before) if limits.before else None
        operation = Prune(plan.before, plan.limit, [loss.session for loss in plan.losses], runtime)
        lines = _described(args, store, plan, runtime or []) if plan.losses or runtime else ()
        return _Step(operation, list(lines), used_bytes(store.db))


def _described(
    args: argparse.Namespace, store: CommandStore, plan: PrunePlan, runtime: list[str]
) -> Iterator[str]:
    yield f"The cut-off is {local_time(plan.before)}, by {plan.limit}."
    if plan.losses:
        texts = counted(sum(loss.texts for loss in plan.losses), "text")
        yield f"To drop: {texts} from before then, of {counted(len(plan.losses), 'session')}"
        rows = [
            f"{store.short_id(each.session)}  {each.texts:>6,}  {one_line(each.title or '', 58)}"
            for each in plan.losses
        ]
        yield from deleting.listed(args, [row.rstrip() for row in rows])
    if runtime:
        yield f"To drop: {pruned_amount(0, len(runtime))}, which is saved outputs and plans"
        yield from deleting.listed(args, [one_line(session) for session in runtime])
        yield "Numbers, titles and the runtime's facts and handoffs stay."
    else:
        yield "Numbers and titles stay."
    if plan.is_held_back:
        yield f"The store may stay over its limit. {PROTECTED_NOTE}"


def _why_nothing_goes(limits: PruneLimits) -> str:
    if limits.before is not None:
        return f"No text is from before {local_time(limits.before)}."
    if limits.megabytes:
        return "No text is past the limit."
    return "No limit is set, so all text stays. To drop some, pass --older-than 6mo."
