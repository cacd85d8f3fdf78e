"""The reports of a session, by type and in order."""

import posixpath
from collections import defaultdict
from typing import Any, Generic, NamedTuple, TypeVar

from ctxstats.events.harvest import TextKind, text_key
from ctxstats.events.reports import Report
from ctxstats.events.types import Reported
from ctxstats.signals.declare import Evidence, Explain, Sheet

R = TypeVar("R", bound=Report)


class Told(NamedTuple, Generic[R]):
    event: Reported
    report: R


def _by_type(sheet: Sheet) -> dict[type, list[Told[Any]]]:
    grouped: dict[type, list[Told[Any]]] = defaultdict(list)
    for event in sorted(sheet.session.all(Reported), key=lambda event: (event.at, event.id)):
        grouped[type(event.report)].append(Told(event, event.report))
    return grouped


def reports(sheet: Sheet, kind: type[R]) -> list[Told[R]]:
    return sheet.get(_by_type)[kind]


def latest(sheet: Sheet, kind: type[Report], field: str) -> Any:  # noqa: ANN401
    """The field as the last report that gave it has it, or None."""
    values = (getattr(told.report, field) for told in reversed(reports(sheet, kind)))
    return next((value for value in values if value is not None), None)


def project_path(sheet: Sheet, path: str) -> str:
    """A reported path, spelt as the agent's are."""
    return sheet.session.outline.relative(posixpath.normpath(path))


def report_evidence(*kinds: type[Report]) -> Explain:
    return lambda sheet: [
        as_evidence(told.event) for kind in kinds for told in reports(sheet, kind)
    ]


def as_evidence(event: Reported, note: str = "", counted: bool = True) -> Evidence:
    tag = str(event.report.__struct_config__.tag)
    what = note or f"{'an' if tag[0] in 'aeio' else 'a'} {tag} report"
    return Evidence(
        event.at, f"{what} from {event.report.plugin}", counted, text_key(TextKind.REPORT, event.id)
    )
