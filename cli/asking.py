"""How a command reaches the writer, and then the store."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from sqlite3 import Connection as Db

from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.core.protocol import CatchUp, Connection, Done, OnProgress, Operation, Redact
from ctxstats.store.bookkeeping import REDACTION_OWED, read_note
from ctxstats.store.database import needs_migration, open_for_reading
from ctxstats.views.documents import document

_LOCK_SECONDS = 30
"""How long a change waits for a daemon that is still starting, or for another command."""


class Answering:
    """The store, as current as the writer could make it."""

    def __init__(self, db: Db, partial: bool) -> None:
        self.db = db
        self.partial = partial

    def print_json(self, **content: object) -> None:
        print_json(partial=self.partial, **content)

    def short_id(self, session: str) -> str:
        from ctxstats.store.sessions import short_id

        return short_id(self.db, session)


def print_json(**content: object) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(document(**content))


def is_recording() -> bool:
    """`install` writes the hook's script, and `uninstall` deletes it."""
    return Paths.from_environment().hook_script.exists()


def warn(message: str) -> None:
    from ctxstats.views.inert import inert

    print(f"ctx-stats: {inert(message)}", file=sys.stderr)


@contextmanager
def answering(paths: Paths | None = None) -> Iterator[Answering]:
    """Ask for a catch-up, then read. If that fails or takes long, answer from what there is."""
    paths = paths or Paths.from_environment()
    done = try_to_catch_up(paths)
    with closing(open_for_reading(paths.database)) as db:
        if read_note(db, REDACTION_OWED) is not None:
            _finish_redaction(paths)
            done = try_to_catch_up(paths)
        if done.warning:
            warn(done.warning)
        if done.partial:
            warn("partial answer: the recorder has not caught up with everything yet.")
        # One view of the store for the whole answer.
        db.execute("BEGIN")
        yield Answering(db, done.partial)


def _finish_redaction(paths: Paths) -> None:
    """Wait until no stored text holds a secret that an earlier release missed."""
    if sys.stderr and sys.stderr.isatty():
        warn("redacting again what an earlier version stored. This is done once.")
    if warning := perform(paths, Redact()).warning:
        warn(warning)


def migrate_store(paths: Paths) -> None:
    """Upgrade an older store, for a command that reads it without asking for a catch-up."""
    if needs_migration(paths.database):
        _finish_redaction(paths)


def try_to_catch_up(paths: Paths) -> Done:
    """Have the writer take what is waiting. A failure is only a warning in the result."""
    try:
        return _catch_up(paths)
    except (OSError, UserError) as error:
        return Done(partial=True, warning=f"Could not catch up: {error}")


def _catch_up(paths: Paths) -> Done:
    operation = CatchUp()
    if done := _through_daemon(paths, operation, operation.patience + 3, None):
        return done
    from ctxstats.daemon.pending import is_current

    return Done() if is_current(paths) else perform(paths, operation, operation.patience + 3)


def perform(
    paths: Paths,
    operation: Operation,
    timeout: float | None = None,
    on_progress: OnProgress | None = None,
) -> Done:
    """Through the daemon or, with none running, by taking the lock."""
    deadline = time.monotonic() + (timeout / 2 if timeout else _LOCK_SECONDS)
    while True:
        done = _through_daemon(paths, operation, timeout, on_progress)
        if done is None:
            from ctxstats.daemon.alone import perform_alone
            from ctxstats.daemon.listeners.registry import followers

            done = perform_alone(paths, operation, followers(paths), on_progress)
        if done:
            return done
        if time.monotonic() > deadline:
            from ctxstats.daemon.lock import IN_USE

            raise UserError(IN_USE)
        time.sleep(0.05)


def _through_daemon(
    paths: Paths, operation: Operation, timeout: float | None, on_progress: OnProgress | None
) -> Done | None:
    try:
        with Connection(paths) as daemon:
            if not daemon.hello.is_older_than_us():
                return daemon.perform(operation, timeout, on_progress)
        from ctxstats.daemon.control import start

        start(paths)
        with Connection(paths) as daemon:
            return daemon.perform(operation, timeout, on_progress)
    except (FileNotFoundError, NotADirectoryError, ConnectionError):
        return None
    except TimeoutError as error:
        raise UserError(
            "The daemon does not answer. `ctx-stats daemon start` replaces it."
        ) from error
