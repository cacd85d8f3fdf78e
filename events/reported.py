"""Reads one report: its facts become an event, and its free text is kept apart."""

import msgspec
from msgspec.structs import replace

from .harvest import Harvest, TextKind
from .plans import whole_plan
from .redaction import redact
from .reports import AnyReport, PackReport, PlanReport
from .sizes import digest
from .types import Reported

_decode = msgspec.json.Decoder(AnyReport).decode


def read_report(data: bytes, arrived_at: float, harvest: Harvest) -> None:
    report: AnyReport = _decode(data)
    session, at = report.session_id, report.at or arrived_at
    # A spool file that is taken twice has the same time and content.
    own_id = f"{report.plugin} {type(report).__name__} {report.id}"
    identity = digest(own_id) if report.id else f"{arrived_at:.6f}-{digest(data)}"

    harvest.keep(session, TextKind.REPORT, identity, at, report.note)
    report, plan = replace(report, note=""), None
    if isinstance(report, PackReport):
        for number, chunk in enumerate(report.chunks):
            harvest.keep(session, TextKind.REPORT, chunk_name(identity, number), at, chunk.text)
        report = replace(report, chunks=tuple(replace(c, text="") for c in report.chunks))
    elif isinstance(report, PlanReport):
        plan = whole_plan((step.text, step.status) for step in report.steps)
        report = replace(report, steps=())
    redacted = msgspec.convert(_redacted(msgspec.to_builtins(report)), type(report))
    harvest.add(session, Reported(id=identity, at=at, report=redacted, plan=plan))


def chunk_name(report: str, number: int) -> str:
    return f"{report}#{number}"


def _redacted(value: object) -> object:
    if isinstance(value, str):
        # A mark can be longer than the secret, and a name must stay within its limit.
        return redact(value)[: max(len(value), 200)]
    if isinstance(value, dict):
        return {key: _redacted(inner) for key, inner in value.items()}
    return [_redacted(inner) for inner in value] if isinstance(value, list | tuple) else value
