"""Reads one report: its facts become an event, and its free text is kept apart."""

from typing import TypeVar

import msgspec
from msgspec.structs import replace

from .harvest import Harvest, TextKind
from .plans import whole_plan
from .redaction import redact
from .reports import (
    AnyReport,
    CalibrationReport,
    Chunk,
    JudgementReport,
    PackReport,
    PlanReport,
    Report,
    TaskReport,
)
from .sizes import digest, estimate_tokens
from .types import Calibrated, Judged, Reported

Kind = TypeVar("Kind", bound=Report)

_decode = msgspec.json.Decoder(AnyReport).decode


def read_report(data: bytes, arrived_at: float, harvest: Harvest) -> None:
    report: AnyReport = _decode(data)
    session, at = redact(report.session_id), report.at or arrived_at
    # A spool file that is taken twice has the same time and content.
    own_id = f"{report.plugin} {type(report).__name__} {report.id}"
    identity = digest(own_id) if report.id else f"{arrived_at:.6f}-{digest(data)}"

    harvest.keep(session, TextKind.REPORT, identity, at, report.note)
    for number, text in enumerate(_texts(report)):
        harvest.keep(session, TextKind.REPORT, chunk_name(identity, number), at, text)
    harvest.add(session, _event(replace(report, note=""), identity, at))


def _texts(report: AnyReport) -> list[str]:
    if isinstance(report, JudgementReport):
        return [quote.text for quote in report.quotes]
    if isinstance(report, PackReport):
        return [chunk.text for chunk in report.chunks]
    if isinstance(report, PlanReport):
        return ["\n".join(step.text for step in report.steps)]
    return []


def _event(report: AnyReport, identity: str, at: float) -> Judged | Calibrated | Reported:
    plan = None
    if isinstance(report, JudgementReport):
        report = replace(report, quotes=tuple(replace(quote, text="") for quote in report.quotes))
        return Judged(id=identity, at=at, report=redacted(report))
    if isinstance(report, CalibrationReport):
        return Calibrated(id=identity, at=at, report=redacted(report))
    if isinstance(report, PackReport):
        report = replace(report, chunks=tuple(map(_without_text, report.chunks)))
    elif isinstance(report, PlanReport):
        plan = whole_plan((redact(step.text), step.status) for step in report.steps)
        report = replace(report, steps=())
    return Reported(id=identity, at=at, report=redacted(report), plan=plan)


def redacted(report: Kind) -> Kind:
    fields = msgspec.to_builtins(report)
    if isinstance(report, TaskReport) and report.tags:
        fields["tags"] = dict(map(_redacted_tag, report.tags.items()))
    return msgspec.convert(_redacted(fields), type(report))


def chunk_name(report: str, number: int) -> str:
    return f"{report}#{number}"


def _without_text(chunk: Chunk) -> Chunk:
    return replace(chunk, text="", tokens=chunk.tokens or estimate_tokens(chunk.text) or None)


def _redacted_tag(tag: tuple[str, str]) -> tuple[str, str]:
    """Together, since redaction knows a password by its name."""
    key, value = _redacted_text(tag[0]), tag[1]
    together = redact(f"{key}={value}")
    return key, together[len(key) + 1 :] if together.startswith(f"{key}=") else together


def _redacted_text(text: str) -> str:
    # A mark can be longer than the secret, and a name must stay within its limit.
    return redact(text)[: max(len(text), 200)]


def _redacted(value: object) -> object:
    if isinstance(value, str):
        return _redacted_text(value)
    if isinstance(value, dict):
        return {key: _redacted(inner) for key, inner in value.items()}
    return [_redacted(inner) for inner in value] if isinstance(value, list | tuple) else value
