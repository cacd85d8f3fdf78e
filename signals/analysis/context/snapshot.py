"""What one request held, item by item, for `show --at`."""

from msgspec import Struct

from ....core.errors import UserError
from ....events.collector import TextKind, text_key
from ....events.types import MAIN, Prompt
from ...declare import Analysis, call_label
from ...display_names import shortened
from ...prices import PICO
from ...records import Call, Request
from ...report import Cause, PartKind
from .breaks import cache_breaks
from .charges import Charges
from .contents import Stay
from .history import History, histories
from .items import Item


class HeldItem(Struct, kw_only=True):
    kind: PartKind
    name: str | None
    text: str | None
    """A few of its words, or of the call that it belongs to."""
    call_id: str | None
    tokens: int
    cost_usd: float | None
    """What it cost in this request."""
    added_at_request: int | None
    """The request that first sent it. None if that was another session's or agent's."""
    inherited: bool


class Snapshot(Struct, kw_only=True):
    id: str
    at: float
    agent_id: str | None
    number: int
    requests: int
    """How many requests its agent made."""
    model: str
    context_tokens: int
    input_usd: float | None
    cache_break: Cause | None
    cache_break_usd: float | None
    items: list[HeldItem]
    """In the order that they were added."""


def snapshot(analysis: Analysis, which: str) -> Snapshot:
    """Return a request's context. `which` is its number in the main thread, a word or its id."""
    history, index = _find(analysis.get(histories), which)
    request, charges = history.turns[index].request, analysis.get(Charges)
    copied = sum(not turn.is_own for turn in history.turns)
    stays, first_sent = _held(history, index)
    items = []
    for stay in stays:
        item = stay.item
        sent = first_sent.get(item, -1 if request.agent else stay.first) - copied
        is_new = stay.is_new and stay.first == index
        cost = charges.first_cost[stay] if is_new else stay.tokens * charges.old_price[request]
        held = HeldItem(
            kind=item.kind,
            name=item.name or None,
            text=item_words(analysis, item),
            call_id=item.source.id if isinstance(item.source, Call) else None,
            tokens=stay.tokens,
            cost_usd=round(cost / PICO, 9) if request.rates else None,
            added_at_request=sent + 1 if sent >= 0 else None,
            inherited=sent < 0 or item.inherited or item.kind == "inherited",
        )
        items.append(held)
    broke = next((each for each in analysis.get(cache_breaks) if each.turn is request), None)
    whole = sum(cost for _, cost in charges.by_request[request].values())
    return Snapshot(
        id=request.id,
        at=request.at,
        agent_id=request.agent or None,
        number=index - copied + 1,
        requests=len(history.turns) - copied,
        model=request.model,
        context_tokens=request.usage.context,
        input_usd=round(whole / PICO, 9) if request.rates else None,
        cache_break=broke.cause if broke else None,
        cache_break_usd=broke.cost_usd if broke else None,
        items=items,
    )


def held_items(analysis: Analysis, which: str) -> list[Item]:
    """Return the items behind those of a `snapshot`, in the same order."""
    return [stay.item for stay in _held(*_find(analysis.get(histories), which))[0]]


def _held(history: History, index: int) -> tuple[list[Stay], dict[Item, int]]:
    """Return what a turn held, oldest first, and the turn that first sent each item."""
    first_sent = {stay.item: stay.first for stay in reversed(history.stays) if stay.is_new}
    return sorted(history.at(index), key=lambda stay: first_sent.get(stay.item, -1)), first_sent


def _find(by_agent: dict[str, History], which: str) -> tuple[History, int]:
    main = by_agent[MAIN]
    own = [index for index, turn in enumerate(main.turns) if turn.is_own]
    numbered = {str(number): index for number, index in enumerate(own, start=1)}
    if own:
        peak = max(own, key=lambda index: main.turns[index].request.usage.context)
        numbered |= {"first": own[0], "last": own[-1], "peak": peak}
    if (word := which.strip().lower().removeprefix("#").replace(",", "")) in numbered:
        return main, numbered[word]
    matches = [
        (history, index)
        for history in by_agent.values()
        for index, turn in enumerate(history.turns)
        if turn.is_own and turn.request.id.startswith(which)
        if not word.isdigit() or turn.request.id == which
    ]
    if len(matches) == 1:
        return matches[0]
    if not own:
        raise UserError("This session's log shows no request of the main thread with a size.")
    problem = "Several requests start with" if matches else "This session has no request"
    raise UserError(
        f"{problem} {shortened(which)!r}. Give a number from 1 to {len(own)}, first, last, peak, "
        "or a request's id."
    )


def item_words(analysis: Analysis, item: Item) -> str | None:
    source, text = item.source, None
    if isinstance(source, Call):
        return call_label(analysis, source)
    if isinstance(source, Prompt):
        text = analysis.text(text_key(TextKind.PROMPT, source.text))
    elif isinstance(source, Request) and item.kind == "replies":
        text = analysis.text(text_key(TextKind.REPLY, item.line))
    return shortened(text) if text else None
