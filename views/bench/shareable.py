"""A benchmark's results, fit to publish. Each field is copied by name, as a session's are."""

import re

from ctxstats.sharing import public_names as public
from ctxstats.sharing.summary import shared_reasons
from ctxstats.signals.catalogue import SIGNALS
from ctxstats.stats.arms import MEASURES
from ctxstats.stats.results import Aggregate, ArmResult

_VERSION = re.compile(r"(?<!\d)\d+(\.\d+)+")
_PROGRAMS = ("ctx-stats", "claude", "codex", "prices")


def shareable_aggregate(whole: Aggregate) -> Aggregate:
    arm_label, task_label = public.Labels("arm"), public.Labels("task")
    arms = {
        name if public.plugin(name) == name else arm_label(name): _arm(result, task_label)
        for name, result in whole.arms.items()
    }
    return Aggregate(
        versions={
            name: _number(whole.versions[name]) for name in _PROGRAMS if name in whole.versions
        },
        commit="",
        agent=whole.agent,
        model=public.model(whole.model),
        measure=whole.measure,
        repeats=whole.repeats,
        started_at=whole.started_at[: len("2026-01-31")],
        complete=whole.complete,
        spent_usd=whole.spent_usd,
        lower_bound=whole.lower_bound,
        lower_bound_reasons=shared_reasons(whole.lower_bound_reasons),
        arms=arms,
    )


def _arm(result: ArmResult, task_label: public.Labels) -> ArmResult:
    """Its sentences are made of our own words and numbers: none names a task or an arm."""
    return ArmResult(
        verdict=result.verdict,
        evidence=result.evidence,
        reason=result.reason,
        pairs=result.pairs,
        counted_pairs=result.counted_pairs,
        left_out_pairs=result.left_out_pairs,
        passed=result.passed,
        baseline_passed=result.baseline_passed,
        effect=result.effect,
        effect_over_tasks=result.effect_over_tasks,
        more_pairs_needed=result.more_pairs_needed,
        outcomes=result.outcomes,
        warnings=result.warnings,
        tasks={task_label(task): each for task, each in result.tasks.items()},
        deltas={name: spread for name, spread in result.deltas.items() if _is_ours(name)},
    )


def _is_ours(name: str) -> bool:
    return name in SIGNALS or name.rpartition(".")[0] in SIGNALS or name in MEASURES.values()


def _number(version: str | None) -> str | None:
    found = _VERSION.search(version or "")
    return found[0] if found else None
