"""A stored session as its record. Every value passes through the allow-list of `--share`."""

from sqlite3 import Connection
from typing import get_args

from ctxstats.events.reports import Strategy
from ctxstats.sharing import public_names as public
from ctxstats.sharing.steps import shared_steps
from ctxstats.sharing.summary import allowed_word, shared_summary
from ctxstats.sharing.usage_rows import shared_effort, shared_gaps, shared_tool_usage, shared_usage
from ctxstats.signals.report import Bill, Report
from ctxstats.signals.session import SignalConfig
from ctxstats.store import outgoing
from ctxstats.store.cohorts import Candidate
from ctxstats.store.replay import load_sheet
from ctxstats.store.sessions import load_report
from ctxstats.team.identity import Identity, session_key
from ctxstats.team.record import SessionRecord, Timeline


def build_record(
    db: Connection, session: str, identity: Identity, signal_config: SignalConfig | None
) -> SessionRecord | None:
    """As yet with no version, and with a timeline if `knowledge` is given. None if it is gone."""
    number, key = outgoing.number_of(db, session), session_key(session)
    if number is None:
        return None
    report, calls = load_report(db, session), outgoing.calls_of(db, number)
    requests, compactions = outgoing.requests_of(db, number), outgoing.compactions_of(db, number)
    gaps = outgoing.gaps_of(db, number)
    candidate = _candidate(report, outgoing.bills_of(db, number))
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
    return Timeline(shared_steps(load_sheet(db, session_id, signal_config)))
