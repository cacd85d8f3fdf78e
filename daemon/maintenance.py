"""The steps of `ctx-stats store` that reach beyond the store: the runtime's data, a team, logs."""

from collections.abc import Callable, Iterator
from sqlite3 import Connection

from ..core.formatting import counted
from ..core.paths import Paths
from ..core.protocol import Done, Operation, Rebuild
from ..hooks.install import scope
from ..queries import deletion, read_transaction
from ..queries.sessions import count_sessions
from ..store.prune_plan import PruneLimits
from ..views import store_text
from . import control
from .listeners.runtime_data import RuntimeData
from .recovery import imports_after_recovery, recover


def preview_prune(db: Connection, paths: Paths, limits: PruneLimits) -> deletion.PrunePreview:
    # The runtime's data does not count toward the store's size, so only an age takes it.
    runtime = RuntimeData(paths).sessions_before(limits.before) if limits.before else None
    return deletion.preview_prune(db, limits, runtime)


def describe_forget(
    preview: deletion.ForgetPreview, paths: Paths, listed: store_text.FormatList
) -> Iterator[str]:
    """Return the plan of a forget, with what goes from the runtime's data and a team's server."""
    sessions, folders = preview.operation.sessions, preview.operation.folders
    runtime, was_sent = RuntimeData(paths), False
    if paths.team_ledger.exists():
        from ..team.sender import may_have_sent

        was_sent = may_have_sent(paths, sessions)
    has_runtime = any(file.exists() for file in runtime.databases_of(folders))
    facts = runtime.count_facts(sessions, folders)
    return store_text.forget_plan(
        preview, listed, has_runtime=has_runtime, facts=facts, was_sent=was_sent
    )


def recover_store(
    paths: Paths, perform: Callable[[Paths, Operation], Done], report: Callable[[str], None]
) -> None:
    """Replace a damaged store, read its known logs again, and restart the daemon if one ran."""
    was_running = control.status(paths) is not None
    rows, kept_as = recover(paths)
    # Report this at once, since what follows may be interrupted.
    report("\n".join(store_text.recovery_report(kept_as, rows.kept, rows.lost)))
    perform(paths, Rebuild())
    for operation in imports_after_recovery(paths, kept_as):
        perform(paths, operation)
    with read_transaction(paths) as db:
        sessions = counted(count_sessions(db), "session")
    report(f"With the known logs read again, the store holds {sessions}.")
    if not scope.load(paths).follows_folders:
        report("Logs of projects that are not recorded are left to `ctx-stats import`.")
    if was_running:
        control.start(paths)
