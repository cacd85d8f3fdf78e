"""Reads one report: its facts become an event, and its free text is kept apart."""

from collections.abc import Callable
from typing import TypeVar

import msgspec
from ctxstats.events.harvest import Harvest, TextKind
from ctxstats.events.plans import whole_plan
from ctxstats.events.redaction import redact
from ctxstats.events.reports import (
    AnyReport,
    CalibrationReport,
    Chunk,
    JudgementReport,
    PackReport,
    PlanReport,
    Report,
)
from ctxstats.events.sizes import digest, estimate_tokens
from ctxstats.events.types import Calibrated, Judged, Reported
from msgspec.structs import replace

Kind = TypeVar("Kind", bound=Report)
Change = Callable[[str], str]

_LONGEST_NAME = 200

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
    return msgspec.convert(changed_report(msgspec.to_builtins(report), redact), type(report))


def changed_report(fields: object, change: Change) -> object:
    """Apply `change` to a report's strings. A mark may be long, so each is kept to its limit."""
    return changed_strings(fields, lambda text: change(text)[: max(len(text), _LONGEST_NAME)])


def changed_strings(value: object, change: Change) -> object:
    """Apply `change` to each string in a JSON value."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {
            key: _changed_tags(inner, change) if key == "tags" else changed_strings(inner, change)
            for key, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [changed_strings(inner, change) for inner in value]
    return value


def chunk_name(report: str, number: int) -> str:
    return f"{report}#{number}"


def _without_text(chunk: Chunk) -> Chunk:
    return replace(chunk, text="", tokens=chunk.tokens or estimate_tokens(chunk.text) or None)


def _changed_tags(tags: dict[str, str], change: Change) -> dict[str, str]:
    """Change each value together with its key, since redaction knows a password by its name."""
    pairs = ((change(key), value) for key, value in tags.items())
    return {key: change(f"{key}={value}").removeprefix(f"{key}=") for key, value in pairs}
