"""The reports of a session, by type and in order."""

import posixpath
from collections import defaultdict
from typing import Any, Generic, NamedTuple, TypeVar

from ctxstats.events.collector import TextKind, text_key
from ctxstats.events.reports import Report
from ctxstats.events.types import Reported
from ctxstats.signals.declare import Analysis, Evidence, Explain

R = TypeVar("R", bound=Report)


class Received(NamedTuple, Generic[R]):
    event: Reported
    report: R


def _by_type(analysis: Analysis) -> dict[type, list[Received[Any]]]:
    grouped: dict[type, list[Received[Any]]] = defaultdict(list)
    for event in sorted(analysis.session.all(Reported), key=lambda event: (event.at, event.id)):
        grouped[type(event.report)].append(Received(event, event.report))
    return grouped


def reports(analysis: Analysis, kind: type[R]) -> list[Received[R]]:
    return analysis.get(_by_type)[kind]


def latest(analysis: Analysis, kind: type[Report], field: str) -> Any:  # noqa: ANN401
    """The field as the last report that gave it has it, or None."""
    values = (getattr(told.report, field) for told in reversed(reports(analysis, kind)))
    return next((value for value in values if value is not None), None)


def project_path(analysis: Analysis, path: str) -> str:
    """A reported path, spelt as the agent's are."""
    return analysis.session.info.relative(posixpath.normpath(path))


def report_evidence(*kinds: type[Report]) -> Explain:
    return lambda analysis: [
        as_evidence(told.event) for kind in kinds for told in reports(analysis, kind)
    ]


def as_evidence(event: Reported, note: str = "", counted: bool = True) -> Evidence:
    tag = str(event.report.__struct_config__.tag)
    what = note or f"{'an' if tag[0] in 'aeio' else 'a'} {tag} report"
    return Evidence(
        event.at, f"{what} from {event.report.plugin}", counted, text_key(TextKind.REPORT, event.id)
    )
