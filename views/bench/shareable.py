"""A benchmark's results with only what is safe to publish. Each field is copied by name."""

import re

from ...clients.registry import agents
from ...sharing import public_names as public
from ...sharing.summary import shared_reasons
from ...signals.catalogue import SIGNALS
from ...stats.arms import MEASURES
from ...stats.results import Aggregate, ArmResult

_VERSION = re.compile(r"(?<!\d)\d+(\.\d+)+")


def shareable_aggregate(aggregate: Aggregate) -> Aggregate:
    """Return the results without the commit, and with private names replaced by labels."""
    arm_label, task_label = public.Labels("arm"), public.Labels("task")
    arms = {
        name if public.plugin(name) == name else arm_label(name): _arm(result, task_label)
        for name, result in aggregate.arms.items()
    }
    programs = ("ctx-stats", *agents(), "prices")
    versions = aggregate.versions
    return Aggregate(
        versions={name: _version_number(versions[name]) for name in programs if name in versions},
        commit="",
        agent=aggregate.agent,
        model=aggregate.model and public.model(aggregate.model),
        measure=aggregate.measure if _is_known_signal(aggregate.measure) else "",
        repeats=aggregate.repeats,
        started_at=aggregate.started_at and aggregate.started_at[: len("2026-01-31")],
        complete=aggregate.complete,
        spent_usd=aggregate.spent_usd,
        lower_bound=aggregate.lower_bound,
        lower_bound_reasons=shared_reasons(aggregate.lower_bound_reasons),
        arms=arms,
    )


def _arm(result: ArmResult, task_label: public.Labels) -> ArmResult:
    """Copy an arm's result. Its sentences are safe to keep: none names a task or an arm."""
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
        quality=result.quality,
        more_pairs_needed=result.more_pairs_needed,
        more_usd=result.more_usd,
        stopped_after=result.stopped_after,
        outcomes=result.outcomes,
        warnings=result.warnings,
        tasks={task_label(task): each for task, each in result.tasks.items()},
        deltas={name: spread for name, spread in result.deltas.items() if _is_known_signal(name)},
    )


def _is_known_signal(name: str) -> bool:
    return name in SIGNALS or name.rpartition(".")[0] in SIGNALS or name in MEASURES.values()


def _version_number(version: str | None) -> str | None:
    found = _VERSION.search(version or "")
    return found[0] if found else None
