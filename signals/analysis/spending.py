"""Dollars per prompt, and the heaviest things that a session carried."""

import heapq
from bisect import bisect_right
from itertools import accumulate

from ctxstats.events.collector import TextKind, text_key
from ctxstats.events.types import Prompt
from ctxstats.signals.analysis.attribution import START_UP, cost_parts
from ctxstats.signals.analysis.carry import CarryCost, dollars_of
from ctxstats.signals.analysis.labels import label
from ctxstats.signals.analysis.timeline import main_thread, only
from ctxstats.signals.declare import Analysis
from ctxstats.signals.records import UNKNOWN_PLUGIN, Call, Request
from ctxstats.signals.report import CostlyItem, PromptCost
from ctxstats.signals.wording import shortened

_MOST_HEAVY = 5
_PROMPT_WORDS = 80


def prompt_costs(analysis: Analysis) -> list[PromptCost]:
    """Every request, a subagent's too, goes to the last prompt before it."""
    prompts = only(Prompt, analysis.get(main_thread).steps)
    times = list(accumulate((prompt.at for prompt in prompts), max))
    groups: list[list[Request]] = [[] for _ in range(len(prompts) + 1)]
    for request in analysis.session.all(Request):
        groups[bisect_right(times, request.at)].append(request)

    rows = []
    if unprompted := groups[0]:
        at = min(request.at for request in unprompted)
        rows.append(PromptCost(at, None, len(unprompted), dollars_of(unprompted)))
    for prompt, requests in zip(prompts, groups[1:], strict=True):
        text = analysis.text(text_key(TextKind.PROMPT, prompt.text))
        words = shortened(text, _PROMPT_WORDS) if text else None
        rows.append(PromptCost(prompt.at, words, len(requests), dollars_of(requests)))
    return rows


def heaviest(analysis: Analysis) -> list[CostlyItem]:
    carry, parts = analysis.get(CarryCost), analysis.get(cost_parts)
    results = (
        (carry.dollars(c, c.result_tokens) or 0, c.id, c) for c in analysis.session.all(Call)
    )
    found = [
        CostlyItem(label(analysis, call), call.result_tokens, round(dollars, 9))
        for dollars, _, call in heapq.nlargest(_MOST_HEAVY, results)
    ]
    start_up = [part for part in parts if part.kind in START_UP]
    found.append(CostlyItem("start-up text", None, round(sum(p.cost_usd for p in start_up), 9)))
    for part in parts:
        if part.kind == "injection":
            source = "hooks" if part.name == UNKNOWN_PLUGIN else part.name
            found.append(CostlyItem(f"injections by {source}", part.tokens, part.cost_usd))
    found.sort(key=lambda heavy: -heavy.cost_usd)
    return [heavy for heavy in found[:_MOST_HEAVY] if heavy.cost_usd]
