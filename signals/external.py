"""Signals whose value comes from outside the session: a benchmark's pair, or a model's score."""

from collections.abc import Iterator
from functools import partial
from typing import Unpack

from ..events.collector import TextKind, text_key
from ..events.report_reader import chunk_name
from ..events.reports import CalibrationReport, TaskReport, Void
from ..events.types import Calibrated, Judged
from .analysis.plugin_reports import latest
from .declare import About, Analysis, Better, Evidence, Signal, Type, signal
from .reading import UNCALIBRATED, Basis, Reading, unknown
from .records import by_time
from .session import Session

PAIR_OUTCOMES = ("improved", "neutral", "regressed")
MIN_CALIBRATION_SCORES = 10
"""With fewer of the user's own scores, even full agreement can't rule out a poor judge."""

VOID_REASONS: dict[Void, str] = {
    "malformed": "The judge's answer was malformed.",
    "no_quote": "The score is void: the judge quoted no evidence.",
    "short_quote": "The score is void: a quote was too short to be evidence.",
    "false_quote": "The score is void: a quote is not in the session.",
    "declined": "The judge found nothing to score.",
}


def compared(signal_id: str, kind: Type = Type.DELTA, **about: Unpack[About]) -> Signal:
    """Declare a signal that compares two groups. A session has it only in a benchmark pair."""

    def of_pair(analysis: Analysis) -> Reading:
        pair = latest(analysis, TaskReport, "pair")
        if pair is None:
            return unknown("It compares runs with and without a plugin, and this is one session.")
        if not _fits(value := pair.get(signal_id), kind):
            return unknown("Its benchmark pair gave none. The benchmark's deltas say why.")
        reason = "From one benchmark pair, which alone proves nothing."
        return Reading(value, basis=Basis.REPORTED, reason=reason)

    about["compares"] = True
    return signal(signal_id, kind, **about)(of_pair)


def _fits(value: float | str | None, kind: Type) -> bool:
    """Return whether a reported value has the signal's type. Anyone can send a report."""
    if kind is Type.ENUM:
        return value in PAIR_OUTCOMES
    return isinstance(value, int | float) and (kind is Type.DELTA or 0 <= value <= 1)


def judged(signal_id: str, **about: Unpack[About]) -> Signal:
    """Declare a score that only a model's judgement can give."""
    about |= {"judged": True, "better": Better.HIGHER, "evidence": partial(_evidence, signal_id)}
    return signal(signal_id, Type.SCORE, **about)(partial(_reading, signal_id))


def latest_judgement(session: Session, signal_id: str) -> Judged | None:
    own = (event for event in session.all(Judged) if event.report.signal == signal_id)
    return max(own, key=by_time, default=None)


def calibrations(session: Session, judgement: Judged) -> list[CalibrationReport]:
    """Return the checks of this judgement's judge against the user, oldest first."""
    events = sorted(session.all(Calibrated), key=by_time)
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
    roles = [quote.role for quote in report.quotes]
    supported = roles.count("supported claim")
    claims = supported + roles.count("unsupported claim")
    above, below = (supported, claims) if claims else (None, None)
    return Reading(report.score, above, below, Basis.JUDGED, " ".join(notes))


def _calibration(checks: list[CalibrationReport]) -> str:
    if not (checks and checks[-1].checked):
        return f"{UNCALIBRATED}. `ctx-stats eval calibrate` checks the judge against you."
    last = checks[-1]
    few = ", too few to tell" if last.checked < MIN_CALIBRATION_SCORES else ""
    return f"Agreed with you on {last.agreed} of {last.checked}{few}."


def _evidence(signal_id: str, analysis: Analysis) -> Iterator[Evidence]:
    if event := latest_judgement(analysis.session, signal_id):
        is_fault = event.report.void not in (None, "declined")
        heading = "what was wrong" if is_fault else "rationale"
        yield Evidence(event.at, heading, not is_fault, text_key(TextKind.REPORT, event.id))
        for number, quote in enumerate(event.report.quotes):
            key = text_key(TextKind.REPORT, chunk_name(event.id, number))
            yield Evidence(event.at, quote.role, quote.role != "unsupported claim", key)
