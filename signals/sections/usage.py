"""Tokens and dollars: what was billed, and what the model was given."""

from collections.abc import Iterable, Iterator

from ...events.types import Client, ClientCost, Context, Injection, Prompt, Purpose
from ..analysis.attribution import RESTATED
from ..declare import NO_CALL, Better, Evidence, Sheet, Signal, Type, call_evidence, signal
from ..prices import PICO
from ..reading import FLOOR, Basis, Reading, estimated, measured, ratio, unknown, with_parts
from ..records import UNKNOWN_PLUGIN, Call, Request
from ..tally import Sums

NO_REQUEST = "The log shows no model request."
UNMARKED_INJECTIONS = "Codex does not mark a hook's text, so only that of a profiled plugin shows."
_UNNAMED = "(not named)"
_INCOMPLETE = f"{FLOOR}: some requests log a placeholder for their tokens, or no count."


def _billed(request: Request) -> Iterable[tuple[str, int]]:
    usage = request.usage
    return (
        ("input", usage.input),
        ("output", usage.output),
        ("cache_read", usage.cache_read),
        ("cache_write", usage.cache_write),
        ("reasoning", usage.reasoning or 0),
        ("reasoning_hidden", usage.reasoning is None),
        ("input_is_floor", request.input_is_floor),
        ("output_is_floor", request.output_is_floor),
        ("cost", request.cost or 0),
        ("prose", 0 if request.purpose is Purpose.COMPACTION else request.prose_tokens),
    )


billed = Sums(Request, _billed)
unpriced_models = Sums(Request, lambda r: ((r.model or _UNNAMED, r.cost is None),))
_call_sizes = Sums(Call, lambda c: (("input", c.input.tokens), ("result", c.result_tokens)))
_prompts = Sums(Prompt, lambda prompt: (("", prompt.tokens),))
_notices = Sums(Context, lambda c: () if c.material in RESTATED else (("", c.tokens),))
_injected = Sums(Injection, lambda each: ((each.plugin or UNKNOWN_PLUGIN, each.tokens),))


def _request_evidence(sheet: Sheet) -> Iterator[Evidence]:
    for request in sheet.session.all(Request):
        usage = request.usage
        cost = "unpriced" if request.cost is None else f"${request.cost_usd:.4f}"
        tokens = (
            f"{usage.input:,} in, {usage.cache_read:,} read, {usage.cache_write:,} written, "
            f"{usage.output:,} out"
        )
        yield Evidence(request.at, f"{cost}  {tokens}  {request.model}")


def _billed_tokens(field: str, meaning: str, pitfall: str) -> Signal:
    @signal(
        f"usage.{field}_tokens",
        Type.TOKENS,
        streams=True,
        better=Better.LOWER,
        meaning=meaning,
        formula="The sum over requests, each once, subagents and compactions included.",
        pitfall=pitfall,
        evidence=_request_evidence,
    )
    def total(sheet: Sheet) -> Reading:
        sums, requests = sheet.session.total(billed), len(sheet.session.all(Request))
        if not requests:
            return unknown(NO_REQUEST)
        if field == "reasoning" and sums["reasoning_hidden"] == requests:
            return unknown("This client does not log reasoning tokens.")
        if field == "reasoning" and sums["reasoning_hidden"]:
            return measured(sums[field], f"{FLOOR}: not every request logs them.")
        # A request with no count of input may have none of the cache either.
        is_floor = sums["output_is_floor" if field in ("output", "reasoning") else "input_is_floor"]
        return measured(sums[field], _INCOMPLETE if is_floor else None)

    return total


input_tokens = _billed_tokens(
    "input",
    "Input tokens billed at the full price.",
    "It leaves out the cache, which is most of any request.",
)
cache_read_tokens = _billed_tokens(
    "cache_read",
    "Input tokens read from the prompt cache.",
    "Large but cheap: compare dollars, not tokens.",
)
cache_write_tokens = _billed_tokens(
    "cache_write",
    "Input tokens written to the prompt cache.",
    "They cost more than plain input.",
)
output_tokens = _billed_tokens(
    "output",
    "Tokens that the model wrote, reasoning included.",
    "Claude Code up to 2.1.42 often logs a placeholder, so its total is a lower bound.",
)
reasoning_tokens = _billed_tokens(
    "reasoning",
    "The part of the output that was reasoning.",
    "Already counted in the output.",
)


@signal(
    "usage.prompt_cache_hit_rate",
    Type.RATIO,
    streams=True,
    better=Better.HIGHER,
    meaning="Share of input that was read from the prompt cache.",
    formula="Cache read ÷ (input + cache read + cache write).",
    pitfall="It rises as a session grows, so a bloated session scores well.",
    evidence=_request_evidence,
)
def prompt_cache_hit_rate(sheet: Sheet) -> Reading:
    sums = sheet.session.total(billed)
    everything = sums["input"] + sums["cache_read"] + sums["cache_write"]
    when_empty = "No request logs its input." if sheet.session.all(Request) else NO_REQUEST
    basis = Basis.ESTIMATED if sums["input_is_floor"] else Basis.MEASURED
    return ratio(sums["cache_read"], everything, when_empty, basis)


@signal(
    "usage.api_cost_usd",
    Type.DOLLARS,
    streams=True,
    better=Better.LOWER,
    meaning="What the session costs at API list prices.",
    formula="Each request at its model's published price. An unknown model is left unpriced.",
    pitfall="A subscriber pays a flat fee instead.",
    evidence=_request_evidence,
)
def api_cost_usd(sheet: Sheet) -> Reading:
    requests, unpriced = len(sheet.session.all(Request)), sheet.session.total(unpriced_models)
    if not requests:
        return unknown(NO_REQUEST)
    sums = sheet.session.total(billed)
    dollars = sums["cost"] / PICO
    if not unpriced:
        return measured(dollars, _INCOMPLETE if sums["output_is_floor"] else None)
    named = ", ".join(sorted(set(unpriced) - {_UNNAMED}))
    missing = (
        f"No price for {named}: add it under [prices] in config.toml."
        if named
        else "The log names no model to price it by."
    )
    if unpriced.total() == requests:
        return unknown(missing)
    return measured(dollars, f"{FLOOR}. {missing}")


@signal(
    "usage.client_cost_usd",
    Type.DOLLARS,
    better=Better.LOWER,
    meaning="What the client itself says that the session cost.",
    formula="The client's own running total, as last logged.",
    evidence=lambda sheet: [
        Evidence(0, f"${cost.usd:.4f}") for cost in sheet.session.all(ClientCost)
    ],
    pitfall="It is logged only now and then, and a fork's includes its parent's.",
)
def client_cost_usd(sheet: Sheet) -> Reading:
    totals = [cost.usd for cost in sheet.session.all(ClientCost)]
    if not totals:
        return unknown("The client has logged no cost of its own.")
    note = "It includes the session that this one was forked from."
    return measured(max(totals), note if sheet.session.forked else None)


def _message_sizes(sheet: Sheet) -> dict[str, int]:
    total = sheet.session.total
    return {
        "prompts": total(_prompts).total(),
        "replies": total(billed)["prose"],
        "calls": total(_call_sizes)["input"],
        "results": total(_call_sizes)["result"],
        "injections": total(_injected).total(),
        "notices": total(_notices).total(),
    }


def _size_evidence(sheet: Sheet) -> Iterator[Evidence]:
    for kind, tokens in _message_sizes(sheet).items():
        if tokens:
            yield Evidence(0, f"~{tokens:,} tokens of {kind}")


@signal(
    "usage.estimated_tokens",
    Type.TOKENS,
    streams=True,
    better=Better.LOWER,
    meaning="The size of all messages and results, each once, as the model saw them.",
    formula="UTF-8 bytes ÷ 4 of prompts, replies, calls, results, injections and notices.",
    pitfall="Not a bill: every turn pays again for all that came before it.",
    evidence=_size_evidence,
)
def estimated_tokens(sheet: Sheet) -> Reading:
    tokens = sum(_message_sizes(sheet).values())
    return estimated(tokens) if tokens else unknown("The log shows no message.")


def _result_evidence(sheet: Sheet) -> Iterator[Evidence]:
    for call in sheet.session.all(Call):
        if call.result_tokens:
            yield call_evidence(call, f"~{call.result_tokens:,} tokens")


@signal(
    "usage.tool_output_tokens",
    Type.TOKENS,
    streams=True,
    better=Better.LOWER,
    meaning="The size of tool results; the denominator is the size of all messages.",
    formula="UTF-8 bytes ÷ 4 of each result as the model saw it; an image by its pixels.",
    pitfall="An early result is carried for longer, and costs more than a late one of its size.",
    evidence=_result_evidence,
)
def tool_output_tokens(sheet: Sheet) -> Reading:
    everything = sheet.read(estimated_tokens)
    if everything.value is None:
        return everything
    results = sheet.session.total(_call_sizes)["result"]
    return Reading(results, results, everything.value, Basis.ESTIMATED)


def _injection_evidence(sheet: Sheet) -> Iterator[Evidence]:
    for each in sheet.session.all(Injection):
        source = " ".join(filter(None, (each.plugin, each.mark, f"at {each.hook}")))
        yield Evidence(each.at, f"~{each.tokens:,} tokens  {source}")


@signal(
    "usage.injected_tokens",
    Type.TOKENS,
    streams=True,
    better=Better.LOWER,
    meaning="Text that hooks added to the model's context; also per plugin.",
    formula="UTF-8 bytes ÷ 4 of every injection, those into a subagent's prompt included.",
    pitfall="A plugin's skills and tool descriptions are not injections, yet cost tokens too.",
    evidence=_injection_evidence,
)
def injected_tokens(sheet: Sheet) -> Reading:
    by_plugin = sheet.session.total(_injected)
    if not by_plugin and not sheet.session.all(Request):
        return unknown(NO_REQUEST)
    if not by_plugin and sheet.session.outline.client == Client.CODEX:
        return unknown(UNMARKED_INJECTIONS)
    parts = {plugin: estimated(tokens) for plugin, tokens in by_plugin.items()}
    return with_parts(estimated(by_plugin.total()), parts)


def _verbosity_evidence(sheet: Sheet) -> Iterator[Evidence]:
    inputs: dict[str, int] = {}
    for call in sheet.session.all(Call):
        if call.use:
            inputs[call.use.request] = inputs.get(call.use.request, 0) + call.input.tokens
    for turn in sheet.session.all(Request):
        if turn.purpose is Purpose.TURN or (turn.prose_tokens and turn.purpose is Purpose.SIDE):
            sizes = f"~{turn.prose_tokens:,} of prose, ~{inputs.get(turn.id, 0):,} of tool input"
            yield Evidence(turn.at, sizes)


@signal(
    "runtime.verbosity_ratio",
    Type.FACTOR,
    streams=True,
    better=Better.LOWER,
    meaning="How much the assistant talks for each token of work.",
    formula="Its text and visible thinking ÷ its tool inputs, in estimated tokens.",
    pitfall="A session of questions and answers is meant to score high.",
    evidence=_verbosity_evidence,
)
def verbosity_ratio(sheet: Sheet) -> Reading:
    if not sheet.session.all(Request):
        return unknown(NO_REQUEST)
    prose, work = sheet.session.total(billed)["prose"], sheet.session.total(_call_sizes)["input"]
    return ratio(prose, work, NO_CALL, Basis.ESTIMATED)
