"""`ctx-stats store`: prune old text, forget sessions, or rebuild what is derived.

Each action imports what it needs itself, so that help and completion stay quick.
"""

import argparse
import time
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING

from ctxstats.cli import deleting
from ctxstats.cli.console import read_store, upgrade_store, warn
from ctxstats.cli.progress import perform_with_progress
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import counted
from ctxstats.core.paths import Paths
from ctxstats.core.protocol import Prune, Rebuild
from ctxstats.queries.times import cutoff
from ctxstats.store.database import DamagedStoreError, open_for_reading

if TYPE_CHECKING:
    from ctxstats.queries.deletion import PrunePreview
    from ctxstats.store.prune_plan import PruneLimits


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

    rebuild = actions.add_parser("rebuild", help="recompute every table; recover a damaged store")
    rebuild.set_defaults(act=_rebuild)


def run(args: argparse.Namespace) -> int:
    args.act(args, Paths.from_environment())
    return 0


def _prune(args: argparse.Namespace, paths: Paths) -> None:
    from ctxstats.daemon.listeners.runtime_data import RuntimeData
    from ctxstats.queries.storage import pruned_amount
    from ctxstats.views import store_text

    limits = _prune_limits(args, paths)
    _finish_earlier_prune(args, paths)
    preview = _preview_prune(paths, limits)
    if not preview.deletes_anything:
        if not args.dry_run:
            # No text goes, but a file index or an earlier version's summaries may.
            perform_with_progress(paths, preview.operation)
        print(store_text.nothing_to_prune(limits.before, limits.megabytes))
    while preview.deletes_anything:
        plan = store_text.prune_plan(preview, partial(deleting.listed, args))
        if not deleting.confirm(args, plan, "Drop for good?"):
            return
        done = perform_with_progress(paths, preview.operation)
        print(f"Dropped {pruned_amount(done.count, done.runtime_sessions)}, and kept every number.")
        # The space that a text frees is an estimate. If it fell short, the rest gets its own plan.
        preview = _preview_prune(paths, limits._replace(before=None))
    for warning in () if args.dry_run else RuntimeData(paths).clear_old_file_text():
        warn(warning)
    print(store_text.size_after_prune(preview.size, limits.megabytes, limits.size_name))


def _prune_limits(args: argparse.Namespace, paths: Paths) -> "PruneLimits":
    """Return the limits that the options give, or else those of the configuration."""
    from ctxstats.core.config import load_config
    from ctxstats.queries.storage import short_age_notice
    from ctxstats.store.prune_plan import PruneLimits

    if args.older_than is not None or args.max_megabytes is not None:
        return PruneLimits(args.older_than, args.max_megabytes)
    settings = load_config(paths).store
    if notice := short_age_notice(settings):
        print(notice)
    return PruneLimits.configured(settings, time.time())


def _finish_earlier_prune(args: argparse.Namespace, paths: Paths) -> None:
    """Finish a deletion that was cut short, or the space it has yet to free would cost text."""
    from ctxstats.queries.deletion import has_unfinished_deletion

    with read_store(paths) as store:
        if not has_unfinished_deletion(store.db):
            return
    if args.dry_run:
        print("An earlier prune or forget was cut short, and would be finished first.")
    elif count := perform_with_progress(paths, Prune()).count:
        print(f"Finished an earlier prune, which had {counted(count, 'text')} left to drop.")


def _preview_prune(paths: Paths, limits: "PruneLimits") -> "PrunePreview":
    from ctxstats.daemon.listeners.runtime_data import RuntimeData
    from ctxstats.queries.deletion import preview_prune

    with read_store(paths) as store:
        # The runtime's data does not count toward the store's size, so only an age takes it.
        runtime = RuntimeData(paths).sessions_before(limits.before) if limits.before else None
        return preview_prune(store.db, limits, runtime)


def _forget(args: argparse.Namespace, paths: Paths) -> None:
    from ctxstats.daemon.listeners.runtime_data import RuntimeData
    from ctxstats.queries.deletion import preview_forget
    from ctxstats.store.projects import load_choices
    from ctxstats.views.store_text import forget_plan

    if not all(args.sessions) or not (args.sessions or args.project):
        raise UserError("Name the sessions to forget, or a project with --project.")
    if args.project:
        load_choices(paths)  # Refuses a damaged file, without which a project has other sessions.
    with read_store(paths) as store:
        preview = preview_forget(store.db, args.sessions, args.project)
    operation, runtime = preview.operation, RuntimeData(paths)
    plan = forget_plan(
        preview,
        partial(deleting.listed, args),
        has_runtime=any(file.exists() for file in runtime.databases_of(operation.folders)),
        facts=runtime.count_facts(operation.sessions, operation.folders),
        was_sent=paths.team_ledger.exists() and _may_have_sent(paths, operation.sessions),
    )
    if not deleting.confirm(args, plan, "Forget?"):
        return
    count = perform_with_progress(paths, operation).count
    print(f"Forgot {counted(count, 'session')}. The client's own logs are left as they are.")
    if paths.team_ledger.exists():
        from ctxstats.cli.team.push import tell_servers_to_forget

        tell_servers_to_forget(paths)


def _may_have_sent(paths: Paths, sessions: list[str]) -> bool:
    from ctxstats.team.sender import may_have_sent

    return may_have_sent(paths, sessions)


def _rebuild(_: argparse.Namespace, paths: Paths) -> None:
    from ctxstats.store.recovery import is_damaged

    with suppress(DamagedStoreError):
        upgrade_store(paths)
    if is_damaged(paths.database):
        _recover(paths)
        return
    perform_with_progress(paths, Rebuild())
    print("Rebuilt the readings, the tables and the search index from the events.")


def _recover(paths: Paths) -> None:
    from ctxstats.daemon import control
    from ctxstats.daemon.recovery import imports_after_recovery, recover
    from ctxstats.hooks.install import scope
    from ctxstats.queries.sessions import count_sessions
    from ctxstats.views.store_text import recovery_report

    was_running = control.status(paths) is not None
    rows, kept_as = recover(paths)
    # Print this at once, since what follows may be interrupted.
    print("\n".join(recovery_report(kept_as, rows.kept, rows.lost)), flush=True)
    perform_with_progress(paths, Rebuild())
    for operation in imports_after_recovery(paths, kept_as):
        perform_with_progress(paths, operation)
    with closing(open_for_reading(paths.database)) as db:
        sessions = counted(count_sessions(db), "session")
    print(f"With the known logs read again, the store holds {sessions}.")
    if not scope.load(paths).follows_folders:
        print("Logs of projects that are not recorded are left to `ctx-stats import`.")
    if was_running:
        control.start(paths)


def _megabytes(text: str) -> float:
    try:
        if 0 < (megabytes := float(text)) < 1e9:
            return megabytes
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above zero")
