"""Describe a session in a few labelled lines, for the terminal, Markdown and HTML alike."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ..core.formatting import (
    approx_money,
    compact,
    counted,
    date_and_time,
    dot_joined,
    milliseconds,
    money,
    percent,
    time_of_day,
    time_span,
)
from ..core.sanitize import one_line
from ..signals.display_names import hook_name, server_name
from ..signals.reading import Basis, Reading, unknown
from ..signals.report import CompactionRow, CostlyItem, Finding, PartKind, Report
from .cost_text import format_cost, unlogged_sentence
from .labels import latency, model_name, project_name, sparkline, tool_name, work_done
from .part_names import KIND_NAMES

_MAX_COMPACTIONS = 5
_MAX_LOSSES = 3
_MAX_SERVERS = 5
_NOT_COMPUTED = unknown("Not computed yet.")
_TICKS = {True: "✓", False: "✗", None: "…"}
_MIN_PART_SHARE, _MIN_TOOL_SHARE = 0.05, 0.1


class SessionText:
    def __init__(self, report: Report) -> None:
        self.report, self.session = report, report.session
        self.title = one_line(self.session.title or "Untitled session")

    @property
    def has_context_plugin(self) -> bool:
        return bool(self.report.details.plugins)

    def facts(self) -> str:
        session = self.session
        length = (session.last_at or 0) - (session.started_at or 0)
        return dot_joined(
            project_name(session) if session.project else None,
            date_and_time(session.started_at),
            time_span(length),
            model_name(session.model) if session.model else None,
        )

    def heaviest(self) -> list[CostlyItem]:
        """Return what cost most to keep in the context, less what rounds to $0.00."""
        return [each for each in self.report.details.heaviest if each.cost_usd >= 0.005]

    def answer(self) -> str:
        """Return the opening sentences: what the session cost, for how much work."""
        session = self.session
        work = work_done(session.requests, session.tool_calls)
        cost = self._get("usage.api_cost_usd")
        if not (session.requests or session.gaps or cost.value):
            return f"No model request so far, and {counted(session.tool_calls, 'call')}."
        if cost.value is None:
            return f"{work}. {cost.reason}"
        over = "for the priced part of" if session.unpriced_models else "over"
        spent = f"{format_cost(session)} at API prices, {over} {work}{self._costliest_prompt()}."
        return " ".join(filter(None, (spent, unlogged_sentence(session), cost.reason)))

    def _costliest_prompt(self) -> str:
        prompts = [each for each in self.report.details.prompts if each.text and each.cost_usd]
        if len(prompts) < 2:
            return ""
        top = max(prompts, key=lambda each: each.cost_usd or 0)
        text = one_line(top.text or "", 40)
        count = counted(sum(1 for each in self.report.details.prompts if each.text), "prompt")
        return f". The costliest of its {count}, “{text}”, cost {money(top.cost_usd)}"

    def blocks(self) -> list[tuple[str, list[str]]]:
        """Return the label and the lines of each section that has something to show."""
        heavy = [f"{one_line(h.what, 28)} {approx_money(h.cost_usd)}" for h in self.heaviest()]
        blocks: dict[str, Iterable[str]] = {
            "COST": self._cost(),
            "CONTEXT": self._context(),
            "HEAVIEST": [dot_joined(*heavy[:3])],
            "COMPACTION": self._compactions(),
            "ROUTING": self._routing(),
            "PLUGIN": self._plugins(),
            "MCP": self._servers(),
            "HOOKS": self._hooks(),
            "JUDGED": self._judged(),
        }
        kept = ((label, list(filter(None, lines))) for label, lines in blocks.items())
        return [(label, lines) for label, lines in kept if lines]

    def _get(self, signal: str) -> Reading:
        return self.report.signals.get(signal, _NOT_COMPUTED)

    def _fraction(self, label: str, signal: str) -> str | None:
        reading = self._get(signal)
        if reading.value is None:
            return None
        about = "~" if reading.basis is Basis.ESTIMATED else ""
        return f"{label} {about}{reading.numerator:,.0f}/{reading.denominator:,.0f}"

    def _cost(self) -> Iterator[str]:
        """Yield the large parts of the cost, as shares of it."""
        parts = self.report.details.input_parts
        if not (whole := parts and self.session.cost_usd):
            return
        costs: dict[str, float] = defaultdict(float, non_input_costs(self.report))
        for part in parts:
            costs[KIND_NAMES[part.kind].partition(":")[0]] += part.cost_usd
        shares = {name: percent(usd / whole) for name, usd in costs.items()}
        tools = [
            f"{tool_name(part.name or '')} {percent(part.cost_usd / whole)}"
            for part in parts
            if part.kind == "tool" and part.cost_usd >= _MIN_TOOL_SHARE * whole
        ]
        if tools:
            shares[KIND_NAMES["tool"]] += f" ({', '.join(tools)})"
        large = [name for name, usd in costs.items() if usd >= _MIN_PART_SHARE * whole]
        large.sort(key=lambda name: -costs[name])
        yield dot_joined(*(f"{name} {shares[name]}" for name in large))
        if (agents := self.report.details.subagents) and agents.cost_usd:
            share = f"{money(agents.cost_usd)}, {percent(agents.cost_usd / whole)}"
            yield f"of the whole, {counted(agents.count, 'subagent')} took {share}"

    def _context(self) -> Iterator[str]:
        curve = self._get("derived.context_growth_curve").value
        cached = self._get("usage.prompt_cache_hit_rate")
        if curve:
            shape = f"{compact(curve[0])} {sparkline(curve, 28)} {compact(curve[-1])}"
            share = None if cached.value is None else f"{percent(cached.value)} cached"
            yield f"{shape}   {dot_joined(f'peak {compact(max(curve))}', share)}"
        output, results = self._get("usage.output_tokens"), self._get("usage.tool_output_tokens")
        if output.value is not None:
            at_least = "at least " if output.reason else ""
            read = f"read ~{compact(results.value)} of tool results" if results.value else None
            yield dot_joined(f"wrote {at_least}{compact(output.value)} tokens", read)

    def _compactions(self) -> Iterator[str]:
        rows = self.report.details.compactions
        if len(rows) > _MAX_COMPACTIONS:
            yield f"{len(rows) - _MAX_COMPACTIONS} earlier, and:"
        # Only a plugin takes snapshots, so nobody else misses one.
        expects_snapshot = any(row.snapshot for row in rows) or self.has_context_plugin
        yield from (_compaction(row, expects_snapshot) for row in rows[-_MAX_COMPACTIONS:])
        lost = [row for row in self._get("runtime.compaction_losses").value or () if row["text"]]
        if lost:
            more = f" and {len(lost) - _MAX_LOSSES} more" if len(lost) > _MAX_LOSSES else ""
            yield f"probably lost: {', '.join(map(_loss, lost[:_MAX_LOSSES]))}{more}"

    def _routing(self) -> Iterator[str]:
        available = self._get("runtime.hook_availability")
        if available.value is False:
            silent = [name for name, part in (available.parts or {}).items() if not part.value]
            who = ", ".join(silent) or "a plugin"
            yield f"degraded: {who} offered its tools, but its hooks never ran"
            return
        substituted = self._get("runtime.ctx_substitution_rate").numerator
        blocked = self._get("runtime.blocked_command_rate").numerator
        seen = self._fraction("hooks saw", "runtime.tool_interception_rate")
        if seen or substituted or blocked:
            yield dot_joined(
                f"{seen} raw calls" if seen else None,
                None if substituted is None else f"{substituted:,.0f} redirected{self._followed()}",
                None if blocked is None else f"{blocked:,.0f} blocked",
            )

    def _followed(self) -> str:
        outcomes = self._get("runtime.redirect_outcomes").value
        followed = sum(row["count"] for row in outcomes or () if row["outcome"] == "followed")
        return f" ({followed} followed)" if outcomes else ""

    def _plugins(self) -> Iterator[str]:
        injected = self._get("usage.injected_tokens")
        named = (name for name in injected.parts or () if name != "unknown")
        for plugin in dict.fromkeys((*self.report.details.plugins, *named)):
            part = injected.part(plugin)
            yield f"{plugin} injected ~{compact(part.value)} tokens" if part else plugin
        if other := injected.part("unknown"):
            yield f"other hooks injected ~{compact(other.value)} tokens"
        yield dot_joined(
            self._fraction("search hits", "runtime.search_hit_rate"),
            self._fraction("fetch cache", "runtime.fetch_cache_hit_rate"),
            self._fraction("commands through ctx", "runtime.ctx_execute_adoption_rate"),
        )

    def _servers(self) -> Iterator[str]:
        slowest = slowest_first(self._get("runtime.mcp_server_latency_ms"))
        for name, reading in slowest[:_MAX_SERVERS]:
            yield f"{server_name(name)}: {_latency(reading)}"
        if len(slowest) > _MAX_SERVERS:
            yield f"and {counted(len(slowest) - _MAX_SERVERS, 'faster server')}"

    def _hooks(self) -> Iterator[str]:
        wait, timed = self._get("runtime.call_wait_ms"), self._get("runtime.hook_latency_ms")
        if wait.value:
            yield f"wait around a call: {_latency(wait)}"
        if timed.value:
            slowest = timed.value[0]
            total = f"{milliseconds(slowest['total'])} in {counted(slowest['n'], 'timed run')}"
            yield f"slowest: {hook_name(slowest['command'])}, {total}"

    def _judged(self) -> Iterator[str]:
        for signal, reading in self.report.signals.items():
            if reading.basis is Basis.JUDGED:
                calibration = (reading.reason or "calibrated").partition(". ")[0].rstrip(".")
                yield f"{signal.partition('.')[2]} {reading.value:.2f} · {calibration.lower()}"


def slowest_first(latencies: Reading) -> list[tuple[str, Reading]]:
    """Return the parts of a latency reading, sorted by their 95th percentile."""
    return sorted((latencies.parts or {}).items(), key=lambda part: -part[1].value["p95"])


def _latency(reading: Reading) -> str:
    return ("~" if reading.basis is Basis.ESTIMATED else "") + latency(reading.value)


def _compaction(row: CompactionRow, expects_snapshot: bool) -> str:
    sizes = None
    if row.tokens_before is not None:
        after = "" if row.tokens_after is None else f" → {compact(row.tokens_after)}"
        sizes = compact(row.tokens_before) + after
    what = ", ".join(filter(None, (f"{time_of_day(row.at)} {row.trigger or ''}".strip(), sizes)))
    kept = "no snapshot" if expects_snapshot else None
    if row.snapshot:
        kept = f"snapshot ✓ restore {_TICKS[row.restored]}"
    back = row.back_at_work_ms
    return dot_joined(what, kept, None if back is None else f"back at work in {milliseconds(back)}")


def _loss(row: dict[str, str]) -> str:
    text = one_line(row["text"], 40)
    return f"the edit of {text}" if row["kind"] == "file" else f"“{text}”"


def finding_line(finding: Finding) -> str:
    return finding.summary + (f" ({approx_money(finding.cost_usd)})" if finding.cost_usd else "")


def non_input_costs(report: Report) -> Iterator[tuple[str, float]]:
    return ((KIND_NAMES[kind], usd) for kind, usd in non_input_parts(report))


def non_input_parts(report: Report) -> Iterator[tuple[PartKind, float]]:
    """Yield the rest of the bill: the output, and what no logged request holds."""
    session, details = report.session, report.details
    unlogged, fees = session.unlogged_usd or 0, details.search_usd
    yield "output", (session.cost_usd or 0) - (details.input_usd or 0) - unlogged - fees
    if fees:
        yield "search_fees", fees
    if unlogged:
        yield "unlogged", unlogged
