"""The four judges: each a rubric, the passages that it reads, and a form of answer."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from string import Template

from ctxstats.evals.judges import answers, judge_input
from ctxstats.evals.judges.answers import Verdict, VoidError
from ctxstats.evals.judges.judge_input import JudgeInput, SessionText
from ctxstats.events.measures import content_hash


@dataclass(frozen=True)
class Judge:
    name: str
    material: Callable[[SessionText], JudgeInput]
    counts_claims: bool = False

    @property
    def signal(self) -> str:
        return f"llm-judge.{self.name}"

    @property
    def rubric(self) -> str:
        return _read_rubric(self.name)

    @property
    def instructions(self) -> str:
        answer = _read_rubric("answer-claims" if self.counts_claims else "answer-level")
        return Template(_read_rubric("system")).substitute(
            rubric=self.rubric, answer=answer, shortest=answers.MIN_QUOTE_LENGTH
        )

    @property
    def version(self) -> str:
        """Of the very words, so that no edit can keep an old calibration."""
        return content_hash(self.instructions)[:8]

    def verdict(self, answer: str, material: JudgeInput) -> Verdict:
        read = answers.read_claims if self.counts_claims else answers.read_level
        try:
            return read(answer, material)
        except VoidError as error:
            return error.verdict


JUDGES = {
    judge.signal: judge
    for judge in (
        Judge("faithfulness_score", judge_input.faithfulness_input, counts_claims=True),
        Judge("task_intent_match", judge_input.intent_input),
        Judge("plan_optimality", judge_input.plan_input),
        Judge("session_continuity_score", judge_input.continuity_input),
    )
}


def _read_rubric(name: str) -> str:
    return files(__package__).joinpath(f"rubrics/{name}.md").read_text("utf-8").strip()
