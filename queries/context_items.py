"""The items of a session's context, each with the entry of the conversation that brought it in."""

from typing import NamedTuple

from ..events.collector import summary_key
from ..events.types import Context, ContextKind
from ..signals.analysis.context.charges import Charges
from ..signals.analysis.context.history import histories
from ..signals.analysis.context.items import Item
from ..signals.analysis.context.snapshot import Snapshot, held_items, item_words, snapshot
from ..signals.declare import Analysis
from ..signals.origins import Origin, origin_of
from ..signals.report import PartKind
from .conversation_entries import Entry, Kind
from .kept_sessions import OpenSession

_ENTRY_KINDS: dict[PartKind, Kind] = {
    "prompts": Kind.PROMPT,
    "injection": Kind.HOOK,
    "notices": Kind.NOTICE,
    "tool": Kind.CALL,
    "tool_inputs": Kind.CALL,
}


class PlacedItem(NamedTuple):
    kind: PartKind
    name: str | None
    text: str | None
    tokens: int
    cost_usd: float | None
    entry: Entry | None


def request_items(
    analysis: Analysis, session: OpenSession, request: str
) -> tuple[Snapshot, list[PlacedItem]]:
    """Return what a request held, and what each item cost in that request."""
    sent = snapshot(analysis, request)
    return sent, [
        PlacedItem(held.kind, held.name, held.text, held.tokens, held.cost_usd, _entry(session, it))
        for held, it in zip(sent.items, held_items(analysis, request), strict=True)
    ]


def part_items(
    analysis: Analysis, session: OpenSession, kind: str, name: str | None
) -> list[PlacedItem]:
    """Return the items of a part of the bill, and what each cost in all requests."""
    stays = (stay for history in analysis.get(histories).values() for stay in history.stays)
    own = (s.item for s in stays if s.item.kind == kind and name in (None, s.item.name))
    cost = analysis.get(Charges).dollars
    return [
        PlacedItem(i.kind, i.name, item_words(analysis, i), i.tokens, cost(i), _entry(session, i))
        for i in dict.fromkeys(own)
        if i.tokens
    ]


def _entry(session: OpenSession, item: Item) -> Entry | None:
    """Return an item's own entry or, for a text that has none, the nearest in time."""
    source = item.source
    if source is None or origin_of(item.kind) is Origin.START_UP:
        return None
    name = getattr(source, "id", "")
    if item.reply and item.kind != "tool_inputs":
        said = session.entry(f"reply:{item.line}") if item.kind == "replies" else None
        return said or session.near(name, source.at)
    is_brief = isinstance(source, Context) and source.material is ContextKind.BRIEF
    if item.kind == "summaries":
        return session.near(summary_key(name), source.at)
    kind = Kind.BRIEF if is_brief else _ENTRY_KINDS.get(item.kind)
    return session.near(f"{kind}:{name}", source.at)
