"""The screens that only a team has: every signal, pooled over its sessions."""

from collections.abc import Iterator, Mapping

from ..core.formatting import compact, counted, date_and_time
from ..signals.catalogue import SECTIONS
from ..signals.declare import Signal, Type
from ..stats.amounts import READING_IDS
from ..stats.cohort_sums import Cohort, LeftOut, Moments
from .compare_screen import figure_format, left_out_notes
from .json_output import Entry, signal_entry
from .terminal import Column, Screen, numeric


def show_pooled(screen: Screen, team: Cohort, left_out: Mapping[LeftOut, int]) -> None:
    dates = f", {date_and_time(team.first_at)} to {date_and_time(team.last_at)}"
    sessions = counted(team.sessions, "session")
    screen.line(f"Pooled over {sessions}{dates if team.first_at else ''}.", "bold")
    screen.line()
    rows, unknown = [], 0
    for section, signals in SECTIONS.items():
        known = []
        for signal in sorted(signals, key=lambda signal: not signal.primary):
            found = list(_rows(signal, team))
            unknown += not found
            known += found
        rows += [[section, "", "", ""], *known] if known else []
    screen.table([Column(""), *numeric("VALUE", "OUT OF", "SESSIONS")], rows)
    screen.line()
    screen.note("A ratio is pooled over all its counts. Any other value is a mean per session.")
    screen.note(f"{counted(unknown, 'other signal')} have no pooled value: --json says why.")
    screen.note(*left_out_notes(left_out, team))
    screen.next_step("★ is primary. For one signal's formula:", "ctx-stats explain SIGNAL")


def signals_entry(team: Cohort, left_out: Mapping[LeftOut, int]) -> Entry:
    """Return the entries of `signals --json`, each with its pooled reading."""
    return {
        "sessions": team.sessions,
        "left_out": dict(left_out),
        "degraded": team.degraded,
        "erring": team.erring,
        "unpriced": team.unpriced,
        "lower_bound_reasons": team.lower_bound_reasons,
        "signals": [
            signal_entry(signal) | {"section": section} | _reading(signal, team)
            for section, signals in SECTIONS.items()
            for signal in signals
        ],
    }


def _names(signal: Signal) -> list[str]:
    """Return the ids of the signal's figures: its own, or its parts', such as percentiles."""
    return [name for name in READING_IDS if signal.id in (name, name.rpartition(".")[0])]


def _rows(signal: Signal, team: Cohort) -> Iterator[list[str]]:
    for name in _names(signal):
        sums = team.figures.get(name)
        if sums and sums.value is not None:
            value = ("~" if sums.estimated else "") + figure_format(name)(sums.value)
            below = compact(sums.below) if signal.type in (Type.RATIO, Type.FACTOR) else ""
            yield [f"{'★' if signal.primary else '·'} {name}", value, below, f"{sums.n:,}"]


def _reading(signal: Signal, team: Cohort) -> Entry:
    known = {name: team.figures[name] for name in _names(signal) if name in team.figures}
    whole = known.get(signal.id, Moments())
    parts = {name.rpartition(".")[2]: sums.value for name, sums in known.items()}
    return {
        "value": whole.value if signal.id in known else parts or None,
        "numerator": whole.above if whole.n else None,
        "denominator": whole.below if whole.n else None,
        "n": max((sums.n for sums in known.values()), default=0),
        "estimated": any(sums.estimated for sums in known.values()),
        "reason": None if known else _why_unknown(signal),
    }


def _why_unknown(signal: Signal) -> str:
    if signal.compares:
        return "It compares two sides. See `ctx-stats team compare` or `ctx-stats bench run`."
    return "No session has a value for it." if _names(signal) else "Only numbers are pooled."
