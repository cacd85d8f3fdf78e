"""The panel of the session view: why it cost what it did, or what stands behind a picked thing.

`pick` in the address is a kind and a name, such as `request:12` or `part:tool:Read`. What needs
the model of the context comes afterwards, from `items`, since that is slow in a long session.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..core.errors import UserError
from ..core.formatting import (
    approx_money,
    compact,
    counted,
    dot_joined,
    money,
    percent,
    time_of_day,
)
from ..events.types import Outcome
from ..queries.context_items import PlacedItem, part_items, request_items
from ..queries.conversation_entries import Entry, Kind
from ..queries.conversation_texts import Message
from ..queries.explain import find_signal, signal_evidence
from ..queries.request_series import BilledRequest, has_items
from ..signals.analysis.context.breaks import cache_breaks
from ..signals.break_advice import BREAK_ADVICE
from ..signals.declare import Analysis, Evidence
from ..signals.findings import whole_evidence
from ..signals.origins import origin_of
from ..signals.report import Finding, PartKind
from ..views import conversation_text as words
from ..views.labels import model_name
from ..views.part_names import KIND_NAMES, ROUGH_SPLIT, item_name, part_name
from ..views.session_text import SessionText, finding_line, non_input_parts
from ..views.signal_text import format_reading
from .session_visit import SessionVisit, opened
from .visit import Visit

_ROWS, _OVERVIEW_ROWS, _MAX_ROWS = 40, 6, 5_000
_BY_REQUEST = ("output", "search_fees", "unlogged", "side_requests")


class Row(NamedTuple):
    """A line of a list. It leads to its `entry`, and changes the panel if it has a `pick`."""

    name: str = ""
    """If empty, it is taken from the entry."""
    value: str = ""
    size: float = 0
    note: str = ""
    entry: Entry | None = None
    pick: str = ""
    kind: PartKind | None = None
    detail: str = ""
    wraps: bool = False

    @property
    def colour(self) -> str:
        """The CSS class that gives it the colour of its part in the chart."""
        if self.kind and (origin := origin_of(self.kind)):
            return f"from-{origin}"
        return "break" if self.kind == "cache_breaks" else ""


class Rows(NamedTuple):
    title: str
    rows: list[Row]
    left_out: int
    more: str
    """The address that shows those that are left out."""


@dataclass
class Panel:
    title: str
    lines: list[str] = field(default_factory=list)
    lists: list[Rows] = field(default_factory=list)
    links: list[tuple[str, str]] = field(default_factory=list)
    entry: Entry | None = None
    """Where the conversation goes when this is picked."""
    turn: int | None = None
    has_items: bool = False


class Listed(NamedTuple):
    noun: str
    fits: Callable[[Entry], bool]

    def of(self, entries: list[Entry]) -> list[Entry]:
        return [each for each in entries if self.fits(each) and not each.is_copied]


LISTS = {
    "prompts": Listed("prompt", lambda e: e.kind is Kind.PROMPT and not e.depth),
    "calls": Listed("call", lambda e: e.kind is Kind.CALL),
    "failed": Listed("failed call", lambda e: e.outcome == Outcome.FAILED and e.kind is Kind.CALL),
    "subagents": Listed("subagent", lambda e: e.agent_type is not None),
    "hooks": Listed("hook action", lambda e: e.kind is Kind.HOOK or e.hook_action is not None),
    "compactions": Listed("compaction", lambda e: e.kind is Kind.COMPACTION and not e.depth),
}


def pick(visit: Visit) -> str:
    with opened(visit) as here:
        return here.render("session_panel.html", panel=panel(here))


def panel(here: SessionVisit) -> Panel:
    kind, _, name = here.visit.get("pick").partition(":")
    if kind in LISTS:
        return _entries(here, kind)
    if kind not in _PANELS:
        kinds = ", ".join(filter(None, [*_PANELS, *LISTS]))
        raise UserError(f"'pick' must start with one of {kinds}, not '{kind[:40]}'.")
    return _PANELS[kind](here, name)


def items(visit: Visit) -> str:
    kind, _, name = visit.get("pick").partition(":")
    if kind not in _ITEMS:
        raise UserError("Only a request, a part, a finding or a signal has items.")
    site = visit.site
    with opened(visit) as here, site.sessions.analysis(here.db, here.session.id, site.paths) as it:
        return here.render("session_lists.html", panel=_ITEMS[kind](here, it, name))


def _listed(
    here: SessionVisit, title: str, rows: Iterable[Row], limit: int | None = None, more: str = ""
) -> Rows:
    """Return the first rows, largest first and otherwise in their order, all with names."""
    ranked = sorted(rows, key=lambda row: -row.size)
    limit = limit or here.visit.number("rows", _ROWS, _MAX_ROWS)
    shown = ranked[:limit]
    unnamed = list({row.entry: None for row in shown if row.entry and not row.name})
    names = {each.entry: _name(each) for each in here.texts(unnamed)}
    shown = [
        row._replace(name=names[row.entry]) if row.entry in names and not row.name else row
        for row in shown
    ]
    if not more and limit < _MAX_ROWS:
        more = here.link(here.visit.get("pick"), rows=min(limit * 10, _MAX_ROWS))
    return Rows(title, shown, len(ranked) - len(shown), more)


def _name(message: Message) -> str:
    if message.entry.kind is Kind.CALL and message.entry.source.input.command and message.label:
        return message.label
    return dot_joined(words.heading(message.entry), message.label or words.gist(message))


def _overview(here: SessionVisit, _: str) -> Panel:
    report = here.report
    findings = [
        Row(each.summary, _about(each.cost_usd), pick=f"finding:{number}", wraps=True)
        for number, each in enumerate(report.details.findings, start=1)
    ]
    lists = [
        _listed(here, "Worth a look", findings, _MAX_ROWS),
        _listed(here, "Where the money went", _parts(here), _OVERVIEW_ROWS, here.link("parts")),
        _listed(here, "Costliest prompts", _prompts(here), _OVERVIEW_ROWS, here.link("prompts")),
        _listed(
            here, "Costliest results to carry", _calls(here), _OVERVIEW_ROWS, here.link("calls")
        ),
    ]
    links = [("Time, hooks, plugins and all signals", here.address_of("details"))]
    return Panel("", [SessionText(report).answer()], lists, links)


def _parts(here: SessionVisit) -> Iterator[Row]:
    details, whole = here.report.details, here.report.session.cost_usd
    if not whole or details.input_usd is None:
        return
    parts = [(part.kind, part.name, part.cost_usd) for part in details.input_parts]
    for kind, name, usd in [*parts, *((k, None, usd) for k, usd in non_input_parts(here.report))]:
        if usd > 0:
            pick = f"part:{kind}:{name or ''}"
            yield Row(
                part_name(kind, name), _about(usd), usd, percent(usd / whole), None, pick, kind
            )


def _prompts(here: SessionVisit) -> Iterator[Row]:
    for entry in LISTS["prompts"].of(here.session.threads[None]):
        if cost := here.prompts.get(entry.id):
            note, usd = counted(cost.requests, "request"), cost.cost_usd
            yield Row(cost.text or "", money(usd), usd or 0, note, entry, f"prompt:{entry.id}")
        else:
            yield Row(entry=entry)


def _calls(here: SessionVisit) -> Iterator[Row]:
    return (
        Row("", _about(each.carry_usd), each.carry_usd or 0, _tokens(each.tokens), each)
        for each in LISTS["calls"].of(here.session.outline.entries)
    )


def _entries(here: SessionVisit, name: str) -> Panel:
    own = LISTS[name].of(here.session.outline.entries)
    rows: Iterable[Row]
    if name == "prompts":
        title, rows = "By the cost of the requests that followed", _prompts(here)
    elif name == "calls":
        title, rows = "By what their results cost to carry", _calls(here)
    elif name == "subagents":
        title = "By cost"
        rows = (Row("", money(e.agent_usd), e.agent_usd or 0, e.agent_type or "", e) for e in own)
    else:
        title, own = "In order", sorted(own, key=lambda entry: entry.at)
        rows = (Row("", time_of_day(e.at), entry=e, detail=words.outcome(e)) for e in own)
    return Panel(counted(len(own), LISTS[name].noun), lists=[_listed(here, title, rows)])


def _request_row(here: SessionVisit, request: BilledRequest, usd: float | None) -> Row:
    entry = here.session.bearers.get(request.id)
    name = "" if entry else dot_joined(request.agent_type or "request", model_name(request.model))
    note = f"{compact(request.context)} sent"
    return Row(name, money(usd), usd or 0, note, entry, "" if entry else f"request:{request.id}")


def _requests(here: SessionVisit, _: str) -> Panel:
    rows = [_request_row(here, r, r.cost_usd) for r in here.series.requests if not r.is_unlogged]
    return Panel(counted(len(rows), "request"), lists=[_listed(here, "By cost", rows)])


def _prompt(here: SessionVisit, name: str) -> Panel:
    if not (cost := here.prompts.get(name)):
        return Panel("That prompt has no cost so far", entry=here.session.entry(name))
    end = min((each.at for each in here.prompts.values() if each.at > cost.at), default=None)
    rows = [
        _request_row(here, each, each.cost_usd)
        for each in here.series.requests
        if cost.at <= each.at and (end is None or each.at < end) and not each.is_unlogged
    ]
    said = f"It led to {counted(cost.requests, 'request')}, which cost {money(cost.cost_usd)}."
    lists = [_listed(here, "Its requests, by cost", rows)]
    return Panel(cost.text or "A prompt", [said], lists, entry=here.session.entry(name))


def _request(here: SessionVisit, name: str) -> Panel:
    series = here.series
    if not (request := series.find(name)):
        lines = ["The recorder has not priced it yet, or it is another session's."]
        return Panel("No such request so far", lines, entry=here.session.entry(name))
    number, is_priced = series.number(request.id), request.cost_usd is not None
    rows = [
        Row(
            part_name(part.kind, part.name),
            _about(part.cost_usd) if is_priced else "",
            part.cost_usd if is_priced else part.tokens,
            _tokens(part.tokens),
            pick=f"part:{part.kind}:{part.name}",
            kind=part.kind,
        )
        for part in series.parts_of(request.id)
    ]
    cached = f", {percent(request.cache_read / request.context)} cached" if request.context else ""
    which = f"Request {number:,} of {len(series.turns):,}" if number else "A request"
    whose = f" ({request.agent_type})" if request.agent_type else ""
    steps = [("← Previous", number - 1), ("Next →", number + 1)] if number else []
    return Panel(
        f"{which}{whose} cost {money(request.cost_usd)}" if is_priced else which + whose,
        [
            f"It sent {request.context:,} tokens{cached}, and wrote {request.output:,}.",
            dot_joined(words.moment(request.at), model_name(request.model)),
        ],
        [
            _listed(
                here,
                "Tokens and cost, part by part",
                rows,
                None if here.visit.get("rows") else _OVERVIEW_ROWS,
            )
        ],
        [(word, here.link(f"request:{n}")) for word, n in steps if 0 < n <= len(series.turns)],
        here.session.bearers.get(request.id) or here.session.near(request.id, request.at),
        number,
        has_items(request),
    )


def _request_items(here: SessionVisit, analysis: Analysis, name: str) -> Panel:
    request = here.series.find(name)
    sent, held = request_items(analysis, here.session, request.id if request else name)
    lines = [f"The cache broke {BREAK_ADVICE[sent.cache_break].when}."] if sent.cache_break else []
    if here.report.session.rough_split:
        lines.append(f"This split is rough: {ROUGH_SPLIT}")
    rows = (_item_row(each)._replace(size=each.tokens) for each in held)
    return Panel("", lines, [_listed(here, f"Its {counted(len(held), 'item')}, by tokens", rows)])


def _item_row(item: PlacedItem) -> Row:
    name, usd = item_name(item.kind, item.name, item.text), item.cost_usd
    return Row(name, _about(usd), usd or 0, _tokens(item.tokens), item.entry, kind=item.kind)


def _part(here: SessionVisit, picked: str) -> Panel:
    kind, _, name = picked.partition(":")
    if kind not in KIND_NAMES:
        raise UserError(f"No part of a bill is called '{kind[:40]}'.")
    own = [row for row in _parts(here) if row.pick == f"part:{kind}:{name}"]
    lines = [f"{row.value}, which is {row.note} of the session's cost." for row in own]
    found = Panel(part_name(kind, name), lines, has_items=kind not in _BY_REQUEST)
    if kind in _BY_REQUEST:
        rows = (_request_row(here, *each) for each in here.series.paying_for(kind))
        found.lists.append(_listed(here, "What each request paid for it", rows))
    return found


def _part_items(here: SessionVisit, analysis: Analysis, picked: str) -> Panel:
    kind, _, name = picked.partition(":")
    if kind == "cache_breaks":
        rows = [
            Row(
                f"{words.moment(each.turn.at)}, {BREAK_ADVICE[each.cause].when}",
                _about(each.cost_usd),
                each.cost_usd or 0,
                _tokens(each.tokens),
                here.session.bearers.get(each.turn.id) or here.session.near("", each.turn.at),
                kind="cache_breaks",
                wraps=True,
            )
            for each in analysis.get(cache_breaks)
        ]
        return Panel("", lists=[_listed(here, "What each added to the bill", rows)])
    found = part_items(analysis, here.session, kind, name)
    title = f"{counted(len(found), 'item')}, by cost in all requests"
    return Panel("", lists=[_listed(here, title, map(_item_row, found))])


def _numbered_finding(here: SessionVisit, number: str) -> Finding | None:
    findings = enumerate(here.report.details.findings, start=1)
    return next((each for place, each in findings if str(place) == number), None)


def _finding(here: SessionVisit, number: str) -> Panel:
    if not (finding := _numbered_finding(here, number)):
        return Panel("This session has no such finding now")
    first = here.session.near("", finding.evidence[0].at) if finding.evidence else None
    links = [(f"The signal {finding.signal}", here.link(f"signal:{finding.signal}"))]
    return Panel(finding_line(finding), [finding.action], [], links, first, has_items=True)


def _finding_items(here: SessionVisit, analysis: Analysis, number: str) -> Panel:
    evidence = []
    if finding := _numbered_finding(here, number):
        # A running session may have moved on since its findings were stored.
        stored = [Evidence(each.at, each.note) for each in finding.evidence]
        evidence = whole_evidence(analysis, finding) or stored
    return Panel("", lists=[_listed(here, "Evidence", (_evidence_row(here, e) for e in evidence))])


def _signal(here: SessionVisit, name: str) -> Panel:
    signal = find_signal(name)
    reading = here.report.signals.get(signal.id)
    title = f"{signal.id}: {format_reading(signal, reading)}" if reading else signal.id
    lines = [signal.meaning, reading and reading.reason, signal.formula, signal.pitfall]
    return Panel(title, [line for line in lines if line], has_items=bool(signal.evidence))


def _signal_items(here: SessionVisit, analysis: Analysis, name: str) -> Panel:
    sides: dict[bool, list[Row]] = {True: [], False: []}
    for each in signal_evidence(analysis, find_signal(name)):
        sides[each.counted].append(_evidence_row(here, each))
    titles = {True: "Counted", False: "Not counted"}
    lists = [_listed(here, f"{titles[side]}: {len(rows):,}", rows) for side, rows in sides.items()]
    return Panel("", lists=lists)


def _evidence_row(here: SessionVisit, evidence: Evidence) -> Row:
    """Return a row that is named by the call which the evidence is about, if there is one."""
    entry = here.session.near(evidence.text, evidence.at)
    when = time_of_day(evidence.at) if evidence.at else ""
    if entry and evidence.text and entry is here.session.entry(evidence.text):
        return Row("", when, entry=entry, detail=evidence.note)
    return Row(evidence.note or "–", when, entry=entry, wraps=True)


def _about(usd: float | None) -> str:
    return approx_money(usd) if usd else ""


def _tokens(tokens: int | None) -> str:
    return f"~{compact(tokens)}" if tokens else ""


_PANELS: dict[str, Callable[[SessionVisit, str], Panel]] = {
    "": _overview,
    "parts": lambda here, _: Panel("Where the money went", lists=[_listed(here, "", _parts(here))]),
    "requests": _requests,
    "request": _request,
    "prompt": _prompt,
    "part": _part,
    "finding": _finding,
    "signal": _signal,
}
_ITEMS = {
    "request": _request_items,
    "part": _part_items,
    "signal": _signal_items,
    "finding": _finding_items,
}
