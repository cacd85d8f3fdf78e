"""How any process reaches the writer, and then reads the store.

An operation goes to the daemon over its socket. With no daemon running, this process takes the
writer's lock and runs the same code itself. The writer's modules are slow to import, so only the
functions that need them do so. Nothing here prints: warnings are returned to the caller.
"""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from msgspec import Struct

from ..core.errors import UserError, first_cause
from ..core.paths import Paths
from ..core.protocol import CatchUp, Connection, Done, OnProgress, Operation, Redact
from ..core.stages import Stage
from ..queries.sessions import count_sessions
from ..store.bookkeeping import REDACTION_PENDING, is_pending, is_unredacted, read_note
from ..store.database import explain_error, needs_migration, open_for_reading
from ..store.filters import Filters

if TYPE_CHECKING:
    from .listeners import Listener

_LOCK_SECONDS = 30  # How long to wait for a daemon that is still starting, or for another command.


class CurrentStore(Struct):
    """A read-only view of the store, as current as the writer could make it."""

    db: sqlite3.Connection
    paths: Paths
    partial: bool  # The catch-up failed, or took too long.
    reached: Stage  # How far the history has been read, which may be all that was needed.
    warnings: list[str]

    def complete(self, session: str) -> None:
        """Have this session made ready now, if an import or an upgrade has yet to come to it."""
        if (self.partial or self.reached < Stage.SIGNALS) and is_pending(self.db, session):
            with completing(self.db, session) as operation:
                self.partial |= try_to_catch_up(self.paths, operation).partial
                if is_unredacted(self.db, session):
                    _finish_redaction(self.paths, None)


@contextmanager
def completing(db: sqlite3.Connection, session: str) -> Iterator[CatchUp]:
    """Yield the operation that makes a session ready, and then read the store as that left it."""
    was_listed = count_sessions(db, only := Filters(sessions=(session,)))
    db.rollback()
    yield CatchUp(needs=Stage.TOTALS, session=session)
    db.execute("BEGIN")
    if was_listed and not count_sessions(db, only):
        raise UserError(f"The log of {session} was deleted before it was read in full.")


@contextmanager
def open_store(
    paths: Paths, on_upgrade: Callable[[], None] | None = None, needs: Stage = Stage.SIGNALS
) -> Iterator[CurrentStore]:
    """Ask the writer to catch up as far as needed, then open the store in one read transaction.

    After an upgrade, stored text is redacted again. A question that needs less than signals does
    not wait for a daemon to finish that, so it must `complete` a session before it quotes one.
    Any other does wait, after `on_upgrade` is called.
    """
    done, redaction_warning = try_to_catch_up(paths, CatchUp(needs=needs)), None
    with closing(open_for_reading(paths.database)) as db:
        if read_note(db, REDACTION_PENDING) is not None:
            from .control import status

            if needs < Stage.SIGNALS and status(paths):
                done = Done(partial=True, reached=Stage.NOTHING, warning=done.warning)
            else:
                redaction_warning = _finish_redaction(paths, on_upgrade)
                done = try_to_catch_up(paths, CatchUp(needs=needs))
        db.execute("BEGIN")
        warnings = list(filter(None, [redaction_warning, done.warning]))
        yield CurrentStore(db, paths, done.partial, done.reached, warnings)


def migrate_store(paths: Paths, on_upgrade: Callable[[], None] | None = None) -> str | None:
    """Upgrade an older store without a catch-up. Return the writer's warning, if it gave one."""
    return _finish_redaction(paths, on_upgrade) if needs_migration(paths.database) else None


def _finish_redaction(paths: Paths, on_upgrade: Callable[[], None] | None) -> str | None:
    """Wait until no stored text holds a secret that an earlier release missed."""
    if on_upgrade:
        on_upgrade()
    return perform(paths, Redact()).warning


def try_to_catch_up(paths: Paths, operation: CatchUp | None = None) -> Done:
    """Have the writer record whatever is waiting. A failure is only a warning in the result."""
    operation = operation or CatchUp()
    timeout = operation.timeout + 3
    try:
        if done := _perform_in_daemon(paths, operation, timeout, None):
            return done
        from .freshness import current_stage

        if not operation.session and (reached := current_stage(paths)) >= operation.needs:
            return Done(reached=reached)
        return perform(paths, operation, timeout)
    except (OSError, UserError) as error:
        return Done(partial=True, warning=f"Could not catch up: {error}")


def perform(
    paths: Paths,
    operation: Operation,
    timeout: float | None = None,
    on_progress: OnProgress | None = None,
) -> Done:
    deadline = time.monotonic() + (timeout / 2 if timeout else _LOCK_SECONDS)
    while True:
        done = _perform_in_daemon(paths, operation, timeout, on_progress)
        if done is None:
            from .recorder import all_listeners

            done = perform_alone(paths, operation, all_listeners(paths), on_progress)
        if done:
            return done
        if time.monotonic() > deadline:
            from ..store.lock import IN_USE

            raise UserError(IN_USE)
        time.sleep(0.05)


def _perform_in_daemon(
    paths: Paths, operation: Operation, timeout: float | None, on_progress: OnProgress | None
) -> Done | None:
    """Send an operation to the daemon, replacing an older one first. Return None if none runs."""
    try:
        with Connection(paths) as daemon:
            if not daemon.hello.is_older_than_us():
                return daemon.perform(operation, timeout, on_progress)
        from .control import start

        start(paths)
        with Connection(paths) as daemon:
            return daemon.perform(operation, timeout, on_progress)
    except (FileNotFoundError, NotADirectoryError, ConnectionError):
        return None
    except TimeoutError as error:
        message = "The daemon does not answer. `ctx-stats daemon start` replaces it."
        raise UserError(message) from error


def perform_alone(
    paths: Paths,
    operation: Operation,
    listeners: Sequence["Listener"],
    on_progress: OnProgress | None,
) -> Done | None:
    """Take the writer's lock and perform an operation. Return None if another process has it."""
    import anyio

    from ..store.lock import try_lock
    from ..store.log_file import log_to_file
    from .operations import run_without_daemon

    paths.create()
    if not (lock := try_lock(paths, "command")):
        return None
    try:
        with lock.held(), log_to_file(paths):
            return anyio.run(run_without_daemon, paths, operation, listeners, on_progress)
    except Exception as errors:
        # Raise what the daemon would answer, so that a question can go on with what is stored.
        error = first_cause(errors)
        if isinstance(error, sqlite3.DatabaseError):
            raise explain_error(paths.database, error) from errors
        if isinstance(error, UserError) and error is not errors:
            raise UserError(str(error)) from errors
        raise
