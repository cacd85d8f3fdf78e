"""Choosing what to put to the judges, pricing it, and asking through the user's own client."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from secrets import token_hex

from ctxstats.bench.agents import Attempt, Job, outputs, run_agent
from ctxstats.bench.suite import Arm
from ctxstats.bench.workspace import workspace
from ctxstats.clients.claude.driver import read_output
from ctxstats.clients.driver import OutputReader
from ctxstats.evals.judges.definitions import Judge
from ctxstats.evals.judges.judge_input import JudgeInput, NothingToJudgeError, SessionText
from ctxstats.events.measures import estimate_tokens
from ctxstats.events.reports import JudgementReport
from ctxstats.events.types import Usage
from ctxstats.signals.judged import latest_judgement
from ctxstats.signals.model_names import canonical_name
from ctxstats.signals.prices import PICO, PriceBook
from msgspec import Struct

SENDER = "eval"
ANSWER_TOKENS = 1_500
"""Assumed of each answer, thinking included."""

_TIMEOUT_SECONDS = 300
# Only the client knows what an alias stands for today.
_PRICED_AS = {"haiku": "claude-haiku-4-5", "sonnet": "claude-sonnet-4-5", "opus": "claude-opus-4-5"}


@dataclass(frozen=True)
class JudgeRequest:
    session: str
    judge: Judge
    material: JudgeInput

    @property
    def prompt(self) -> str:
        return f"The passages to assess:\n\n{self.material.as_data}"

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
    """None if the client got no answer."""


def _request_for(
    stored: SessionText, judge: Judge, model: str, again: bool
) -> JudgeRequest | Skipped:
    session = stored.session
    try:
        material = judge.material(stored)
    except NothingToJudgeError as lack:
        return Skipped(session.id, judge.signal, str(lack))
    if not again and (event := latest_judgement(session, judge.signal)):
        last = event.report
        same = (last.material, last.rubric) == (material.digest, judge.version)
        if same and _is_same_model(last.model, model) and last.void in (None, "declined"):
            return Skipped(session.id, judge.signal, "Already judged. --again asks anew.")
    return JudgeRequest(session.id, judge, material)


def _is_same_model(judge: str, typed: str) -> bool:
    """By an alias, or by its name less the date. claude-opus-4 is not claude-opus-4-5."""
    if typed in _PRICED_AS:
        return typed in judge
    return canonical_name(typed) == canonical_name(judge)


def _forecast(questions: Iterable[JudgeRequest], model: str, prices: PriceBook) -> Forecast:
    priced_as, total = _PRICED_AS.get(model, model), 0
    for question in questions:
        # The client writes each prompt to the cache, which costs more than plain input.
        usage = Usage(cache_write=question.tokens, output=ANSWER_TOKENS)
        if (rates := prices.rates(priced_as, time.time(), usage)) is None:
            return Forecast(None, priced_as)
        total += rates.cost(usage)
    return Forecast(round(total / PICO, 6), priced_as)


def _run_request(question: JudgeRequest, model: str) -> JudgeResult:
    began = time.time()
    with workspace() as folder:
        job = Job(
            agent="claude",
            model=model,
            prompt=question.prompt,
            system_prompt=question.judge.instructions,
            allowed_tools=[],
            arm=Arm(name="judge"),
            folder=folder / "empty",
            scratch=folder / "scratch",
            run_id=token_hex(6),
            timeout=_TIMEOUT_SECONDS,
        )
        job.folder.mkdir()
        attempt = run_agent(job)
        printed = OutputReader(outputs(job)[-1], read_output).read()
    if attempt.outside_failure or attempt.timed_out or attempt.message:
        return JudgeResult(attempt, printed.usd)
    verdict = question.judge.verdict(attempt.answer, question.material)
    report = JudgementReport(
        session_id=question.session,
        plugin=SENDER,
        id=job.run_id,
        at=began,
        signal=question.judge.signal,
        model=printed.model or model,
        rubric=question.judge.version,
        score=verdict.score,
        void=verdict.void,
        note=verdict.rationale,
        quotes=verdict.quotes,
        material=question.material.digest,
        partial=question.material.partial,
        other_session=question.material.other_session,
    )
    return JudgeResult(attempt, printed.usd, report)
