"""The four judges. Each has a rubric, the passages that it reads, and a form of answer."""

from collections.abc import Callable
from importlib.resources import files
from string import Template

from msgspec import Struct

from ...core.errors import UserError
from ...events.measures import content_hash
from . import answers, judge_input
from .answers import Verdict, VoidError
from .judge_input import JudgeInput, SessionText


class Judge(Struct, frozen=True):
    name: str
    read_input: Callable[[SessionText], JudgeInput]
    counts_claims: bool = False
    """Whether its score is a share of supported claims, and not a level of the rubric."""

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
        """A hash of the instructions, so that any edit of them invalidates old calibrations."""
        return content_hash(self.instructions)[:8]

    @property
    def scale(self) -> str:
        """The scores that it allows, as a phrase for messages."""
        levels = ", ".join(map(str, answers.LEVELS))
        return "such as 3/4" if self.counts_claims else f"one of {levels}"

    def allows(self, score: float) -> bool:
        return self.counts_claims or score in answers.LEVELS

    def verdict(self, answer: str, passages: JudgeInput) -> Verdict:
        read = answers.read_claims if self.counts_claims else answers.read_level
        try:
            return read(answer, passages)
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


def find_judges(words: list[str] | None) -> list[Judge]:
    """Return the judge that each word names a part of, or all judges if there are no words."""
    chosen = {}
    for word in words or ():
        found = [signal for signal in JUDGES if word in signal]
        if len(found) != 1:
            names = ", ".join(judge.name for judge in JUDGES.values())
            raise UserError(f"Which judge is '{word}'? They are {names}.")
        chosen[found[0]] = JUDGES[found[0]]
    return list((chosen or JUDGES).values())


def _read_rubric(name: str) -> str:
    return files(__package__).joinpath(f"rubrics/{name}.md").read_text("utf-8").strip()
