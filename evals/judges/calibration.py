"""Checking a judge against the user: the sample, and how far the two agree."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import ceil
from sqlite3 import Connection
from statistics import fmean

from ctxstats.evals.judges.definitions import JUDGES, Judge
from ctxstats.evals.judges.judge_input import JudgeInput, NothingToJudgeError, SessionText
from ctxstats.evals.judges.requests import SENDER
from ctxstats.events.measures import content_hash
from ctxstats.events.reports import CalibrationReport
from ctxstats.events.types import Judged
from ctxstats.queries.sessions import judged_sessions
from ctxstats.signals.judged import calibrations, latest_judgement
from ctxstats.signals.session import SignalConfig
from ctxstats.stats.intervals import share_interval
from msgspec import Struct

TOLERANCE = 0.125
"""Half a step of the rubrics' scale, so two levels agree only if they are the same."""

_ONE_IN = 10


@dataclass
class JudgedScore:
    """One score that a judge gave."""

    session: str
    event: Judged
    score: float
    own_score: float | None
    marked: tuple[int, int]
    """The `checked` and `agreed` that its reading now shows."""
    material: JudgeInput | None
    """None if the text that the judge read is gone or has changed, or the rubric has."""

    @property
    def id(self) -> str:
        """It comes from a random number, so it also gives the order of the draw."""
        return content_hash(self.event.id)[:8]

    def report(self, checked: int = 0, agreed: int = 0) -> CalibrationReport:
        return CalibrationReport(
            session_id=self.session,
            plugin=SENDER,
            judgement=self.event.id,
            own_score=self.own_score,
            checked=checked,
            agreed=agreed,
        )


class Agreement(Struct, kw_only=True):
    checked: int
    agreed: int
    low: float
    high: float
    """An exact 95% interval of the share that agrees."""
    mean_gap: float
    bias: float
    """The judge's mean score less the user's."""


@dataclass
class ScoreGroup:
    """The scores of one judge, model and rubric. Nothing carries over from one to another."""

    judge: Judge
    model: str
    rubric: str
    least: int
    cases: list[JudgedScore] = field(default_factory=list)

    @property
    def sample_size(self) -> int:
        return min(max(ceil(len(self.cases) / _ONE_IN), self.least), len(self.cases))

    @property
    def scored(self) -> list[JudgedScore]:
        return [case for case in self.cases if case.own_score is not None]

    @property
    def unreadable(self) -> int:
        return sum(case.own_score is None and not case.material for case in self.cases)

    def pending(self) -> list[JudgedScore]:
        """The same on every call, so that a hard one can't be drawn away."""
        left = (case for case in self.cases if case.own_score is None and case.material)
        return sorted(left, key=lambda case: case.id)[: max(self.sample_size - len(self.scored), 0)]

    def agreement(self) -> Agreement | None:
        """None until the sample is complete: an early figure would sway the rest."""
        if len(self.scored) < self.sample_size:
            return None
        gaps = [case.score - (case.own_score or 0) for case in self.scored]
        agreed = sum(round(abs(gap), 6) <= TOLERANCE for gap in gaps)
        low, high = share_interval(agreed, len(gaps))
        return Agreement(
            checked=len(gaps),
            agreed=agreed,
            low=round(low, 4),
            high=round(high, 4),
            mean_gap=round(fmean(map(abs, gaps)), 4),
            bias=round(fmean(gaps), 4),
        )

    def marks(self) -> Iterator[CalibrationReport]:
        """For each score that does not yet show the agreement."""
        if found := self.agreement():
            mark = (found.checked, found.agreed)
            yield from (case.report(*mark) for case in self.cases if case.marked != mark)


def score_groups(db: Connection, signal_config: SignalConfig, least: int = 0) -> list[ScoreGroup]:
    found: dict[tuple[str, str, str], list[JudgedScore]] = defaultdict(list)
    for session in judged_sessions(db):
        stored = SessionText(db, session, signal_config)
        for judge in JUDGES.values():
            if case := _judged_score(stored, judge):
                found[judge.signal, case.event.report.model, case.event.report.rubric].append(case)
    return [
        ScoreGroup(JUDGES[signal], model, rubric, least, cases)
        for (signal, model, rubric), cases in sorted(found.items())
    ]


def _judged_score(stored: SessionText, judge: Judge) -> JudgedScore | None:
    event = latest_judgement(stored.session, judge.signal)
    if event is None or event.report.void or event.report.score is None:
        return None
    told = calibrations(stored.session, event)
    own = next((each.own_score for each in told if each.own_score is not None), None)
    marked = (told[-1].checked, told[-1].agreed) if told else (0, 0)
    material = _unchanged_input(stored, judge, event)
    return JudgedScore(stored.session.id, event, event.report.score, own, marked, material)


def _unchanged_input(stored: SessionText, judge: Judge, event: Judged) -> JudgeInput | None:
    try:
        material = judge.material(stored)
    except NothingToJudgeError:
        return None
    same = (material.digest, judge.version) == (event.report.material, event.report.rubric)
    return material if same else None
