"""Splits a session's cost among the things that were sent, and among its prompts.

Each turn's input dollars go to what was in its context, new text at the price of a cache write and
old text at that of a read. Sizes are estimates, so where they would claim more than a turn was
billed they are scaled down, and whatever they leave is shown as unattributed.
"""

import heapq
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from ...events.collector import TextKind, text_key
from ...events.types import MAIN, Context, ContextKind, Injection, Prompt
from ..declare import Analysis, call_label
from ..display_names import shortened
from ..prices import PICO
from ..records import UNKNOWN_PLUGIN, Call, Request
from ..report import CostlyItem, CostPart, PartKind, PromptCost
from .cache import Cause, cache_breaks
from .carry import CarryCost, dollars_of, entry_rate, repeat_rate
from .timeline import Segment, Step, Thread, main_thread, only, threads

RESTATED = (ContextKind.SYSTEM_PROMPT, ContextKind.TOOL_SCHEMAS)
"""The kinds of line that restate what every request carries, and so are not messages."""
_PART_KINDS: dict[ContextKind, PartKind] = {
    ContextKind.MEMORY_FILE: "memory_file",
    ContextKind.SKILLS: "skills",
    ContextKind.MCP_SERVER: "mcp_server",
    ContextKind.BRIEF: "prompts",
    ContextKind.SUMMARY: "summaries",
}
_NAMED = ("memory_file", "skills", "mcp_server")

START_UP = ("system", *_NAMED)
_MAX_COSTLY_ITEMS = 5
_PROMPT_CHARACTERS = 80


class _Text(NamedTuple):
    kind: PartKind
    tokens: int
    name: str = ""


class _Turn(NamedTuple):
    request: Request
    new: list[_Text]
    """The texts that this turn was the first to send."""


def input_cost(request: Request) -> int:
    """Return what a request's input cost, in picodollars; 0 if it has no price."""
    if request.rates is None or request.cost is None:
        return 0
    usage, rates = request.usage, request.rates
    return request.cost - usage.output * rates.output - usage.web_searches * rates.web_search


def cost_parts(analysis: Analysis) -> list[CostPart]:
    """Return the parts of the priced requests' input cost, costliest first. They add up to it."""
    cost: dict[tuple[PartKind, str], float] = defaultdict(float)
    tokens: dict[tuple[PartKind, str], int] = defaultdict(int)
    breaks = (each for each in analysis.get(cache_breaks) if each.cause is not Cause.COMPACTION)
    extra = {each.turn: (each.cost_usd or 0) * PICO for each in breaks}
    cost["cache_breaks", ""] = sum(extra.values())
    in_threads = set()
    for agent, thread in analysis.get(threads).items():
        in_threads.update(thread.turns)
        inherited = agent == MAIN and not starts_afresh(analysis)
        for turns in _turns_by_segment(thread, inherited):
            for text, dollars in _text_costs(turns, extra):
                cost[text.kind, text.name] += dollars
                tokens[text.kind, text.name] += text.tokens
    requests = sorted(analysis.requests, key=lambda request: request.id)
    cost["side_requests", ""] = sum(input_cost(r) for r in requests if r not in in_threads)
    cost["unattributed", ""] = max(sum(map(input_cost, requests)) - sum(cost.values()), 0)

    parts = [
        CostPart(kind, name or None, tokens.get((kind, name)), round(pico / PICO, 9))
        for (kind, name), pico in cost.items()
        if pico >= PICO / 1e9
    ]
    return sorted(parts, key=lambda part: (-part.cost_usd, part.kind, part.name or ""))


def starts_afresh(analysis: Analysis) -> bool:
    """Return whether the log begins its conversation, unlike a fork or a partial log."""
    opening = main_thread(analysis).segments[0].opening
    return not analysis.session.forked and any(isinstance(s, Prompt | Context) for s in opening)


def start_up_tokens(thread: Thread) -> int | None:
    """Return the size of the first turn's context, less what the user typed."""
    typed = sum(prompt.tokens for prompt in only(Prompt, thread.segments[0].opening))
    turns = thread.segments[0].sized_turns
    return max(turns[0].usage.context - typed, 0) if turns else None


def _turns_by_segment(thread: Thread, inherited: bool) -> Iterator[list[_Turn]]:
    """Yield the turns of each segment, with the start-up text added to its first turn.

    Whatever no line of the log accounts for in the very first turn is the client's start-up text.
    """
    start_up: list[_Text] | None = None
    for turns in filter(None, map(_turns, thread.segments)):
        room = max(turns[0].request.usage.context - sum(text.tokens for text in turns[0].new), 0)
        if start_up is None:
            schemas = _tool_schemas(thread)
            rest = max(room - sum(text.tokens for text in schemas), 0)
            start_up = [*schemas, _Text("inherited" if inherited else "system", rest)]
        for text in start_up:
            turns[0].new.append(_Text(text.kind, min(text.tokens, room), text.name))
            room -= min(text.tokens, room)
        yield turns


def _tool_schemas(thread: Thread) -> list[_Text]:
    sizes: dict[str, int] = {}
    for context in only(Context, thread.steps):
        if context.material is ContextKind.TOOL_SCHEMAS:
            sizes.setdefault(context.name, context.tokens)
    return [_Text("mcp_server", size, server) for server, size in sizes.items()]


def _turns(segment: Segment) -> list[_Turn]:
    turns: list[_Turn] = []
    waiting: list[_Text] = []
    for step in segment.steps:
        if isinstance(step, Request) and step.usage.context:
            if turns:
                waiting.append(_unseen_output(turns[-1].request, step, waiting))
            turns.append(_Turn(step, waiting))
            waiting = []
        waiting += _texts(step)
    return turns


def _unseen_output(previous: Request, turn: Request, new: list[_Text]) -> _Text:
    """Return the hidden thinking, which has no size in the log but grew the context."""
    unexplained = turn.usage.context - previous.usage.context - sum(text.tokens for text in new)
    seen = sum(text.tokens for text in new if text.kind == "replies")
    return _Text("replies", max(min(unexplained, previous.usage.output - seen), 0))


def _texts(step: Step) -> list[_Text]:
    if isinstance(step, Call):
        return [
            _Text("replies", step.input.tokens),
            _Text("tool", step.result_tokens, step.input.tool),
        ]
    if isinstance(step, Request):
        return [_Text("replies", step.prose_tokens)]
    if isinstance(step, Context) and step.material not in RESTATED:
        kind = _PART_KINDS.get(step.material, "notices")
        return [_Text(kind, step.tokens, step.name if kind in _NAMED else "")]
    if isinstance(step, Injection):
        return [_Text("injection", step.tokens, step.plugin or UNKNOWN_PLUGIN)]
    return [_Text("prompts", step.tokens)] if isinstance(step, Prompt) else []


def _text_costs(turns: list[_Turn], extra: dict[Request, float]) -> Iterator[tuple[_Text, float]]:
    """Yield each text with its cost in picodollars, over all the turns that carried it."""
    prices = []
    carried = 0
    for turn in turns:
        request, new = turn.request, sum(text.tokens for text in turn.new)
        entry, repeat = entry_rate(request) or 0, repeat_rate(request) or 0
        # Start-up text is often in the cache already, from another session.
        written = min((request.usage.input + request.usage.cache_write) / new, 1) if new else 1
        first_price = written * entry + (1 - written) * repeat
        claimed = new * first_price + carried * repeat
        billed = max(input_cost(request) - extra.get(request, 0), 0)
        scale = min(billed / claimed, 1) if claimed else 0
        prices.append((first_price * scale, repeat * scale))
        carried += new

    later = 0.0
    for turn, (first_price, repeat_price) in zip(reversed(turns), reversed(prices), strict=True):
        for text in turn.new:
            yield text, text.tokens * (first_price + later)
        later += repeat_price


def prompt_costs(analysis: Analysis) -> list[PromptCost]:
    """Return each prompt's cost. A request, a subagent's too, counts for the prompt before it."""
    prompts = main_thread(analysis).prompts
    times = list(accumulate((prompt.at for prompt in prompts), max))
    groups: list[list[Request]] = [[] for _ in range(len(prompts) + 1)]
    for request in analysis.requests:
        groups[bisect_right(times, request.at)].append(request)

    rows = []
    if unprompted := groups[0]:
        at = min(request.at for request in unprompted)
        rows.append(PromptCost(at, None, len(unprompted), dollars_of(unprompted)))
    for prompt, requests in zip(prompts, groups[1:], strict=True):
        text = analysis.text(text_key(TextKind.PROMPT, prompt.text))
        words = shortened(text, _PROMPT_CHARACTERS) if text else None
        rows.append(PromptCost(prompt.at, words, len(requests), dollars_of(requests)))
    return rows


def heaviest(analysis: Analysis) -> list[CostlyItem]:
    """Return the results, start-up text and injections that cost most to carry."""
    carry, parts = analysis.get(CarryCost), analysis.get(cost_parts)
    results = ((carry.dollars(c, c.result_tokens) or 0, c.id, c) for c in analysis.calls)
    found = [
        CostlyItem(call_label(analysis, call), call.result_tokens, round(dollars, 9))
        for dollars, _, call in heapq.nlargest(_MAX_COSTLY_ITEMS, results)
    ]
    start_up = [part for part in parts if part.kind in START_UP]
    found.append(CostlyItem("start-up text", None, round(sum(p.cost_usd for p in start_up), 9)))
    for part in parts:
        if part.kind == "injection":
            source = "hooks" if part.name == UNKNOWN_PLUGIN else part.name
            found.append(CostlyItem(f"injections by {source}", part.tokens, part.cost_usd))
    found.sort(key=lambda item: -item.cost_usd)
    return [item for item in found[:_MAX_COSTLY_ITEMS] if item.cost_usd]
