"""The limits of the evals' inputs. perf/input_limits.py tries them at their real sizes."""

import pytest
from ctxstats.core.errors import UserError
from ctxstats.evals import cases
from ctxstats.evals.cases import read_strict_json
from ctxstats.evals.judges.definitions import JUDGES
from ctxstats.evals.judges.judge_input import JudgeInput, Passage
from ctxstats.evals.responses.matching import TermFinder
from ctxstats.evals.responses.rubric import Pattern


@pytest.mark.parametrize("depth", [101, 100_000])
@pytest.mark.parametrize("read", [cases.read_prompts, read_strict_json])
def test_deep_nesting_is_refused(tmp_path, read, depth):
    file = tmp_path / "deep.json"
    file.write_text(f'{{"id": 1, "prompt": "?", "x": {"[" * depth}{"]" * depth}}}')
    with pytest.raises(UserError, match="nested"):
        read(file)


def test_too_many_ids_are_refused_and_a_message_names_only_so_many(tmp_path, monkeypatch):
    file = tmp_path / "prompts.jsonl"
    file.write_text('{"id": 1, "prompt": "?"}\n' * 150)
    with pytest.raises(UserError, match="99, 100 and 50 more"):
        cases.read_prompts(file)
    monkeypatch.setattr(cases, "MAX_CASES", 149)
    with pytest.raises(UserError, match="limit of 149 ids"):
        cases.read_prompts(file)


@pytest.mark.parametrize(
    "pattern", ["(" * 3_000 + ")" * 3_000, "(?:a{999}){999}", "x(?=(?:a{999}?){999}+)?"], ids=len
)
def test_a_pattern_too_large_to_compile_is_a_mistake_of_the_rubric(pattern):
    with pytest.raises(ValueError, match="too many"):
        Pattern(pattern=pattern)


def test_a_phrase_in_a_huge_answer_stops_at_the_time_limit(monkeypatch):
    monkeypatch.setattr("ctxstats.evals.responses.matching.MAX_SECONDS", 0.05)
    with pytest.raises(TimeoutError, match="`a`"):
        TermFinder().find(["a"], "a " * 2_000_000, None)


@pytest.mark.parametrize("piece", ["```\n" * 200_000, "[" * 900_000, "x" * 1_000_001], ids=len)
def test_a_judge_s_endless_answer_is_malformed(piece):
    passages = JudgeInput.of(task=[Passage("user", "Fix the cart's total.")])
    verdict = JUDGES["llm-judge.plan_optimality"].verdict(f"{piece}```", passages)
    assert (verdict.score, verdict.void) == (None, "malformed")
