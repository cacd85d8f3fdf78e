"""The findings of several sessions, without the cost of decoding their readings."""

import zlib
from sqlite3 import Connection

import msgspec
from ctxstats.signals.report import Finding
from ctxstats.store.filters import Filters
from msgspec import Struct, field


class _Details(Struct):
    findings: list[Finding] = []


class _Packed(Struct):
    details: _Details = field(default_factory=_Details)


def findings_of(db: Connection, session: str) -> list[Finding]:
    """Return a session's findings, the most pressing first."""
    row = db.execute(
        "SELECT packed FROM readings WHERE session = (SELECT number FROM sessions WHERE id = ?)",
        (session,),
    ).fetchone()
    if row is None:
        return []
    return msgspec.json.decode(zlib.decompress(row[0]), type=_Packed).details.findings


def costliest_finding(db: Connection, filters: Filters) -> tuple[str, Finding] | None:
    """With its session. One that has no price is not considered."""
    where, values = filters.where("s.started_at", "s.last_at")
    best, most = None, 0.0
    for session, cost in db.execute(
        f"SELECT id, cost_usd FROM sessions s WHERE {where} AND helper_of IS NULL "
        "AND cost_usd > 0 ORDER BY cost_usd DESC, id",
        values,
    ).fetchall():
        # No finding costs more than its session, so the cheaper ones need not be opened.
        if cost <= most:
            break
        for finding in findings_of(db, session):
            if finding.cost_usd and finding.cost_usd > most:
                best, most = (session, finding), finding.cost_usd
    return best
