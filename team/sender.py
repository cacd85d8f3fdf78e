"""A push, as `team push`, `store forget` and the daemon all make it."""


from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from sqlite3 import Connection

from ctxstats.core.config import TeamSettings
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.queries.team_push import PushCandidate
from ctxstats.signals.session import SignalConfig
from ctxstats.store.projects import known_projects
from ctxstats.team.destinations import Destination, open_destination, require_extra
from ctxstats.team.identity import Identity
from ctxstats.team.outbox import Outbox, queue_tombstones
from ctxstats.team.record import Record, Tombstone
from ctxstats.team.sent_ledger import Ledger
from ctxstats.team.targets import Target, configured_targets, turn
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.team.identity import session_key
from ctxstats.team.sent_ledger import open_ledger




@dataclass
class PushResult:
    destination: str
    sessions: int = 0
    tombstones: int = 0
    failure: str | None = None

    def count(self, batch: Sequence[Record]) -> None:
        tombstones = sum(isinstance(record, Tombstone) for record in batch)
        self.tombstones += tombstones
        self.sessions += len(batch) - tombstones


class Sender:
    def __init__(
        self,
        paths: Paths,
        settings: TeamSettings,
        db: Connection,
        ledger: Ledger,
        project_label: str | None = None,
    ) -> None:
        self._paths, self._settings, self._db, self._ledger = paths, settings, db, ledger
        self._identity = Identity(settings, ledger, project_label, known_projects(db))

    def preview(
        self, target: Target, sessions: Sequence[PushCandidate], *, again: bool = False
    ) -> tuple[PushResult, Iterator[object]]:
        """The count is complete once the values are used up."""
        destination = self._destination(target)
        sent = PushResult(destination.name)

        def values() -> Iterator[object]:
            for batch in self._outbox(destination).batches(sessions, again=again):
                sent.count(batch)
                yield from destination.preview(batch)

        return sent, values()

    def push(
        self,
        target: Target,
        sessions: Sequence[PushCandidate],
        *,
        patience: float,
        again: bool = False,
    ) -> PushResult:
        """`patience` is for another push to end. A server's failure is returned, not raised."""
        sent = PushResult(target.kind)  # An address that is refused may hold a secret.
        try:
            with closing(self._destination(target)) as destination:
                sent.destination = destination.name
                require_extra(target.kind)
                with turn(self._paths, target.kind, patience):
                    self._ledger.remember_target(destination.name, target)
                    if sessions and destination.replaces and self._is_new(destination):
                        # Or a mistyped address would be owed tombstones for ever.
                        destination.check()
                    for batch in self._outbox(destination).batches(sessions, again=again):
                        destination.send(batch)
                        sent.count(batch)
        except UserError as error:
            sent.failure = str(error)
        except Exception as error:
            # Or `doctor` would call a server healthy that never gets anything.
            self._ledger.note_outcome(sent.destination, f"unexpected {type(error).__name__}.")
            raise
        self._ledger.note_outcome(sent.destination, sent.failure)
        self._mark_debts()
        return sent

    def owed(self) -> list[Target]:
        """Each server that lacks a tombstone, even if it is no longer configured."""
        queue_tombstones(self._db, self._ledger)
        current = {target.url: target for target in configured_targets(self._settings)}
        return [
            current.get(target.url, target)
            for name, target in self._ledger.targets().items()
            if target.kind == "clickhouse" and self._ledger.tombstones(name)
        ]

    def pay_debts(self, *, patience: float) -> list[PushResult]:
        results = [self.push(target, [], patience=patience) for target in self.owed()]
        self._mark_debts()
        return results

    def _is_new(self, destination: Destination) -> bool:
        return not self._ledger.may_hold_any(destination.name)

    def _mark_debts(self) -> None:
        if self.owed():
            self._paths.team_tombstones_pending.touch(0o600)
        else:
            self._paths.team_tombstones_pending.unlink(missing_ok=True)

    def _destination(self, target: Target) -> Destination:
        return open_destination(target, self._settings, self._paths)

    def _outbox(self, destination: Destination) -> Outbox:
        signal_config = _signal_config(self._paths) if destination.wants_timeline else None
        return Outbox(self._db, self._ledger, destination, self._identity, signal_config)


def _signal_config(paths: Paths) -> SignalConfig:
    from ctxstats.settings.loading import Settings

    return Settings.load(paths).signal_config


def may_have_sent(paths: Paths, sessions: list[str]) -> bool:
    """Return whether a server may have any of these. If the ledger can't be read, it may."""
    try:
        with open_ledger(paths) as ledger:
            return any(ledger.last_version(session_key(each)) for each in sessions)
    except UserError:
        return True
