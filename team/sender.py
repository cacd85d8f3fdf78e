"""Push sessions and tombstones, for `team push`, `store forget` and the daemon alike."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from sqlite3 import Connection

from ..core.config import TeamSettings
from ..core.errors import UserError
from ..core.paths import Paths
from ..queries.team_push import PushCandidate
from ..signals.projects import Project
from ..store.database import open_for_reading
from .clickhouse.address import parse_address
from .destinations import Destination, open_destination, require_extra
from .identity import Identity, session_key
from .outbox import Outbox, queue_tombstones
from .record import Record, Tombstone
from .sent_ledger import Ledger, open_ledger
from .targets import Target, configured_targets, push_lock


@dataclass
class PushResult:
    """What one destination was sent. `team push --json` prints these fields."""

    destination: str
    sessions: int = 0
    tombstones: int = 0
    failure: str | None = None

    def add(self, batch: Sequence[Record]) -> None:
        tombstones = sum(isinstance(record, Tombstone) for record in batch)
        self.tombstones += tombstones
        self.sessions += len(batch) - tombstones


class Sender:
    """Sends the store's sessions to destinations, and keeps the ledger in step."""

    def __init__(
        self,
        paths: Paths,
        settings: TeamSettings,
        db: Connection,
        ledger: Ledger,
        projects: Iterable[Project] = (),
        project_label: str | None = None,
    ) -> None:
        self._paths, self._settings, self._db, self._ledger = paths, settings, db, ledger
        self._identity = Identity(settings, ledger, project_label, projects)

    def preview(
        self, target: Target, sessions: list[PushCandidate], *, again: bool
    ) -> tuple[PushResult, Iterator[object]]:
        """Return what a push would send. The counts are complete once the iterator is used up."""
        destination = open_destination(target, self._settings, self._paths)
        result = PushResult(destination.name)

        def values() -> Iterator[object]:
            for batch in self._batches(destination, sessions, again):
                result.add(batch)
                yield from destination.preview(batch)

        return result, values()

    def push(
        self,
        target: Target,
        sessions: list[PushCandidate],
        lock_timeout: float,
        again: bool = False,
    ) -> PushResult:
        """Send what the target lacks. A server's failure is returned in the result, not raised."""
        result = PushResult(target.kind)  # Not the address: one that is refused may hold a secret.
        try:
            with closing(open_destination(target, self._settings, self._paths)) as destination:
                result.destination = destination.name
                require_extra(target.kind)
                with push_lock(self._paths, target.kind, lock_timeout):
                    self._ledger.remember_target(destination.name, target)
                    if sessions and destination.replaces and self._ledger.is_new(destination.name):
                        # Check first, or tombstones for a mistyped address stay pending for ever.
                        destination.check()
                    for batch in self._batches(destination, sessions, again):
                        destination.send(batch)
                        result.add(batch)
        except UserError as error:
            result.failure = str(error)
        except Exception as error:
            # Record it, or `doctor` would call a server healthy that never gets anything.
            self._ledger.record_outcome(result.destination, f"unexpected {type(error).__name__}.")
            raise
        self._ledger.record_outcome(result.destination, result.failure)
        self._update_pending_flag()
        return result

    def push_tombstones(self, lock_timeout: float) -> list[PushResult]:
        targets = self._targets_lacking_tombstones()
        results = [self.push(target, [], lock_timeout=lock_timeout) for target in targets]
        self._update_pending_flag()
        return results

    def _targets_lacking_tombstones(self) -> list[Target]:
        """Return each server that has a tombstone pending, even if it is no longer configured."""
        queue_tombstones(self._db, self._ledger)
        current = {target.url: target for target in configured_targets(self._settings)}
        return [
            current.get(target.url, target)
            for name, target in self._ledger.targets().items()
            if target.kind == "clickhouse" and self._ledger.tombstones(name)
        ]

    def _update_pending_flag(self) -> None:
        """Create or delete the file that tells the daemon that tombstones are pending."""
        if self._targets_lacking_tombstones():
            self._paths.team_tombstones_pending.touch(0o600)
        else:
            self._paths.team_tombstones_pending.unlink(missing_ok=True)

    def _batches(
        self, destination: Destination, sessions: list[PushCandidate], again: bool
    ) -> Iterator[Sequence[Record]]:
        outbox = Outbox(self._db, self._ledger, destination, self._identity, self._paths)
        return outbox.batches(sessions, again)


def send_tombstones(paths: Paths, settings: TeamSettings, lock_timeout: float) -> list[PushResult]:
    with closing(open_for_reading(paths.database)) as db, open_ledger(paths) as ledger:
        return Sender(paths, settings, db, ledger).push_tombstones(lock_timeout)


def check_retirable(paths: Paths, settings: TeamSettings, ledger: Ledger, name: str) -> None:
    """Refuse to retire a ClickHouse server that is still configured, or that is not in use."""
    if settings.clickhouse and parse_address(settings.clickhouse).url == name:
        raise UserError(f"{name} is still `clickhouse` under [team] in {paths.config}. Remove it.")
    known = [each for each, target in ledger.targets().items() if target.kind == "clickhouse"]
    if name not in known:
        raise UserError(f"{name} is not a server in use. In use: {', '.join(known) or 'none'}.")


def may_have_sent(paths: Paths, sessions: list[str]) -> bool:
    """Return whether a server may have any of the sessions. With no readable ledger, it may."""
    try:
        with open_ledger(paths) as ledger:
            return any(ledger.last_version(session_key(each)) for each in sessions)
    except UserError:
        return True
