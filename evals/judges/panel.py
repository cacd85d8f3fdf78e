"""The four judges: each a rubric, the passages that it reads, and a form of answer."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from string import Template

from ctxstats.evals.judges import answers, subjects
from ctxstats.evals.judges.answers import Verdict, VoidError
from ctxstats.evals.judges.material import Material
from ctxstats.evals.judges.passages import Stored
from ctxstats.events.measures import content_hash


@dataclass(frozen=True)
class Judge:
    name: str
    material: Callable[[Stored], Material]
    counts_claims: bool = False

    @property
    def signal(self) -> str:
        return f"llm-judge.{self.name}"

    @property
    def rubric(self) -> str:
        return _written(self.name)

    @property
    def instructions(self) -> str:
        answer = _written("answer-claims" if self.counts_claims else "answer-level")
        return Template(_written("system")).substitute(
            rubric=self.rubric, answer=answer, shortest=answers.SHORTEST_QUOTE
        )

    @property
    def version(self) -> str:
        """Of the very words, so that no edit can keep an old calibration."""
        return content_hash(self.instructions)[:8]

    def verdict(self, answer: str, material: Material) -> Verdict:
        read = answers.read_claims if self.counts_claims else answers.read_level
        try:
            return read(answer, material)
        except VoidError as error:
            return error.verdict


JUDGES = {
    judge.signal: judge
    for judge in (
        Judge("faithfulness_score", subjects.claims_and_context, counts_claims=True),
        Judge("task_intent_match", subjects.pack_and_task),
        Judge("plan_optimality", subjects.plan_and_path),
        Judge("session_continuity_score", subjects.both_sides_of_a_handoff),
    )
}


def _written(name: str) -> str:
    return files(__package__).joinpath(f"rubrics/{name}.md").read_text("utf-8").strip()
