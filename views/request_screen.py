"""The screen of `show --at`: what one request sent."""

from collections import defaultdict

from ..core.formatting import (
    approx_money,
    compact,
    counted,
    date_and_time,
    dot_joined,
    money,
    percent,
)
from ..signals.analysis.context.snapshot import HeldItem, Snapshot
from ..signals.break_advice import BREAK_ADVICE
from .labels import bar, model_name
from .part_names import KIND_NAMES, ROUGH_SPLIT, item_name
from .terminal import BAR, Column, Screen, numeric

_BAR_WIDTH = 9
_MAX_ITEMS = 15


def show_snapshot(screen: Screen, sent: Snapshot, *, every_item: bool, is_rough: bool) -> None:
    whose = " of a subagent" if sent.agent_id else ""
    which = f"Request {sent.number:,} of {sent.requests:,}{whose}"
    cost = "" if sent.input_usd is None else f", which cost {money(sent.input_usd)}"
    screen.line(f"{which} sent {sent.context_tokens:,} tokens{cost}.", "bold")
    screen.note(dot_joined(date_and_time(sent.at), model_name(sent.model), sent.id))
    if sent.cache_break:
        extra = (
            f", which added {approx_money(sent.cache_break_usd)}" if sent.cache_break_usd else ""
        )
        screen.line(f"The cache broke {BREAK_ADVICE[sent.cache_break].when}{extra}.")
    screen.line()
    _show_kinds(screen, sent)
    largest = sorted(sent.items, key=lambda item: -item.tokens)[:_MAX_ITEMS]
    shown = sent.items if every_item else largest
    rows = [(_added(i), item_name(i.kind, i.name, i.text), compact(i.tokens)) for i in shown]
    title = "ITEM" if len(shown) == len(sent.items) else "LARGEST ITEMS"
    screen.table([*numeric("SINCE"), Column(title, min_width=30), *numeric("~TOKENS")], rows)
    screen.line()
    if hidden := len(sent.items) - len(shown):
        screen.note(f"{counted(hidden, 'smaller item')} left out: add --all.")
    screen.note("SINCE is the request that first sent it.")
    if is_rough:
        screen.note(f"This split is rough: {ROUGH_SPLIT}")


def _show_kinds(screen: Screen, sent: Snapshot) -> None:
    by_kind = defaultdict(list)
    for item in sent.items:
        by_kind[item.kind].append(item.tokens)
    top, rows = max(map(sum, by_kind.values())), []
    for kind, sizes in sorted(by_kind.items(), key=lambda each: -sum(each[1])):
        tokens = sum(sizes)
        share = percent(tokens / sent.context_tokens), bar(tokens, top, _BAR_WIDTH)
        rows.append((KIND_NAMES[kind], f"{len(sizes):,}", compact(tokens), *share))
    screen.table([Column("PART", min_width=30), *numeric("ITEMS", "~TOKENS", "SHARE"), BAR], rows)
    screen.line()


def _added(item: HeldItem) -> str:
    return "parent" if item.added_at_request is None else f"{item.added_at_request:,}"
