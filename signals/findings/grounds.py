"""What every finding needs: a cost that matters, and its evidence."""

from collections.abc import Iterable, Iterator

from ctxstats.core.formatting import compact
from ctxstats.signals.analysis.carry import CarryCost, total_cost
from ctxstats.signals.analysis.labels import label
from ctxstats.signals.analysis.repeats import Repeat
from ctxstats.signals.declare import Analysis, Signal
from ctxstats.signals.report import Finding, FindingEvidence
from ctxstats.signals.sections import token_usage

_LEAST_DOLLARS = 0.05
_LEAST_SHARE = 0.02
"""Of the session's cost."""

_MOST_CLUES = 5
REPEATED_TOKENS = 2_000


def matters(analysis: Analysis, dollars: float | None) -> bool:
    """With no price to go by, the rule's own threshold in tokens has to do."""
    session_cost = analysis.read(token_usage.api_cost_usd).value or 0
    return dollars is None or dollars >= max(_LEAST_DOLLARS, _LEAST_SHARE * session_cost)


def finding(
    kind: str,
    signal: Signal,
    summary: str,
    action: str,
    cost: float | None,
    clues: Iterable[FindingEvidence],
) -> Finding:
    return Finding(kind, summary, action, cost, signal.id, list(clues)[:_MOST_CLUES])


def carry_of(analysis: Analysis, repeats: Iterable[Repeat]) -> float | None:
    return total_cost(analysis.get(CarryCost).dollars(each.call, each.tokens) for each in repeats)


def sized(analysis: Analysis, repeats: list[Repeat]) -> Iterator[FindingEvidence]:
    for each in sorted(repeats, key=lambda each: (-each.tokens, each.call.id)):
        yield FindingEvidence(
            each.call.at, f"{label(analysis, each.call)}: ~{compact(each.tokens)} tokens"
        )
