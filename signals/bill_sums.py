"""Adds up bills across sessions, and settles with measurements what recording could not tell."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from ..events.inventory import Moment
from .bill import PLACES, Bill, DelayFigure, Party, Place, Told, WaitKind, Waits, is_clearly_longer
from .plugin_measurement import PluginMeasurement

Measurements = Mapping[tuple[str, str], PluginMeasurement]
Figures = dict[str, Any]
"""A session's bill as it is stored: JSON, without what is zero."""

_LATEST = ("version", "source", "problem", "revision", "moments")
_LISTS = ("waits", "shared_text")


def sum_bills(rows: Iterable[tuple[str, str, Figures]], measured: Measurements) -> list[Bill]:
    """Return one bill for each kind and name, the costliest first. Give the oldest row first."""
    groups: dict[tuple[str, str], list[Figures]] = defaultdict(list)
    for kind, name, figures in rows:
        groups[kind, name].append(figures)
    # Without an inventory, a plugin that has only skills can't be told from a folder of commands.
    for kind, name in list(groups):
        if kind == "skills" and ("plugin", name) in groups:
            groups["plugin", name] += groups.pop((kind, name))
    bills = [sum_of_one(kind, name, each, measured) for (kind, name), each in groups.items()]
    return sorted(bills, key=lambda b: (-(b.cost_usd or 0), -b.time_in_hooks_ms, b.name))


def sum_of_one(kind: str, name: str, rows: Iterable[Figures], measured: Measurements) -> Bill:
    total: Figures = {"kind": kind, "name": name, "sessions": 0, **{key: [] for key in _LISTS}}
    for figures in rows:
        if "moments" in figures:
            total |= dict.fromkeys(_LATEST)
        for key, value in figures.items():
            if key in _LATEST:
                total[key] = value
            elif key in _LISTS:
                total[key] += value
            else:
                total[key] = total.get(key, 0) + value
    bill = msgspec.convert(total, Bill)
    bill.waits = merged(bill.waits)
    bill.delays = {
        place: delay_at(place, bill, measured) for place in dict.fromkeys(PLACES.values())
    }
    _settle_text(bill, measured)
    return bill.rounded()


def merged(waits: Iterable[Waits]) -> list[Waits]:
    counts: Counter[WaitKind] = Counter()
    sums: dict[WaitKind, float] = defaultdict(float)
    for each in waits:
        counts[each.kind] += each.count
        sums[each.kind] += each.ms
    return [Waits(kind, counts[kind], round(sums[kind], 1)) for kind in sorted(counts)]


class _Cell(NamedTuple):
    """The waits of one version at one place, and for calls, of one tool."""

    runs: int
    total_ms: float | None
    is_measured: bool


def delay_at(place: Place, bill: Bill, measured: Measurements, tool: str = "") -> DelayFigure:
    """Return what a bill's hooks add at a place, to calls of every tool or of one."""
    waits = [w for w in bill.waits if PLACES[w.kind.moment] == place and tool in ("", w.kind.tool)]
    groups: dict[tuple[str, str], list[Waits]] = defaultdict(list)
    for each in waits:
        groups[each.kind.revision, each.kind.tool].append(each)
    cells = [_cell(group, bill.name, measured) for group in groups.values()]
    figure = DelayFigure(count=sum(cell.runs for cell in cells))
    if known := [cell for cell in cells if cell.total_ms is not None]:
        figure.known = sum(cell.runs for cell in known)
        figure.ms = round(sum(cell.total_ms or 0 for cell in known) / figure.known, 1)
        figure.basis = "measured" if any(cell.is_measured for cell in known) else "recorded"
        return figure
    moments = [m for m in bill.moments or () if PLACES[m] == place]
    own = measured.get((bill.name, bill.revision or ""))
    if not (waits or moments) and (bill.moments is not None or bill.kind == "mcp_server"):
        figure.ms, figure.basis = 0.0, "no_hook"
    elif moments and (ms := _measured_ms(own, moments[0], tool)) is not None:
        figure.ms, figure.basis = ms, "measured"
    else:
        _explain(figure, bill, waits)
    return figure


def _cell(waits: list[Waits], name: str, measured: Measurements) -> _Cell:
    by_moment: dict[Moment, list[Waits]] = defaultdict(list)
    for each in waits:
        by_moment[each.kind.moment].append(each)
    count = max(sum(each.count for each in group) for group in by_moment.values())
    totals = [_recorded_total(group, measured) for group in by_moment.values()]
    if None not in totals:
        return _Cell(count, sum(total or 0 for total in totals), is_measured=False)
    kind = waits[0].kind
    ms = _measured_ms(measured.get((name, kind.revision)), kind.moment, kind.tool)
    return _Cell(count, None if ms is None else ms * count, is_measured=True)


def _recorded_total(waits: list[Waits], measured: Measurements) -> float | None:
    """Return its time in these waits. Those that don't tell are taken to be like those that do."""
    known = [w for w in waits if w.kind.told in (Told.TIMED, Told.ALONE) or _is_left(w, measured)]
    hidden = sum(each.count for each in waits if each.kind.told is Told.HIDDEN)
    # A hook that is mostly quicker than its neighbour is alone only when the machine stalls.
    if hidden > sum(each.count for each in known):
        known = [each for each in known if each.kind.told is Told.TIMED]
    if not known:
        return None
    mean = sum(each.ms for each in known) / sum(each.count for each in known)

    def total(each: Waits) -> float:
        if each.kind.told is Told.UNTIMED:
            return mean * each.count
        return each.ms if each in known else min(mean * each.count, each.ms)

    return sum(map(total, waits))


def _is_left(waits: Waits, measured: Measurements) -> bool:
    """Return whether every other possible cause of a shared wait was measured to be quicker."""
    kind, mean = waits.kind, waits.ms / waits.count
    theirs = (_measured_ms(_of(other, measured), kind.moment, kind.tool) for other in kind.others)
    return kind.told is Told.SHARED and all(
        ms is not None and is_clearly_longer(mean, ms) for ms in theirs
    )


def _of(party: Party, measured: Measurements) -> PluginMeasurement | None:
    return measured.get((party.name, party.revision))


def _measured_ms(found: PluginMeasurement | None, moment: Moment, tool: str) -> float | None:
    if not found:
        return None
    of_call = found.call_delays.get(tool, found.delay_per_call)
    delay = of_call if PLACES[moment] == "call" else found.delays.get(moment)
    return delay.ms if delay else None


def _explain(figure: DelayFigure, bill: Bill, waits: list[Waits]) -> None:
    """Fill in why a delay is not known, and what is known instead."""
    shared = [each for each in waits if each.kind.others]
    if shared:
        figure.shared_with = sorted({other.name for w in shared for other in w.kind.others})
        figure.reason = "Hooks run side by side, and another could be the cause."
        means = []
        for moment in {each.kind.moment for each in waits}:
            seen = [w for w in waits if w.kind.moment is moment and w.kind.told is not Told.UNTIMED]
            means.append(sum(w.ms for w in seen) / sum(w.count for w in seen) if seen else None)
        figure.at_most_ms = None if None in means else round(sum(filter(None, means)), 1)
    elif waits:
        figure.reason = "Its hooks ran, but the client's log does not time them."
    elif bill.moments is None:
        figure.reason = "No session of it was recorded live from its start."
    else:
        figure.reason = "Its hooks have not run."


def _settle_text(bill: Bill, measured: Measurements) -> None:
    """Take its share of the text that several could have injected, where measurements give it."""
    unsettled = []
    for text in bill.shared_text:
        parties = (Party(bill.name, text.revision), *text.others)
        own, *others = (_injected(_of(party, measured), text.moment) for party in parties)
        if own == 0 or not any(size is None or size for size in others):
            share = float(own != 0)
        elif own is not None and None not in others:
            share = own / (own + sum(filter(None, others)))
        else:
            unsettled.append(text)
            continue
        bill.injected_tokens += round(text.tokens * share)
        bill.add_carry(text.usd * share or None)
    bill.shared_text = unsettled


def _injected(found: PluginMeasurement | None, moment: Moment | None) -> int | None:
    if not (found and moment) or found.tokens_per_request is None:
        return None
    return found.injected_tokens.get(moment, 0)
