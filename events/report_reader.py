"""Reads one report: its facts become an event, and its free text is kept apart."""

from collections.abc import Callable
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from . import reports
from .collector import Collector, TextKind
from .measures import content_hash, estimate_tokens
from .plan_steps import plan_from_steps
from .redaction import redact
from .reports import AnyReport, Report
from .types import Calibrated, Judged, Reported

Kind = TypeVar("Kind", bound=Report)
Change = Callable[[str], str]

_MAX_NAME_LENGTH = 200

_decode = msgspec.json.Decoder(AnyReport).decode


def read_report(data: bytes, arrived_at: float, collector: Collector) -> None:
    report: AnyReport = _decode(data)
    session, at = redact(report.session_id), report.at or arrived_at
    # A spool file that is taken twice has the same time and content.
    own_id = f"{report.plugin} {type(report).__name__} {report.id}"
    identity = content_hash(own_id) if report.id else f"{arrived_at:.6f}-{content_hash(data)}"

    collector.add_text(session, TextKind.REPORT, identity, at, report.note)
    for number, text in enumerate(_texts(report)):
        collector.add_text(session, TextKind.REPORT, chunk_name(identity, number), at, text)
    collector.add(session, _event(replace(report, note=""), identity, at))


def _texts(report: AnyReport) -> list[str]:
    if isinstance(report, reports.JudgementReport):
        return [quote.text for quote in report.quotes]
    if isinstance(report, reports.PackReport):
        return [chunk.text for chunk in report.chunks]
    if isinstance(report, reports.PlanReport):
        return ["\n".join(step.text for step in report.steps)]
    return []


def _event(report: AnyReport, identity: str, at: float) -> Judged | Calibrated | Reported:
    plan = None
    if isinstance(report, reports.JudgementReport):
        report = replace(report, quotes=tuple(replace(quote, text="") for quote in report.quotes))
        return Judged(id=identity, at=at, report=redact_report(report))
    if isinstance(report, reports.CalibrationReport):
        return Calibrated(id=identity, at=at, report=redact_report(report))
    if isinstance(report, reports.PackReport):
        report = replace(report, chunks=tuple(map(_without_text, report.chunks)))
    elif isinstance(report, reports.PlanReport):
        plan = plan_from_steps((redact(step.text), step.status) for step in report.steps)
        report = replace(report, steps=())
    return Reported(id=identity, at=at, report=redact_report(report), plan=plan)


def redact_report(report: Kind) -> Kind:
    return msgspec.convert(map_report_strings(msgspec.to_builtins(report), redact), type(report))


def map_report_strings(fields: object, change: Change) -> object:
    """Apply `change` to a report's strings. Each is cut so as to stay within its limit."""
    return map_strings(fields, lambda text: change(text)[: max(len(text), _MAX_NAME_LENGTH)])


def map_strings(value: object, change: Change) -> object:
    """Apply `change` to each string in a JSON value."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {
            key: _map_tags(inner, change) if key == "tags" else map_strings(inner, change)
            for key, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [map_strings(inner, change) for inner in value]
    return value


def chunk_name(report: str, number: int) -> str:
    """Return the name under which one of a report's texts is stored."""
    return f"{report}#{number}"


def _without_text(chunk: reports.Chunk) -> reports.Chunk:
    return replace(chunk, text="", tokens=chunk.tokens or estimate_tokens(chunk.text) or None)


def _map_tags(tags: dict[str, str], change: Change) -> dict[str, str]:
    """Change each value together with its key, since redaction knows a password by its name."""
    pairs = ((change(key), value) for key, value in tags.items())
    return {key: change(f"{key}={value}").removeprefix(f"{key}=") for key, value in pairs}
