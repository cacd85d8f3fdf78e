"""Check a judge against the user: draw a sample of its scores, and measure the agreement."""

from collections import defaultdict
from contextlib import suppress
from math import ceil
from sqlite3 import Connection
from statistics import fmean

from msgspec import Struct

from ...core.errors import UserError
from ...core.paths import Paths
from ...events.measures import content_hash
from ...events.reports import CalibrationReport
from ...events.types import Judged
from ...hooks.send_reports import send_reports
from ...queries.sessions import judged_sessions
from ...settings.loading import Settings
from ...signals.external import calibrations, latest_judgement
from ...stats.intervals import share_interval
from .definitions import JUDGES, Judge
from .judge_input import JudgeInput, NothingToJudgeError, SessionText
from .requests import SENDER

TOLERANCE = 0.125
"""The largest gap at which two scores agree. It is half a step of the rubrics' scale."""

_ONE_IN = 10


class JudgedScore(Struct):
    """One score that a judge gave, and the user's own if they have given one."""

    session: str
    event: Judged
    score: float
    own_score: float | None
    marked: tuple[int, int]
    """The `checked` and `agreed` counts that its reading now shows."""
    passages: JudgeInput | None = None
    """What the judge read, or None if that text or the rubric has changed or is gone."""

    @property
    def id(self) -> str:
        """A short id. It derives from a random number, so it also orders the sample."""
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
    """With `low`, an exact 95% interval of the share that agrees."""
    mean_gap: float
    bias: float
    """The judge's mean score minus the user's."""


class ScoreGroup(Struct):
    """The scores of one judge, model and rubric. Nothing carries over from one to another."""

    judge: Judge
    model: str
    rubric: str
    min_sample: int
    """The smallest sample that the user asked for."""
    cases: list[JudgedScore]

    @property
    def sample_size(self) -> int:
        return min(max(ceil(len(self.cases) / _ONE_IN), self.min_sample), len(self.cases))

    @property
    def scored(self) -> list[JudgedScore]:
        return [case for case in self.cases if case.own_score is not None]

    @property
    def unreadable(self) -> int:
        return sum(case.own_score is None and not case.passages for case in self.cases)

    def pending(self) -> list[JudgedScore]:
        """Return the sample's unscored cases. They stay the same, so hard ones can't be skipped."""
        left = (case for case in self.cases if case.own_score is None and case.passages)
        return sorted(left, key=lambda case: case.id)[: max(self.sample_size - len(self.scored), 0)]

    def agreement(self) -> Agreement | None:
        """Return the agreement, or None until the sample is complete: it would sway the user."""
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


def score_groups(db: Connection, judges: list[Judge], min_sample: int) -> list[ScoreGroup]:
    signal_config = Settings.load(Paths.from_environment()).signal_config
    found: dict[tuple[str, str, str], list[JudgedScore]] = defaultdict(list)
    for session in judged_sessions(db):
        text = SessionText(db, session, signal_config)
        for judge in judges:
            if case := _judged_score(text, judge):
                found[judge.signal, case.event.report.model, case.event.report.rubric].append(case)
    return [
        ScoreGroup(JUDGES[signal], model, rubric, min_sample, cases)
        for (signal, model, rubric), cases in sorted(found.items())
    ]


def pending_scores(groups: list[ScoreGroup]) -> list[tuple[Judge, JudgedScore]]:
    return [(group.judge, case) for group in groups for case in group.pending()]


def record_own_scores(groups: list[ScoreGroup], given: list[tuple[str, float]]) -> None:
    """Record the user's scores by id: all of them, or none if one is not valid."""
    waiting = {case.id: (judge, case) for judge, case in pending_scores(groups)}
    reports = []
    for name, score in given:
        if name not in waiting:
            raise UserError(
                f"Nothing was recorded: '{name}' is not in the sample, or has its score already."
            )
        judge, case = waiting.pop(name)
        if not judge.allows(score):
            raise UserError(f"Nothing was recorded: the score of '{name}' is {judge.scale}.")
        case.own_score = score
        reports.append(case.report())
    send_reports(Paths.from_environment(), reports)


def record_agreement(groups: list[ScoreGroup]) -> None:
    """Attach the agreement of each complete sample to every score of its group."""
    reports = []
    for group in groups:
        if found := group.agreement():
            counts = (found.checked, found.agreed)
            reports += [case.report(*counts) for case in group.cases if case.marked != counts]
    send_reports(Paths.from_environment(), reports)


def _judged_score(text: SessionText, judge: Judge) -> JudgedScore | None:
    event = latest_judgement(text.session, judge.signal)
    if event is None or event.report.void or event.report.score is None:
        return None
    earlier = calibrations(text.session, event)
    own = next((each.own_score for each in earlier if each.own_score is not None), None)
    marked = (earlier[-1].checked, earlier[-1].agreed) if earlier else (0, 0)
    case = JudgedScore(text.session.id, event, event.report.score, own, marked)
    with suppress(NothingToJudgeError):
        passages = judge.read_input(text)
        if (passages.hash, judge.version) == (event.report.material, event.report.rubric):
            case.passages = passages
    return case
