"""Signals of tokens and dollars: what was billed, and what the model was given."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ...events.types import ClientCost, Injection, Purpose
from ..aggregates import Sums
from ..analysis.attribution import sized_items
from ..analysis.completeness import agrees, billed_requests, gaps, unlogged
from ..analysis.context.charges import Charges
from ..analysis.owners import Owners
from ..declare import Analysis, Better, Evidence, Signal, Type, call_evidence, signal
from ..gaps import REASONS, Gap
from ..prices import PICO
from ..reading import (
    LOWER_BOUND,
    NO_CALL,
    NO_REQUEST,
    Basis,
    Reading,
    estimated,
    measured,
    ratio,
    unknown,
    with_parts,
)
from ..records import Request

UNMARKED_INJECTIONS = "This client does not mark a hook's text, so only a profiled plugin's shows."
_UNNAMED = "(not named)"
_NO_LOG = "The client kept no log of its requests, as with --no-session-persistence or --ephemeral."


def _billed(request: Request) -> Iterable[tuple[str, int]]:
    usage = request.usage
    has_tokens = request.purpose is not Purpose.UNLOGGED or bool(usage.context or usage.output)
    return (
        ("records", 1),
        ("with_tokens", has_tokens),
        ("priced", request.cost is not None),
        ("input", usage.input),
        ("output", usage.output),
        ("cache_read", usage.cache_read),
        ("cache_write", usage.cache_write),
        ("reasoning", usage.reasoning or 0),
        ("reasoning_hidden", has_tokens and usage.reasoning is None),
        ("input_is_floor", request.input_is_floor),
        ("cost", request.cost or 0),
    )


_billed_sums = Sums(Request, _billed)
_unpriced = Sums(Request, lambda r: ((r.model, r.cost is None),))


def _all_billed(analysis: Analysis) -> Counter[str]:
    sums = analysis.session.total(_billed_sums).copy()
    for part in analysis.get(unlogged):
        _billed_sums.count(sums, part, +1)
    return sums


def unpriced_models(analysis: Analysis) -> list[str]:
    others = (part.model for part in analysis.get(unlogged) if part.cost is None)
    return sorted({name or _UNNAMED for name in (*analysis.session.total(_unpriced), *others)})


def _no_request(analysis: Analysis) -> str:
    return _NO_LOG if Gap.NO_LOG in analysis.get(gaps) else NO_REQUEST


def _no_price(analysis: Analysis) -> str:
    named = ", ".join(name for name in analysis.get(unpriced_models) if name != _UNNAMED)
    if not named:
        return "The log names no model to price it by."
    remedy = "run `ctx-stats prices update`, or add it under [prices] in config.toml"
    return f"No price for {named}: {remedy}."


def _why_lower_bound(analysis: Analysis, found: Sequence[Gap]) -> str | None:
    if not found:
        return None
    reasons = "; ".join(REASONS[gap] for gap in found if gap is not Gap.UNPRICED)
    sentence = f"{LOWER_BOUND}: {reasons}." if reasons else f"{LOWER_BOUND}."
    return f"{sentence} {_no_price(analysis)}" if Gap.UNPRICED in found else sentence


def _as_evidence(request: Request) -> Evidence:
    used = request.usage
    cost = "unpriced" if request.cost is None else f"${request.cost_usd:.4f}"
    sent = f"{used.input:,} in, {used.cache_read:,} read, {used.cache_write:,} written"
    searched = f", {used.web_searches:,} searched" if used.web_searches else ""
    where = ", outside the transcript" if request.purpose is Purpose.UNLOGGED else ""
    note = f"{cost}  {sent}, {used.output:,} out{searched}  {request.model}{where}"
    return Evidence(request.at, note)


def _request_evidence(analysis: Analysis) -> Iterator[Evidence]:
    return map(_as_evidence, analysis.get(billed_requests))


def _billed_tokens(field: str, meaning: str, pitfall: str, team_position: int) -> Signal:

    @signal(
        f"usage.{field}_tokens",
        Type.TOKENS,
        streams=True,
        better=Better.LOWER,
        team_position=team_position,
        meaning=meaning,
        formula="The sum over all requests, including subagents' and unlogged ones.",
        pitfall=pitfall,
        evidence=_request_evidence,
    )
    def total(analysis: Analysis) -> Reading:
        sums = analysis.get(_all_billed)
        if not sums["records"]:
            return unknown(_no_request(analysis))
        if field == "reasoning" and sums["reasoning_hidden"] >= sums["with_tokens"]:
            return unknown("This client does not log reasoning tokens.")
        if field == "reasoning" and sums["reasoning_hidden"]:
            return measured(sums[field], f"{LOWER_BOUND}: not every request logs them.")
        # A request with no count of input may have none of the cache either.
        is_whole = field not in ("output", "reasoning") and not sums["input_is_floor"]
        harmless = (Gap.UNPRICED, Gap.USAGE_NOT_FINAL) if is_whole else (Gap.UNPRICED,)
        found = [gap for gap in analysis.get(gaps) if gap not in harmless]
        return measured(sums[field], _why_lower_bound(analysis, found))

    return total


input_tokens = _billed_tokens(
    "input",
    "Input tokens billed at the full price.",
    "It leaves out the cache, which is most of any request.",
    team_position=13,
)
cache_read_tokens = _billed_tokens(
    "cache_read",
    "Input tokens read from the prompt cache.",
    "Large but cheap: compare dollars, not tokens.",
    team_position=9,
)
cache_write_tokens = _billed_tokens(
    "cache_write",
    "Input tokens written to the prompt cache.",
    "They cost more than plain input.",
    team_position=10,
)
output_tokens = _billed_tokens(
    "output",
    "Tokens that the model wrote, reasoning included.",
    "Claude Code up to 2.1.42 often logs a placeholder, so its total is a lower bound.",
    team_position=14,
)
reasoning_tokens = _billed_tokens(
    "reasoning",
    "The part of the output that was reasoning.",
    "Already counted in the output.",
    team_position=42,
)


@signal(
    "usage.prompt_cache_hit_rate",
    Type.RATIO,
    streams=True,
    better=Better.HIGHER,
    team_position=9,
    meaning="Share of input that was read from the prompt cache.",
    formula="Cache read ÷ (input + cache read + cache write).",
    pitfall="It rises as a session grows, so a bloated session scores well.",
    evidence=_request_evidence,
)
def prompt_cache_hit_rate(analysis: Analysis) -> Reading:
    sums = analysis.get(_all_billed)
    everything = sums["input"] + sums["cache_read"] + sums["cache_write"]
    when_empty = "No request logs its input." if analysis.requests else NO_REQUEST
    basis = Basis.ESTIMATED if sums["input_is_floor"] else Basis.MEASURED
    return ratio(sums["cache_read"], everything, when_empty, basis)


@signal(
    "usage.api_cost_usd",
    Type.DOLLARS,
    streams=True,
    better=Better.LOWER,
    team_position=8,
    meaning="What the session costs at API prices.",
    formula="Each request at its model's published price, plus `usage.unlogged_cost_usd`. An "
    "unknown model is left unpriced.",
    pitfall="A subscriber pays a flat fee instead.",
    evidence=_request_evidence,
)
def api_cost_usd(analysis: Analysis) -> Reading:
    sums = analysis.get(_all_billed)
    if not sums["priced"]:
        return unknown(_no_price(analysis) if sums["records"] else _no_request(analysis))
    return measured(sums["cost"] / PICO, _why_lower_bound(analysis, analysis.get(gaps)))


@signal(
    "usage.unlogged_cost_usd",
    Type.DOLLARS,
    better=Better.LOWER,
    team_position=68,
    meaning="The part of the cost that was billed for requests that no transcript holds: web "
    "searches and fetches, prompt suggestions, titles and some compactions.",
    formula="The tokens and searches in the client's own total, minus those of the logged "
    "requests and of a fork's parent. Where no such total is logged, the fees of the searches.",
    pitfall="The client logs its total only when it leaves a session, so a running one shows only "
    "search fees.",
    evidence=lambda analysis: map(_as_evidence, analysis.get(unlogged)),
)
def unlogged_cost_usd(analysis: Analysis) -> Reading:
    parts, runs = analysis.get(unlogged), analysis.session.reconciliation.complete_from
    costs = [part.cost for part in parts if part.cost is not None]
    if parts and not costs:
        return unknown(_no_price(analysis))
    if not parts and min(runs, default=math.inf) == math.inf:
        return unknown("The client has logged no total that the transcript can be compared with.")
    all_priced = len(costs) == len(parts)
    left_out = [gap for gap in analysis.get(gaps) if not (gap is Gap.UNPRICED and all_priced)]
    return measured(sum(costs) / PICO, _why_lower_bound(analysis, left_out))


@signal(
    "usage.client_cost_usd",
    Type.DOLLARS,
    better=Better.LOWER,
    team_position=41,
    meaning="What the client itself says that the session cost.",
    formula="The client's own running total, as last logged. If ours differs by over 1%, the "
    "reason says why.",
    evidence=lambda analysis: [
        Evidence(cost.at, f"${cost.usd:.4f}") for cost in analysis.session.all(ClientCost)
    ],
    pitfall="It is logged only now and then, and a fork's can include its parent's.",
)
def client_cost_usd(analysis: Analysis) -> Reading:
    totals = analysis.session.all(ClientCost)
    if not totals:
        return unknown("The client has logged no cost of its own.")
    last = max(totals, key=lambda total: (total.position, total.usd))
    return measured(last.usd, " ".join(_differences(analysis, last)) or None)


def _differences(analysis: Analysis, last: ClientCost) -> Iterator[str]:
    """Say why the client's last total is not our cost."""
    session, ours = analysis.session, analysis.get(_all_billed)["cost"] / PICO
    result = session.reconciliation
    if agrees(ours, last.usd) and not analysis.get(unpriced_models):
        return
    if result.inherited_usd is None or (session.forked and last.models is None):
        yield "It includes an unknown amount for the session that this one was forked from."
        return
    if result.inherited_usd:
        yield f"It includes ${result.inherited_usd:,.2f} of the session that this was forked from."
    if last.models is None:
        yield "It does not list its tokens, so the difference from ours can't be computed."
        return
    if agrees(ours, last.usd - result.inherited_usd) and not analysis.get(unpriced_models):
        return
    requests, prices = analysis.requests, session.config.prices
    later = sum(result.run_of(request) == len(result.ends) for request in requests)
    restarted = any(each.usd > last.usd for each in session.all(ClientCost))
    causes = {
        f"It was logged before {later:,} of the requests.": later,
        "It leaves out some logged requests, as after a crash or a fallback.": restarted
        or any(result.complete_from),
        "The client guessed the price of a model.": last.is_guess,
        _no_price(analysis): analysis.get(unpriced_models),
        "Ours uses your own prices.": any(prices.is_overridden(each.model) for each in requests),
    }
    known = [cause for cause, applies in causes.items() if applies]
    yield from known or ["The client prices the same tokens differently."]


def _message_sizes(analysis: Analysis) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for item in analysis.get(sized_items):
        sizes[item.kind] += item.tokens
    # An output stream bills a whole turn at once, so its replies are in no model of the context.
    sizes["replies"] += sum(r.prose_tokens for r in analysis.requests if r.purpose is Purpose.SIDE)
    return sizes


_FROM_THE_BILL = "Each request's billed growth, divided among the texts that it first sent"


@signal(
    "usage.estimated_tokens",
    Type.TOKENS,
    better=Better.LOWER,
    team_position=11,
    meaning="The size of all messages and results, each once, as the model saw them.",
    formula=f"{_FROM_THE_BILL}, without the system prompt. A text that no request has sent is "
    "estimated.",
    pitfall="This is not what was billed: every turn pays again for all that came before it.",
    evidence=lambda analysis: [
        Evidence(0, f"~{tokens:,} tokens of {kind.replace('_', ' ')}")
        for kind, tokens in analysis.get(_message_sizes).most_common()
        if tokens
    ],
)
def estimated_tokens(analysis: Analysis) -> Reading:
    tokens = analysis.get(_message_sizes).total()
    return estimated(tokens) if tokens else unknown("The log shows no message.")


def _result_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for call in analysis.calls:
        if tokens := analysis.get(Charges).tokens(call):
            yield call_evidence(call, f"~{tokens:,} tokens")


@signal(
    "usage.tool_output_tokens",
    Type.TOKENS,
    better=Better.LOWER,
    team_position=15,
    meaning="The size of tool results; the denominator is the size of all messages.",
    formula=f"{_FROM_THE_BILL}: the results' part.",
    pitfall="An early result stays in the context for more turns, so it costs more than a late "
    "one of its size.",
    evidence=_result_evidence,
)
def tool_output_tokens(analysis: Analysis) -> Reading:
    everything = analysis.read(estimated_tokens)
    if everything.value is None:
        return everything
    results = analysis.get(_message_sizes)["tool"]
    return Reading(results, results, everything.value, Basis.ESTIMATED)


def _injection_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for each in analysis.session.all(Injection):
        whose = " or ".join(owner.label for owner in analysis.get(Owners).of_injection(each))
        source = " ".join(filter(None, (whose, each.mark, f"at {each.hook}")))
        yield Evidence(each.at, f"~{analysis.get(Charges).tokens(each):,} tokens  {source}")


@signal(
    "usage.injected_tokens",
    Type.TOKENS,
    better=Better.LOWER,
    team_position=12,
    meaning="Text that hooks added to the model's context; also per plugin.",
    formula=f"{_FROM_THE_BILL}: the injections' part, those into a subagent's prompt included.",
    pitfall="A plugin's skills and tool descriptions are not injections, yet cost tokens too.",
    evidence=_injection_evidence,
)
def injected_tokens(analysis: Analysis) -> Reading:
    by_plugin: Counter[str] = Counter()
    for item in analysis.get(sized_items):
        if item.kind == "injection":
            by_plugin[item.name] += item.tokens
    if not by_plugin and not analysis.requests:
        return unknown(NO_REQUEST)
    if not by_plugin and analysis.session.hides_hook_text:
        return unknown(UNMARKED_INJECTIONS)
    parts = {plugin: estimated(tokens) for plugin, tokens in by_plugin.items()}
    return with_parts(estimated(by_plugin.total()), parts)


def _verbosity_evidence(analysis: Analysis) -> Iterator[Evidence]:
    written: dict[Request, Counter[bool]] = defaultdict(Counter)
    for item in analysis.get(sized_items):
        if item.reply:
            written[item.reply][item.kind == "tool_inputs"] += item.tokens
    for turn, sizes in written.items():
        yield Evidence(turn.at, f"~{sizes[False]:,} of prose, ~{sizes[True]:,} of tool input")


@signal(
    "runtime.verbosity_ratio",
    Type.FACTOR,
    better=Better.LOWER,
    team_position=8,
    meaning="How much prose the assistant writes for each token of tool input.",
    formula="The tokens of its text and thinking ÷ those of its tool inputs.",
    pitfall="A session of questions and answers scores high, and rightly so.",
    evidence=_verbosity_evidence,
)
def verbosity_ratio(analysis: Analysis) -> Reading:
    if not analysis.requests:
        return unknown(NO_REQUEST)
    sizes = analysis.get(_message_sizes)
    prose = sizes["replies"] + sizes["thinking"]
    return ratio(prose, sizes["tool_inputs"], NO_CALL, Basis.ESTIMATED)
