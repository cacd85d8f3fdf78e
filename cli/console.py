"""What every command prints in the same way: warnings, JSON, and the state of the store."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..core.paths import Paths
from ..core.sanitize import sanitize
from ..daemon.client import CurrentStore, migrate_store, open_store
from ..queries.sessions import short_id
from ..views.json_output import json_document

if TYPE_CHECKING:
    from ..views.terminal import Screen


class CommandStore(CurrentStore):
    """The open store, with shortcuts for printing an answer from it."""

    def print_json(self, **content: object) -> None:
        """Print a JSON answer, which says whether it is partial."""
        print_json(partial=self.partial, **content)

    def short_id(self, session: str) -> str:
        return short_id(self.db, session)


@contextmanager
def read_store(paths: Paths | None = None) -> Iterator[CommandStore]:
    """Open the store after a catch-up, and print the writer's warnings."""
    with open_store(paths or Paths.from_environment(), _announce_upgrade) as store:
        for warning in store.warnings:
            warn(warning)
        if store.partial:
            warn("partial answer: the recorder has not caught up with everything yet.")
        yield CommandStore(store.db, store.partial, store.warnings)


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

    listings.show_nothing(new_screen(), recording=is_recording(), filtered=filtered)


def is_recording() -> bool:
    """Return whether the hooks are installed, judged by the script that `install` writes."""
    return Paths.from_environment().hook_script.exists()
