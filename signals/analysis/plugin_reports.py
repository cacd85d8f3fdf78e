"""Looks up the reports that plugins sent about a session, or that their profiles inferred."""

import math
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

from ...events.collector import TextKind, text_key
from ...events.reports import HandoffReport, MemoryReport, PackReport, Report
from ...events.types import Injection, Reported
from ..declare import Analysis, Evidence, Explain
from ..reading import Basis
from ..records import by_time

R = TypeVar("R", bound=Report)

_INFERRED_TYPES = (PackReport, MemoryReport, HandoffReport)


class InferredReport(Reported, frozen=True, kw_only=True):
    """Stands in for a report that was not sent. It is made from a result or an injection."""

    text: str = ""
    """The key of the stored text that shows it."""


class Received(NamedTuple, Generic[R]):
    event: Reported
    report: R


def _by_type(events: Iterable[Reported]) -> dict[type, list[Received[Any]]]:
    grouped: dict[type, list[Received[Any]]] = defaultdict(list)
    for event in sorted(events, key=by_time):
        grouped[type(event.report)].append(Received(event, event.report))
    return grouped


def _sent(analysis: Analysis) -> dict[type, list[Received[Any]]]:
    return _by_type(analysis.session.all(Reported))


def _sent_or_inferred(analysis: Analysis) -> dict[type, list[Received[Any]]]:
    sent = analysis.session.all(Reported)
    replaced = {_subject(event) for event in sent}
    return _by_type([*sent, *(e for e in _inferred(analysis) if _subject(e) not in replaced)])


def _subject(event: Reported) -> tuple[type, str]:
    """Return what a sent report replaces. Packs count as one, so it replaces any plugin's."""
    report = event.report
    return type(report), "" if isinstance(report, PackReport) else report.plugin


def _inferred(analysis: Analysis) -> Iterator[InferredReport]:
    started_at = min((request.at for request in analysis.requests), default=math.inf)
    for injection in analysis.session.all(Injection):
        for number, each in enumerate(injection.inferred):
            # Later, as after a compaction, such a text sums up this session's own work.
            is_received = isinstance(each.report, HandoffReport) and each.report.from_session
            if not (is_received and injection.at > started_at):
                identity = f"{injection.id}#{number}"
                yield InferredReport(id=identity, at=injection.at, report=each.report)
    for call in analysis.calls:
        if (ended := call.result or call.finished) and ended.output.inferred:
            text = text_key(TextKind.COMMAND, call.id)
            for number, each in enumerate(ended.output.inferred):
                identity = f"{call.id}#{number}"
                yield InferredReport(id=identity, at=ended.at, report=each.report, text=text)


def reports(analysis: Analysis, kind: type[R]) -> list[Received[R]]:
    """Return the session's reports of one type, sent or inferred, oldest first."""
    return analysis.get(_sent_or_inferred if kind in _INFERRED_TYPES else _sent)[kind]


def sent_reports(analysis: Analysis, kind: type[R]) -> list[Received[R]]:
    return analysis.get(_sent)[kind]


def basis_of(analysis: Analysis, kind: type[Report]) -> Basis:
    """Return the basis of a reading that is taken from the reports of one type."""
    is_inferred = any(isinstance(each.event, InferredReport) for each in reports(analysis, kind))
    return Basis.ESTIMATED if is_inferred else Basis.REPORTED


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
    if isinstance(event, InferredReport):
        seen = f"{note or f'a {tag}'} seen in the text of {event.report.plugin}"
        return Evidence(event.at, seen, counted, event.text)
    what = note or f"{'an' if tag[0] in 'aeio' else 'a'} {tag} report"
    key = text_key(TextKind.REPORT, event.id)
    return Evidence(event.at, f"{what} from {event.report.plugin}", counted, key)
