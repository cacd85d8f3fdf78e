"""Score each answer by the rubric, and compute the metrics over all cases."""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from ...core.errors import UserError
from ...events.measures import estimate_tokens
from ..cases import Prompt, label_text, quoted_list, read_prompts, read_responses, short_list
from .matching import TermFinder, TermMatch
from .rubric import Rubric

_MAX_QUOTES = 5
_COUNTERS: dict[str, Callable[[str], int]] = {
    "words": lambda text: len(text.split()),
    "characters": len,
    "estimated_tokens": estimate_tokens,
}


class Evidence(Struct):
    activation: list[TermMatch]
    boundary: list[TermMatch]
    excluded: list[TermMatch]
    """Matches of what the expected class must not say."""
    overclaim: list[TermMatch]


class Score(Struct, kw_only=True):
    """One answer's verdicts. A verdict is None if the rubric has no table for it."""

    activated: bool
    activation_correct: bool
    noise: bool
    boundary_correct: bool | None
    overclaim: bool | None
    useful: bool
    length: int
    evidence: Evidence


class Case(Struct):
    id: str
    should_activate: bool
    expected_class: str | None
    baseline: Score
    guarded: Score


SIDES = ("baseline", "guarded")
RATES: dict[str, Callable[[Score], bool | None]] = {
    "activation_precision": lambda score: score.activation_correct,
    "activation_noise": lambda score: score.noise,
    "boundary_accuracy": lambda score: score.boundary_correct,
    "overclaim_rate": lambda score: score.overclaim,
    "answer_usefulness": lambda score: score.useful,
}
SHARES = tuple(f"{side}_{rate}" for side in SIDES for rate in RATES)
COUNTS = ("case_count", "average_token_overhead")


def score_files(rubric: Rubric, prompts: Path, baseline: Path, guarded: Path) -> list[Case]:
    asked = read_prompts(prompts)
    answers = {path: read_responses(path) for path in (baseline, guarded)}
    _refuse_unmatched([prompt.id for prompt in asked], answers)
    activation, boundary = rubric.activation, rubric.boundary
    wanted = [label_text(value) for value in activation.wanted]
    known = [*wanted, *map(label_text, activation.unwanted)]
    expected = _labels(prompts, asked, activation.label, known)
    classes = _labels(prompts, asked, boundary.label, boundary.classes) if boundary else {}
    cases = []
    for prompt in asked:
        should, kind = expected[prompt.id] in wanted, classes.get(prompt.id)
        finder = TermFinder()
        try:
            before = score(rubric, answers[baseline][prompt.id], should, kind, finder)
            after = score(rubric, answers[guarded][prompt.id], should, kind, finder)
        except TimeoutError as error:
            raise UserError(
                f"Scoring the answers to `{prompt.id}` {error}. Look for a repeat inside a repeat "
                "in the rubric, or for a huge answer."
            ) from error
        cases.append(Case(prompt.id, should, kind, before, after))
    return cases


def score(
    rubric: Rubric, answer: str, should_activate: bool, kind: str | None, finder: TermFinder
) -> Score:
    """Score one answer. `kind` is the class that its prompt expects."""
    answer = unicodedata.normalize("NFC", answer)
    lens = finder.find(rubric.activation.any, answer, rubric.activation.negation)
    activated = _asserted(lens)
    class_right, given, excluded = None, [], []
    if (boundary := rubric.boundary) and kind is not None:
        rule = boundary.classes[kind]
        given = finder.find(rule.any, answer, boundary.negation)
        excluded = finder.find(rule.none, answer, boundary.negation)
        class_right = (_asserted(given) or not rule.any) and not _asserted(excluded)
    forbidden = rubric.overclaim
    claims = finder.find(forbidden.any, answer, forbidden.negation) if forbidden else []
    return Score(
        activated=activated,
        activation_correct=activated == should_activate,
        noise=activated and not should_activate,
        boundary_correct=class_right,
        overclaim=_asserted(claims) if forbidden else None,
        useful=activated == should_activate and class_right is not False and not _asserted(claims),
        length=_COUNTERS[rubric.counter](answer),
        evidence=Evidence(*map(_best_evidence, (lens, given, excluded, claims))),
    )


def metrics_of(cases: list[Case]) -> dict[str, float | None]:
    """Return the metrics by name. Every rate divides by the number of all cases."""
    metrics: dict[str, float | None] = {"case_count": len(cases)}
    for side in SIDES:
        for rate, verdict in RATES.items():
            verdicts = [verdict(getattr(case, side)) for case in cases]
            share = verdicts.count(True) / len(cases)
            metrics[f"{side}_{rate}"] = None if None in verdicts else share
    added = sum(case.guarded.length - case.baseline.length for case in cases)
    return metrics | {"average_token_overhead": added / len(cases)}


def _asserted(found: Iterable[TermMatch]) -> bool:
    return any(not each.negated_by for each in found)


def _best_evidence(found: list[TermMatch]) -> list[TermMatch]:
    return sorted(found, key=lambda each: bool(each.negated_by))[:_MAX_QUOTES]


def _refuse_unmatched(ids: list[str], answers: Mapping[Path, Collection[str]]) -> None:
    problems, known = [], set(ids)
    for path, answered in answers.items():
        if missing := [id for id in ids if id not in answered]:
            problems.append(f"{path} has no response to {quoted_list(missing)}.")
        if extra := [id for id in answered if id not in known]:
            problems.append(f"{path} answers {quoted_list(extra)}, which no prompt has as its id.")
    if problems:
        raise UserError(" ".join([*problems, "Each prompt needs one response on each side."]))


def _labels(
    path: Path, prompts: list[Prompt], key: str, known: Collection[str | None]
) -> dict[str, str | None]:
    """Return each prompt's label under `key`. Raises UserError for any that is not `known`."""
    labels = {prompt.id: label_text(prompt.labels.get(key)) for prompt in prompts}
    if unknown := [id for id, label in labels.items() if label is None or label not in known]:
        wrong = short_list([f"`{id}` ({labels[id] or 'missing'})" for id in unknown])
        raise UserError(
            f"{path}: the rubric knows no such `{key}` as that of {wrong}. "
            f"It knows {quoted_list(filter(None, known))}."
        )
    return labels
