"""Adds up bills across sessions, and settles with measurements what recording could not tell."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict

from ..events.moments import Moment
from .bill import PLACES, Bill, DelayFigure, Party, Place, Told, WaitKind, Waits, is_clearly_longer
from .plugin_measurement import Delay, PluginMeasurement

Measurements = Mapping[tuple[str, str], PluginMeasurement]
Figures = dict[str, Any]
"""A session's bill as it is stored: JSON, without what is zero."""

_LATEST = ("version", "source", "problem", "revision", "moments", "untimed_events", "commands")
_LISTS = ("waits", "shared_text")
_MIN_UNSEEN_TOKENS = 50
_FRAME_TOKENS = 30  # The most that the client puts around an injection.
_ALIKE = 1.6  # A measurement explains what was recorded if they differ by less than this factor.


def figures_of(bill: Bill) -> Figures:
    figures = {k: v for k, v in asdict(bill).items() if v and k not in ("kind", "name")}
    return figures if bill.moments is None else figures | {"moments": bill.moments}


def sum_bills(rows: Iterable[tuple[str, str, Figures]], measured: Measurements) -> list[Bill]:
    """Return one bill for each kind and name, the costliest first. Give the oldest row first."""
    groups: dict[tuple[str, str], list[Figures]] = defaultdict(list)
    for kind, name, figures in rows:
        groups[kind, name].append(figures)
    bills = [sum_of_one(kind, name, each, measured) for (kind, name), each in groups.items()]
    return sorted(bills, key=lambda b: (-(b.cost_usd or 0), -b.time_in_hooks_ms, b.name))


def sum_of_one(kind: str, name: str, rows: Iterable[Figures], measured: Measurements) -> Bill:
    total: Figures = {"kind": kind, "name": name, "sessions": 0, **{key: [] for key in _LISTS}}
    for figures in (_with_measured_text(name, each, measured) for each in rows):
        if "moments" in figures:
            total = {key: value for key, value in total.items() if key not in _LATEST}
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


def _with_measured_text(name: str, figures: Figures, measured: Measurements) -> Figures:
    found = measured.get((name, figures.get("revision", ""))) if "standing_usd" in figures else None
    if not (found and found.tokens_per_request):
        return figures
    injected = sum(found.injected_tokens.get(each, 0) for each in (Moment.START, Moment.PROMPT))
    if (tokens := found.tokens_per_request - injected) < _MIN_UNSEEN_TOKENS + injected / 10:
        return figures
    carry = figures.get("carry_usd", 0) + tokens * figures["standing_usd"]
    return figures | {"measured_tokens": tokens, "carry_usd": carry}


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
        groups[each.kind.own.revision, each.kind.tool].append(each)
    cells = [_cell(group, measured) for group in groups.values()]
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
    elif own and moments and not waits and (delay := _usual_delay(own, moments[0])):
        figure.ms, figure.basis = delay.ms, "measured"
    else:
        _explain(figure, bill, waits)
    return figure


def _usual_delay(found: PluginMeasurement, moment: Moment) -> Delay | None:
    if PLACES[moment] != "call":
        return found.delays.get(moment)
    return found.delay_per_call if found.call_delays else None


def _cell(waits: list[Waits], measured: Measurements) -> _Cell:
    groups = _by_moment(waits)
    count = max(map(_count, groups))
    totals = list(map(_recorded_total, groups))
    if None not in totals:
        return _Cell(count, sum(filter(None, totals)), is_measured=False)
    untold = [
        w for group, total in zip(groups, totals, strict=True) if total is None for w in group
    ]
    ms = [_measured_ms(each.kind.own, measured) for each in untold]
    if ms[0] is None or None in ms or not _is_explained(untold, measured):
        return _Cell(count, None, is_measured=False)
    return _Cell(count, ms[0] * count, is_measured=True)


def _by_moment(waits: list[Waits]) -> list[list[Waits]]:
    groups: dict[Moment, list[Waits]] = defaultdict(list)
    for each in waits:
        groups[each.kind.moment].append(each)
    return list(groups.values())


def _count(waits: Iterable[Waits]) -> int:
    return sum(each.count for each in waits)


def _recorded_total(waits: list[Waits]) -> float | None:
    """Return its time in these waits. Those that don't tell are taken to be like those that do."""
    known = [each for each in waits if each.kind.told in (Told.TIMED, Told.ALONE)]
    # A hook that is mostly quicker than its neighbour is alone only when the machine stalls.
    if _count(each for each in waits if each.kind.told is Told.HIDDEN) > _count(known):
        known = [each for each in known if each.kind.told is Told.TIMED]
    if not known:
        return None
    mean = sum(each.ms for each in known) / _count(known)

    def total(each: Waits) -> float:
        if each.kind.told is Told.UNTIMED:
            return mean * each.count
        return each.ms if each in known else min(mean * each.count, each.ms)

    return sum(map(total, waits))


def _is_explained(waits: list[Waits], measured: Measurements) -> bool:
    """Return whether somebody can be as slow as the shared waits were.

    If not, a hook is slow only on real work, as a formatter is, and it could be any of them.
    """
    for each in (each for each in waits if each.kind.told is Told.SHARED):
        times = [_measured_ms(party, measured) for party in (each.kind.own, *each.kind.others)]
        slowest = max(filter(None, times), default=0)
        if None not in times and is_clearly_longer(each.ms / each.count, _ALIKE * slowest):
            return False
    return True


def _measured_ms(party: Party, measured: Measurements) -> float | None:
    found = measured.get((party.name, party.revision))
    delays = [*found.delays.items(), *found.call_delays.items()] if found else []
    return next((delay.ms for tried, delay in delays if tried == party.tried_as), None)


def _explain(figure: DelayFigure, bill: Bill, waits: list[Waits]) -> None:
    """Fill in why a delay is not known, and what is known instead."""
    groups = _by_moment(waits)
    if part := sum(filter(None, map(_recorded_total, groups))):
        figure.at_least_ms = round(part / figure.count, 1)
    if others := {other.name for each in waits for other in each.kind.others}:
        figure.shared_with = sorted(others)
        figure.reason = "Hooks run side by side, and another could be the cause."
        seen = [[w for w in group if w.kind.told is not Told.UNTIMED] for group in groups]
        if all(seen):
            figure.at_most_ms = round(sum(sum(w.ms for w in g) / _count(g) for g in seen), 1)
    elif waits:
        figure.reason = "Its hooks ran, but the client's log does not time them all."
    elif bill.moments is None:
        figure.reason = "No Claude Code session of it was recorded live from its start."
    else:
        figure.reason = "Its hooks have not run."


def _settle_text(bill: Bill, measured: Measurements) -> None:
    """Take its share of the text that several could have injected, where measurements give it."""
    texts, bill.shared_text = bill.shared_text, []
    for text in texts:
        sizes = [_injected(party, text.moment, measured) for party in (text.own, *text.others)]
        writers = sum(map(bool, sizes))
        # A hook may inject more in real work, where it has memories or the prompt suits it.
        expected = text.rounds * sum(sizes)
        is_explained = (
            expected / _ALIKE < text.tokens < _ALIKE * expected + _FRAME_TOKENS * text.count
        )
        if is_explained and text.count == text.rounds * writers:
            bill.injected_tokens += round(text.tokens * sizes[0] / sum(sizes))
            bill.add_carry(text.usd * sizes[0] / sum(sizes) or None)
        else:
            bill.shared_text.append(text)


def _injected(party: Party, moment: Moment | None, measured: Measurements) -> int:
    found = measured.get((party.name, party.revision))
    return found.injected_tokens.get(moment, 0) if found and moment else 0
