"""`ctx-stats store`: prune old text, forget sessions, or rebuild what is derived."""

import argparse
import time
from contextlib import suppress
from functools import partial

from ..core.config import load_config
from ..core.errors import UserError
from ..core.formatting import counted
from ..core.paths import Paths
from ..core.protocol import Import, Prune, Rebuild
from ..core.stages import Stage
from ..queries.times import cutoff
from ..store.database import DamagedStoreError
from . import deleting, options
from .console import read_store, upgrade_store, warn
from .progress import perform_with_progress


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)

    prune = actions.add_parser("prune", help="drop old text; every number stays")
    prune.description = "With no option, the limits under [store] in config.toml apply."
    prune.add_argument(
        "--older-than", type=cutoff, metavar="WHEN", help="such as 90d, 6mo or 2026-01-31"
    )
    prune.add_argument(
        "--max-megabytes",
        type=options.megabytes,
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


def run(args: argparse.Namespace) -> None:
    args.act(args, Paths.from_environment())


def _prune(args: argparse.Namespace, paths: Paths) -> None:
    from ..daemon.listeners.runtime_data import RuntimeData
    from ..daemon.maintenance import preview_prune
    from ..queries.storage import pruned_amount, short_age_notice
    from ..store.prune_plan import PruneLimits
    from ..views import store_text

    limits = PruneLimits(args.older_than, args.max_megabytes)
    if limits.before is None and limits.megabytes is None:
        settings = load_config(paths).store
        limits = PruneLimits.configured(settings, time.time())
        if notice := short_age_notice(settings):
            print(notice)
    _finish_earlier_work(args, paths)
    with read_store() as store:
        preview = preview_prune(store.db, paths, limits)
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
        with read_store() as store:
            preview = preview_prune(store.db, paths, limits._replace(before=None))
    for warning in () if args.dry_run else RuntimeData(paths).clear_old_file_text():
        warn(warning)
    print(store_text.size_after_prune(preview.size, limits.megabytes, limits.size_name))


def _finish_earlier_work(args: argparse.Namespace, paths: Paths) -> None:
    """Finish any import, whose old text would come after the prune, and any deletion cut short.

    The space that such a deletion has yet to free would cost text.
    """
    from ..queries.deletion import has_unfinished_deletion

    with read_store(paths) as store:
        is_cut_short = has_unfinished_deletion(store.db)
    if store.reached < Stage.SEARCH:
        perform_with_progress(paths, Import([], follow=False))
    if not is_cut_short:
        return
    if args.dry_run:
        print("An earlier prune or forget was cut short, and would be finished first.")
    elif count := perform_with_progress(paths, Prune()).count:
        print(f"Finished an earlier prune, which had {counted(count, 'text')} left to drop.")


def _forget(args: argparse.Namespace, paths: Paths) -> None:
    from ..daemon.maintenance import describe_forget
    from ..queries.deletion import preview_forget
    from ..store.projects import load_choices

    if not all(args.sessions) or not (args.sessions or args.project):
        raise UserError("Name the sessions to forget, or a project with --project.")
    if args.project:
        load_choices(paths)  # Refuses a damaged file, without which a project has other sessions.
    with read_store(paths) as store:
        preview = preview_forget(store.db, args.sessions, args.project)
    plan = describe_forget(preview, paths, partial(deleting.listed, args))
    if not deleting.confirm(args, plan, "Forget?"):
        return
    count = perform_with_progress(paths, preview.operation).count
    print(f"Forgot {counted(count, 'session')}. The client's own logs are left as they are.")
    if paths.team_ledger.exists():
        from .team.push import tell_servers_to_forget

        tell_servers_to_forget(paths)


def _rebuild(_: argparse.Namespace, paths: Paths) -> None:
    from ..daemon.maintenance import recover_store
    from ..store.recovery import is_damaged

    with suppress(DamagedStoreError):
        upgrade_store(paths)
    if is_damaged(paths.database):
        recover_store(paths, perform_with_progress, partial(print, flush=True))
    else:
        perform_with_progress(paths, Rebuild())
        print("Rebuilt the readings, the tables and the search index from the events.")
