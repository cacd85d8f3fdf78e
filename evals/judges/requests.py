"""Plan the requests to the judges, estimate their cost, and send them through the user's client."""

import time
from collections.abc import Callable, Iterable
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import Struct

from ...bench.agents import Attempt, Job, progress_of_attempts, run_agent
from ...bench.runner import MAX_FAILURES_IN_A_ROW
from ...bench.suite import Arm
from ...bench.workspace import clear_abandoned, workspace
from ...clients.driver_interface import ExternalFailure
from ...clients.registry import CLAUDE_CODE
from ...core.formatting import counted
from ...core.paths import Paths
from ...events.measures import estimate_tokens
from ...events.reports import JudgementReport
from ...events.types import Usage
from ...hooks.send_reports import send_reports
from ...queries.sessions import list_sessions, short_id
from ...settings.loading import Settings
from ...signals.external import latest_judgement
from ...signals.model_names import canonical_name
from ...signals.prices import PICO, PriceBook
from ...store.filters import Filters
from .definitions import Judge
from .judge_input import JudgeInput, NothingToJudgeError, SessionText

SENDER = "eval"
ANSWER_TOKENS = 1_500
"""The assumed size of each answer, thinking included."""

_TIMEOUT_SECONDS = 300
# Only the client knows what an alias stands for today.
_PRICED_AS = {"haiku": "claude-haiku-4-5", "sonnet": "claude-sonnet-4-5", "opus": "claude-opus-4-5"}


class JudgeRequest(Struct, frozen=True):
    session: str
    judge: Judge
    passages: JudgeInput

    @property
    def prompt(self) -> str:
        return f"The passages to assess:\n\n{self.passages.as_json}"

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.judge.instructions + self.prompt)


class Skipped(Struct):
    session_id: str
    signal: str
    reason: str


class Forecast(Struct):
    usd: float | None
    priced_as: str


class JudgeResult(Struct):
    attempt: Attempt
    usd: float | None
    report: JudgementReport | None = None
    """The judgement, or None if the client got no answer."""

    @property
    def has_failed(self) -> bool:
        """Whether there is no valid answer. A judge that declines has not failed."""
        return self.report is None or self.report.void not in (None, "declined")


class JudgePlan(NamedTuple):
    model: str
    requests: list[JudgeRequest]
    skipped: list[Skipped]
    forecast: Forecast
    short_ids: dict[str, str]


def everyday_sessions(db: Connection, filters: Filters) -> list[str]:
    return [session.id for session in list_sessions(db, filters) if not session.helper_of]


def plan_requests(
    db: Connection, sessions: list[str], judges: list[Judge], model: str, *, again: bool
) -> JudgePlan:
    """Plan a request for each session and judge. `again` includes those already judged."""
    config = Settings.load(Paths.from_environment()).signal_config
    texts = (SessionText(db, session, config) for session in sessions)
    found = [_request_for(text, judge, model, again) for text in texts for judge in judges]
    requests = [each for each in found if isinstance(each, JudgeRequest)]
    skipped = [each for each in found if isinstance(each, Skipped)]
    short_ids = {session: short_id(db, session) for session in sessions}
    return JudgePlan(model, requests, skipped, _forecast(requests, model, config.prices), short_ids)


def send_requests(
    plan: JudgePlan, on_request: Callable[[int, JudgeRequest], None], warn: Callable[[str], None]
) -> list[JudgeResult]:
    """Send each request and record its judgement. Stop early if the client keeps failing."""
    clear_abandoned()
    results: list[JudgeResult] = []
    for number, request in enumerate(plan.requests, start=1):
        on_request(number, request)
        results.append(last := _run_request(request, plan.model))
        if last.report:
            send_reports(Paths.from_environment(), [last.report])
        unanswered = sum(not each.report for each in results[-MAX_FAILURES_IN_A_ROW:])
        needs_login = last.attempt.outside_failure is ExternalFailure.LOGIN
        if needs_login or unanswered == MAX_FAILURES_IN_A_ROW:
            left = counted(len(plan.requests) - number, "request")
            warn(f"Stopped, with {left} left. The same command asks for what is missing.")
            break
    return results


def _request_for(
    text: SessionText, judge: Judge, model: str, again: bool
) -> JudgeRequest | Skipped:
    """Return the request, or why it is skipped: nothing to judge, or judged already."""
    session = text.session
    try:
        passages = judge.read_input(text)
    except NothingToJudgeError as error:
        return Skipped(session.id, judge.signal, str(error))
    if not again and (event := latest_judgement(session, judge.signal)):
        last = event.report
        same = (last.material, last.rubric) == (passages.hash, judge.version)
        if same and _is_same_model(last.model, model) and last.void in (None, "declined"):
            return Skipped(session.id, judge.signal, "Already judged. --again asks again.")
    return JudgeRequest(session.id, judge, passages)


def _is_same_model(judge: str, typed: str) -> bool:
    """Return whether `typed` is the judge's alias, or its whole name but for the date."""
    if typed in _PRICED_AS:
        return typed in judge
    return canonical_name(typed) == canonical_name(judge)


def _forecast(requests: Iterable[JudgeRequest], model: str, prices: PriceBook) -> Forecast:
    priced_as, total = _PRICED_AS.get(model, model), 0
    for request in requests:
        # The client writes each prompt to the cache, which costs more than plain input.
        usage = Usage(cache_write=request.tokens, output=ANSWER_TOKENS)
        if (rates := prices.rates(priced_as, time.time(), usage)) is None:
            return Forecast(None, priced_as)
        total += rates.cost(usage)
    return Forecast(round(total / PICO, 6), priced_as)


def _run_request(request: JudgeRequest, model: str) -> JudgeResult:
    began = time.time()
    with workspace() as folder:
        job = Job(
            agent=CLAUDE_CODE.agent,
            model=model,
            prompt=request.prompt,
            system_prompt=request.judge.instructions,
            arm=Arm(name="judge"),
            folder=folder / "empty",
            scratch=folder / "scratch",
            timeout=_TIMEOUT_SECONDS,
        )
        job.folder.mkdir()
        attempt = run_agent(job)
        printed = progress_of_attempts(job)[-1]
    if attempt.outside_failure or attempt.timed_out or attempt.message:
        return JudgeResult(attempt, printed.usd)
    verdict = request.judge.verdict(attempt.answer, request.passages)
    report = JudgementReport(
        session_id=request.session,
        plugin=SENDER,
        id=job.run_id,
        at=began,
        signal=request.judge.signal,
        model=printed.model or model,
        rubric=request.judge.version,
        score=verdict.score,
        void=verdict.void,
        note=verdict.rationale,
        quotes=verdict.quotes,
        material=request.passages.hash,
        partial=request.passages.partial,
        other_session=request.passages.other_session,
    )
    return JudgeResult(attempt, printed.usd, report)
