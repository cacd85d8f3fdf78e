"""Looks up the reports that plugins sent about a session."""

import posixpath
from collections import defaultdict
from typing import Any, Generic, NamedTuple, TypeVar

from ...events.collector import TextKind, text_key
from ...events.reports import Report
from ...events.types import Reported
from ..declare import Analysis, Evidence, Explain
from ..records import by_time

R = TypeVar("R", bound=Report)


class Received(NamedTuple, Generic[R]):
    event: Reported
    report: R


def _by_type(analysis: Analysis) -> dict[type, list[Received[Any]]]:
    grouped: dict[type, list[Received[Any]]] = defaultdict(list)
    for event in sorted(analysis.session.all(Reported), key=by_time):
        grouped[type(event.report)].append(Received(event, event.report))
    return grouped


def reports(analysis: Analysis, kind: type[R]) -> list[Received[R]]:
    """Return the session's reports of one type, oldest first."""
    return analysis.get(_by_type)[kind]


def latest(analysis: Analysis, kind: type[Report], field: str) -> Any:  # noqa: ANN401
    """Return a field's value in the last report that gave it, or None."""
    values = (getattr(each.report, field) for each in reversed(reports(analysis, kind)))
    return next((value for value in values if value is not None), None)


def project_path(analysis: Analysis, path: str) -> str:
    """Return a reported path in the same form as the paths of the agent's calls."""
    return analysis.session.info.relative(posixpath.normpath(path))


def report_evidence(*kinds: type[Report]) -> Explain:
    return lambda analysis: [as_evidence(e) for kind in kinds for e, _ in reports(analysis, kind)]


def as_evidence(event: Reported, note: str = "", counted: bool = True) -> Evidence:
    tag = str(event.report.__struct_config__.tag)
    what = note or f"{'an' if tag[0] in 'aeio' else 'a'} {tag} report"
    key = text_key(TextKind.REPORT, event.id)
    return Evidence(event.at, f"{what} from {event.report.plugin}", counted, key)
