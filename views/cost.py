"""Why it cost that: dollars per prompt, the parts of the bill, and the heaviest things carried."""

from collections.abc import Iterator

from ctxstats.core.formatting import approx_money, compact, money, percent, time_of_day
from ctxstats.signals.report import CostPart, Details, Report
from ctxstats.signals.wording import server_name
from ctxstats.views.cost_text import UNLOGGED, format_cost
from ctxstats.views.labels import UNKNOWN, bar, counted, tool_name
from ctxstats.views.session_text import SessionText
from ctxstats.views.terminal import Column, Screen

_BAR = 12
_MOST_PROMPTS = 10
_MOST_PARTS = 14
_NAMES = {
    "system": "start-up: system prompt and tools",
    "inherited": "start-up and earlier conversation",
    "skills": "start-up: skills",
    "prompts": "prompts",
    "replies": "replies, thinking and tool inputs",
    "summaries": "compaction summaries",
    "notices": "the client's reminders and notices",
    "cache_breaks": "cache breaks",
    "side_requests": "compaction and side requests",
    "unattributed": "not attributed",
}


def show_cost(screen: Screen, report: Report) -> None:
    story, details = SessionText(report), report.details
    screen.line(story.title, "bold")
    screen.line(story.answer())
    if details.input_usd is None or not report.session.cost_usd:
        return
    screen.line()
    _show_prompts(screen, details)
    _show_parts(screen, report, report.session.cost_usd)
    columns = [Column("HEAVIEST", least=30), Column("~TOKENS", True), Column("CARRY", True)]
    if heavy := story.heaviest():
        screen.table(
            columns, [(h.what, _tokens(h.tokens), approx_money(h.cost_usd)) for h in heavy]
        )
        screen.line()
    screen.note(
        "Text is paid for again on every turn until a compaction. The parts are estimated from "
        "sizes, and add up to what was billed. Start-up tokens count again for each compaction "
        "and subagent."
    )


def part_name(part: CostPart) -> str:
    name = part.name or ""
    match part.kind:
        case "memory_file":
            return f"start-up: {'/'.join(name.split('/')[-2:]) or 'memory files'}"
        case "skills" if name:
            return f"start-up: skills of {name}"
        case "mcp_server":
            return f"start-up: {server_name(name)} (MCP)"
        case "tool":
            return f"results of {tool_name(name)}"
        case "injection":
            return "injections by hooks" if name == "unknown" else f"injections by {name}"
        case _:
            return _NAMES[part.kind]


def parts_beside_input(report: Report) -> Iterator[tuple[str, float]]:
    """Yield the rest of the bill: the output, and what no logged request holds."""
    unlogged = report.session.unlogged_usd or 0
    yield "output", (report.session.cost_usd or 0) - (report.details.input_usd or 0) - unlogged
    if unlogged:
        yield UNLOGGED, unlogged


def _tokens(tokens: int | None) -> str:
    return compact(tokens) if tokens else ""


def _show_prompts(screen: Screen, details: Details) -> None:
    costliest = sorted(details.prompts, key=lambda each: -(each.cost_usd or 0))[:_MOST_PROMPTS]
    top = costliest[0].cost_usd or 0
    rows = [
        (
            time_of_day(each.at),
            each.text or UNKNOWN,
            money(each.cost_usd),
            bar(each.cost_usd or 0, top, _BAR),
            f"{each.requests:,}",
        )
        for each in sorted(costliest, key=lambda each: each.at)
    ]
    titles = [Column("AT"), Column("PROMPT", least=24), Column("COST", True)]
    screen.table([*titles, Column("", style="cyan"), Column("REQUESTS", True)], rows)
    if len(details.prompts) > len(costliest):
        screen.note(f"{counted(len(details.prompts) - len(costliest), 'cheaper prompt')} left out.")
    screen.line()


def _show_parts(screen: Screen, report: Report, total: float) -> None:
    details = report.details
    attributed = [part for part in details.input_parts if part.kind != "unattributed"]
    shown, rest = attributed[:_MOST_PARTS], attributed[_MOST_PARTS:]
    lines = [(part_name(p), p.tokens, p.cost_usd, approx_money) for p in shown]
    if rest:
        lines.append(
            (counted(len(rest), "smaller part"), None, sum(p.cost_usd for p in rest), approx_money)
        )
    lines += [
        (part_name(p), None, p.cost_usd, approx_money)
        for p in details.input_parts
        if p not in attributed
    ]
    lines += [(name, None, dollars, money) for name, dollars in parts_beside_input(report)]
    top = max(dollars for _, _, dollars, _ in lines)
    rows = [
        (
            name,
            _tokens(tokens),
            shown_as(dollars),
            percent(dollars / total),
            bar(dollars, top, _BAR),
        )
        for name, tokens, dollars, shown_as in lines
    ]
    columns = [Column("PART", least=30), *(Column(t, True) for t in ("~TOKENS", "COST", "SHARE"))]
    whole = ("total", "", format_cost(report.session), "", "")
    screen.table([*columns, Column("", style="cyan")], [*rows, whole])
    screen.line()
