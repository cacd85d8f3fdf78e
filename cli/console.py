"""What every command prints in the same way: warnings, JSON, and the state of the store."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import astuple

from ..core.paths import Paths
from ..core.sanitize import sanitize
from ..core.stages import Stage
from ..daemon.client import CurrentStore, migrate_store, open_store
from ..queries import read_transaction
from ..queries.sessions import count_sessions, short_id
from ..views.json_output import json_document

if TYPE_CHECKING:
    from ..views.terminal import Screen

_PARTIAL = "partial answer: the recorder has not caught up with everything yet."


class CommandStore(CurrentStore):
    """The open store, with shortcuts for printing an answer from it."""

    def print_json(self, **content: object) -> None:
        """Print a JSON answer, which says whether it is partial, and what is still to come."""
        to_come = {"to_come": self.reached.to_come} if self.reached.to_come else {}
        print_json(partial=self.partial, **to_come, **content)

    def short_id(self, session: str) -> str:
        return short_id(self.db, session)

    def complete(self, session: str) -> None:
        was_partial = self.partial
        super().complete(session)
        if self.partial and not was_partial:
            warn(_PARTIAL)


@contextmanager
def read_store(paths: Paths | None = None, needs: Stage = Stage.SIGNALS) -> Iterator[CommandStore]:
    """Open the store after a catch-up, and print the writer's warnings."""
    with open_store(paths or Paths.from_environment(), _announce_upgrade, needs) as store:
        for warning in store.warnings:
            warn(warning)
        if store.partial:
            warn(_PARTIAL)
        if store.reached.to_come:
            warn(still_to_come(store.reached))
        yield CommandStore(*astuple(store))


def still_to_come(reached: Stage) -> str:
    *others, last = reached.to_come
    stages = f"{', '.join(others)} and {last}" if others else last
    return f"Still to come for past sessions: {stages}. `ctx-stats import` finishes the work."


def upgrade_store(paths: Paths) -> None:
    """Upgrade an older store for a command that asks for no catch-up, and print any warning."""
    if warning := migrate_store(paths, _announce_upgrade):
        warn(warning)


def _announce_upgrade() -> None:
    if sys.stderr.isatty():
        warn("redacting again what an earlier version stored. This is done once.")


def print_json(**content: object) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(json_document(**content))


def warn(message: str) -> None:
    say(f"ctx-stats: {message}")


def say(text: str = "", end: str = "\n") -> None:
    """Print progress or a question on standard error, where it does not mix with the answer."""
    print(sanitize(text), end=end, file=sys.stderr, flush=True)


def ask(question: str) -> bool:
    """Ask at the terminal, and return whether the answer is yes."""
    say(f"{question} [y/N] ", end="")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def new_screen() -> "Screen":
    from ..views.terminal import Screen  # Slow to import, and JSON has no need of it.

    return Screen()


def show_nothing(filtered: bool = False) -> None:
    from ..views import listings

    with read_transaction(Paths.from_environment()) as db:
        filtered = filtered and count_sessions(db) > 0
    listings.show_nothing(new_screen(), recording=is_recording(), filtered=filtered)


def is_recording() -> bool:
    """Return whether the hooks are installed, judged by the script that `install` writes."""
    return Paths.from_environment().hook_script.exists()
