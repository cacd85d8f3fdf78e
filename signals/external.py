"""How a signal that a model scores on request is declared, and read from stored judgements."""

from collections.abc import Iterator
from functools import partial
from typing import Unpack

from ctxstats.events.collector import TextKind, text_key
from ctxstats.events.report_reader import chunk_name
from ctxstats.events.reports import CalibrationReport, JudgementReport, Void
from ctxstats.events.types import Calibrated, Judged
from ctxstats.signals.declare import About, Analysis, Better, Evidence, Signal, Type
from ctxstats.signals.reading import UNCALIBRATED, Basis, Reading, unknown
from ctxstats.signals.session import Session

MIN_CALIBRATION_SCORES = 10
"""With fewer of the user's own scores, even full agreement can't rule out a poor judge."""

VOID_REASONS: dict[Void, str] = {
    "malformed": "The judge's answer was malformed.",
    "no_quote": "The score is void: the judge quoted no evidence.",
    "short_quote": "The score is void: a quote was too short to be evidence.",
    "false_quote": "The score is void: a quote is not in the session.",
    "declined": "The judge found nothing to score.",
}


def judged(signal_id: str, **about: Unpack[About]) -> Signal:
    """Declare a score that only a model's judgement can give."""
    about["better"] = Better.HIGHER
    return Signal(
        id=signal_id,
        type=Type.SCORE,
        judged=True,
        compute=partial(_reading, signal_id),
        evidence=partial(_evidence, signal_id),
        **about,
    )


def latest_judgement(session: Session, signal_id: str) -> Judged | None:
    own = (event for event in session.all(Judged) if event.report.signal == signal_id)
    return max(own, key=lambda event: (event.at, event.id), default=None)


def calibrations(session: Session, judgement: Judged) -> list[CalibrationReport]:
    """Return the checks of this judgement's judge against the user, oldest first."""
    events = sorted(session.all(Calibrated), key=lambda event: (event.at, event.id))
    return [event.report for event in events if event.report.judgement == judgement.id]


def _reading(signal_id: str, analysis: Analysis) -> Reading:
    event = latest_judgement(analysis.session, signal_id)
    if event is None:
        return unknown("No model has judged it. `ctx-stats eval judge` asks one.")
    report = event.report
    source = f"By {report.model}, with rubric {report.rubric}."
    if report.void or report.score is None:
        return unknown(f"{VOID_REASONS[report.void or 'declined']} {source}")
    notes = [_calibration(calibrations(analysis.session, event)), source]
    if report.partial:
        notes.append("It read only part of the text.")
    if (analysis.session.info.last_at or 0) > event.at:
        notes.append("The session has gone on since.")
    supported, claims = _claims(report)
    return Reading(report.score, supported, claims, Basis.JUDGED, " ".join(notes))


def _calibration(checks: list[CalibrationReport]) -> str:
    if not (checks and checks[-1].checked):
        return f"{UNCALIBRATED}. `ctx-stats eval calibrate` checks the judge against you."
    last = checks[-1]
    few = ", too few to tell" if last.checked < MIN_CALIBRATION_SCORES else ""
    return f"Agreed with you on {last.agreed} of {last.checked}{few}."


def _claims(report: JudgementReport) -> tuple[int, int] | tuple[None, None]:
    """Return the number of supported claims and of all claims, if the judge quoted any."""
    roles = [quote.role for quote in report.quotes]
    supported = roles.count("supported claim")
    claims = supported + roles.count("unsupported claim")
    return (supported, claims) if claims else (None, None)


def _evidence(signal_id: str, analysis: Analysis) -> Iterator[Evidence]:
    if event := latest_judgement(analysis.session, signal_id):
        is_fault = event.report.void not in (None, "declined")
        heading = "what was wrong" if is_fault else "rationale"
        yield Evidence(event.at, heading, not is_fault, text_key(TextKind.REPORT, event.id))
        for number, quote in enumerate(event.report.quotes):
            key = text_key(TextKind.REPORT, chunk_name(event.id, number))
            yield Evidence(event.at, quote.role, quote.role != "unsupported claim", key)
