"""What one destination lacks. There is no queue to lose: it is the store less the ledger."""

from collections.abc import Iterator
from collections.abc import Sequence
from ctxstats import __version__
from ctxstats.events.reports import Strategy
from ctxstats.queries import team_push
from ctxstats.queries.compare import Candidate
from ctxstats.queries.team_push import PushCandidate
from ctxstats.sharing import public_names as public
from ctxstats.sharing.steps import shared_steps
from ctxstats.sharing.summary import allowed_word
from ctxstats.sharing.summary import shared_summary
from ctxstats.sharing.usage_rows import shared_effort
from ctxstats.sharing.usage_rows import shared_gaps
from ctxstats.sharing.usage_rows import shared_tool_usage
from ctxstats.sharing.usage_rows import shared_usage
from ctxstats.signals.report import Bill
from ctxstats.signals.report import Report
from ctxstats.signals.session import SignalConfig
from ctxstats.store.replay import load_analysis
from ctxstats.store.sessions import load_report
from ctxstats.team.destinations import Destination
from ctxstats.team.identity import Identity
from ctxstats.team.identity import key_of_hash
from ctxstats.team.identity import session_key
from ctxstats.team.record import LAST_VERSION
from ctxstats.team.record import Record
from ctxstats.team.record import SessionRecord
from ctxstats.team.record import Timeline
from ctxstats.team.record import Tombstone
from ctxstats.team.sent_ledger import Ledger
from ctxstats.team.sent_ledger import SentEntry
from hashlib import blake2b
from sqlite3 import Connection
from typing import get_args
import msgspec


def build_record(
    db: Connection, session: str, identity: Identity, signal_config: SignalConfig | None
) -> SessionRecord | None:
    """As yet with no version, and with a timeline if `knowledge` is given. None if it is gone."""
    number, key = team_push.number_of(db, session), session_key(session)
    if number is None:
        return None
    report, calls = load_report(db, session), team_push.calls_of(db, number)
    requests, compactions = team_push.requests_of(db, number), team_push.compactions_of(db, number)
    gaps = team_push.gaps_of(db, number)
    candidate = _candidate(report, team_push.bills_of(db, number))
    summary, fit = (
        shared_summary(report, key),
        report.signals.get("derived.context_fit_by_strategy"),
    )
    return SessionRecord(
        session=key,
        version=0,
        machine=identity.machine,
        project=identity.project(report.session.project),
        summary=summary,
        usage=shared_usage(requests, calls, compactions, gaps),
        gaps=shared_gaps(gaps),
        tools=shared_tool_usage(calls),
        effort=report.details.effort and shared_effort(report.details.effort),
        shows=list(filter(candidate.shows, public.plugins())),
        own_model_tokens=candidate.overhead.tokens,
        own_model_usd=candidate.overhead.usd,
        floors=[name for name in summary.signals if report.signals[name].is_floor],
        pack_strategy=allowed_word(fit.value[0]["strategy"], get_args(Strategy))
        if fit and fit.value
        else None,
        timeline=_timeline(db, session, signal_config) if signal_config else None,
    )


def _candidate(report: Report, bills: list[Bill]) -> Candidate:
    """As `compare` sees it."""
    candidate = Candidate(report, set(report.details.plugins))
    for bill in bills:
        candidate.add_bill(bill)
    return candidate


def _timeline(db: Connection, session_id: str, signal_config: SignalConfig) -> Timeline:
    return Timeline(shared_steps(load_analysis(db, session_id, signal_config)))


_BATCH = 200
_TIMELINE_BATCH = 10


def queue_tombstones(db: Connection, ledger: Ledger) -> None:
    ledger.bury(map(key_of_hash, team_push.forgotten_hashes(db)))


class Outbox:
    def __init__(
        self,
        db: Connection,
        ledger: Ledger,
        destination: Destination,
        identity: Identity,
        signal_config: SignalConfig | None,
    ) -> None:
        self._db, self._ledger, self._destination = db, ledger, destination
        self._identity, self._signal_config = identity, signal_config

    def batches(
        self, sessions: Sequence[PushCandidate], *, again: bool
    ) -> Iterator[Sequence[Record]]:
        """Asking for the next batch confirms that the last one arrived."""
        for batch in self._unconfirmed(sessions, again):
            if batch:
                yield batch
                self._ledger.confirm(
                    self._destination.name, ((r.session, r.version) for r in batch)
                )

    def _unconfirmed(
        self, sessions: Sequence[PushCandidate], again: bool
    ) -> Iterator[Sequence[Record]]:
        yield self._tombstones(again)
        known = self._ledger.entries(self._destination.name)
        if again:
            known = {key: entry._replace(confirmed=False) for key, entry in known.items()}
        due = [each for each in sessions if self._may_differ(each, known.get(session_key(each.id)))]
        size = _TIMELINE_BATCH if self._signal_config else _BATCH
        for start in range(0, len(due), size):
            yield self._records(due[start : start + size], known)
        # One may have been forgotten while it was on its way.
        yield self._tombstones(False)

    def _tombstones(self, again: bool) -> list[Tombstone]:
        queue_tombstones(self._db, self._ledger)
        if not self._destination.replaces:
            return []
        owed = self._ledger.tombstones(self._destination.name, confirmed_too=again)
        return [Tombstone(session=key) for key in owed]

    def _may_differ(self, session: PushCandidate, entry: SentEntry | None) -> bool:
        if entry is None:
            return True
        if entry.version == LAST_VERSION:
            return False
        return not (entry.confirmed and entry.stamp and entry.stamp == self._stamp(session))

    def _records(
        self, sessions: Sequence[PushCandidate], known: dict[str, SentEntry]
    ) -> list[SessionRecord]:
        records, entries = [], []
        for session in sessions:
            if record := self._build(session):
                entry = self._entry(record, self._stamp(session), known.get(record.session))
                entries.append(entry)
                if not entry.confirmed:
                    records.append(msgspec.structs.replace(record, version=entry.version))
        self._ledger.write(self._destination.name, entries)
        return records

    def _build(self, session: PushCandidate) -> SessionRecord | None:
        # One view of the session, and none held while a server is waited for.
        self._db.execute("BEGIN")
        try:
            return build_record(self._db, session.id, self._identity, self._signal_config)
        finally:
            self._db.rollback()

    def _entry(
        self, record: SessionRecord, stamp: str | None, known: SentEntry | None
    ) -> SentEntry:
        digest = _hash(record)
        if known and known.digest == digest:
            return known._replace(stamp=stamp)
        # Never the clock. Its last activity keeps versions growing even if the ledger is lost.
        activity = min(int((record.summary.last_at or 0) * 1000), LAST_VERSION // 2)
        version = max(self._ledger.last_version(record.session) + 1, activity)
        return SentEntry(record.session, stamp, digest, version, confirmed=False)

    def _stamp(self, session: PushCandidate) -> str | None:
        names = self._identity.machine, self._identity.project(session.project)
        return session.state and _hash((__version__, session.state, *names))


def _hash(value: object) -> str:
    return blake2b(msgspec.json.encode(value, order="deterministic"), digest_size=12).hexdigest()
