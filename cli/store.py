"""`ctx-stats store`: prune old text, forget sessions, or rebuild what is derived."""

import argparse
from contextlib import suppress

from ..errors import UserError
from ..paths import Paths
from ..protocol import Forget, Prune, Rebuild
from ..store.database import DamagedStoreError
from ..store.filters import Filters
from ..store.sessions import find_session, list_sessions
from ..views.numbers import counted
from .asking import answering, migrate_store
from .progress import perform_patiently
from .project_names import one_project
from .times import start_of


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)

    prune = actions.add_parser("prune", help="drop old text; every number stays")
    prune.description = "With no option, the limits under [store] in config.toml apply."
    prune.add_argument(
        "--older-than", type=start_of, metavar="WHEN", help="such as 90d or 2026-01-31"
    )
    prune.add_argument(
        "--max-megabytes", type=_megabytes, metavar="N", help="until the store is no larger"
    )
    prune.set_defaults(act=_prune)

    forget = actions.add_parser("forget", help="remove sessions for good")
    forget.add_argument("sessions", nargs="*", metavar="SESSION", help="the start of its id")
    forget.add_argument("--project", help="every session so far of this project")
    forget.set_defaults(act=_forget)

    rebuild = actions.add_parser(
        "rebuild", help="work out every table again; recover a damaged store"
    )
    rebuild.set_defaults(act=_rebuild)


def run(args: argparse.Namespace) -> int:
    args.act(args, Paths.from_environment())
    return 0


def _prune(args: argparse.Namespace, paths: Paths) -> None:
    count = perform_patiently(paths, Prune(args.older_than, args.max_megabytes)).count
    size = f"The store takes {paths.database.stat().st_size / 1e6:,.1f} MB."
    if count:
        print(f"Dropped {counted(count, 'text')}, and kept every number. {size}")
    else:
        print(f"No text is past the limits. {size} To drop some, pass --older-than 90d.")


def _forget(args: argparse.Namespace, paths: Paths) -> None:
    if not all(args.sessions) or not (args.sessions or args.project):
        raise UserError("Name the sessions to forget, or a project with --project.")
    with answering(paths) as store:
        sessions = [find_session(store.db, prefix) for prefix in args.sessions]
        folders: list[str] = []
        if args.project:
            filters = Filters(projects=(one_project(store.db, args.project),))
            for session in list_sessions(store.db, filters):
                sessions.append(session.id)
                folders += filter(None, (session.project, session.cwd))
    operation = Forget(list(dict.fromkeys(sessions)), list(dict.fromkeys(folders)))
    count = perform_patiently(paths, operation).count
    print(f"Forgot {counted(count, 'session')}. The client's own logs are left as they are.")
    if paths.team_ledger.exists():
        from .team.tombstones import send_tombstones

        send_tombstones(paths)


def _rebuild(_: argparse.Namespace, paths: Paths) -> None:
    from ..store.salvage import is_damaged
    from .recovering import recover_store

    with suppress(DamagedStoreError):
        migrate_store(paths)
    if is_damaged(paths.database):
        recover_store(paths)
        return
    perform_patiently(paths, Rebuild())
    print("Rebuilt the readings, the tables and the search index from the events.")


def _megabytes(text: str) -> float:
    try:
        if 0 < (megabytes := float(text)) < 1e9:
            return megabytes
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above zero")
