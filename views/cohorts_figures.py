"""The tables of deltas in `compare`."""

from collections.abc import Callable, Iterable

from ctxstats.core.formatting import compact
from ctxstats.signals.catalogue import SIGNALS
from ctxstats.signals.declare import Type
from ctxstats.stats import cohort_figures as figures
from ctxstats.stats.cohort_sums import Split
from ctxstats.stats.cohorts import Comparison, Delta
from ctxstats.views.labels import UNKNOWN, milliseconds
from ctxstats.views.terminal import Column, Screen

Format = Callable[[float], str]


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or not amount else f"${amount:.4f}"


def _number(amount: float) -> str:
    return compact(amount) if amount >= 100 else f"{amount:.3g}"


def _seconds(amount: float) -> str:
    return milliseconds(amount * 1000)


_share: Format = "{:.1%}".format

# What the size of a session sways least comes first.
_LEADING: dict[str, tuple[str, Format]] = {
    figures.RESULT_PER_CALL: ("result tokens a call", _number),
    "derived.tool_error_rate": ("failed calls", _share),
    "usage.prompt_cache_hit_rate": ("cache hits", _share),
    figures.TOKENS_PER_REQUEST: ("tokens a request", _number),
    figures.COST_PER_REQUEST: ("cost a request", _dollars),
    figures.CALLS_PER_PROMPT: ("calls a prompt", _number),
    figures.COST_PER_PROMPT: ("cost a prompt", _dollars),
    figures.FIRST_EDIT: ("to the first edit", _seconds),
    figures.PROMPTS: ("prompts a session", _number),
    figures.OUTPUT: ("output a session", _number),
    figures.COST: ("cost a session", _dollars),
}
_NAMED = {figures.HANDOFF: ("to productive work", _seconds)} | _LEADING
_BY_TYPE: dict[Type, Format] = {
    Type.RATIO: _share,
    Type.BOOL: _share,
    Type.DOLLARS: _dollars,
    Type.MS: milliseconds,
    Type.LATENCY: milliseconds,
}


def show_leading(screen: Screen, comparison: Comparison) -> None:
    columns = [Column(""), *(Column(side, right=True, least=8) for side in sides(comparison))]
    columns += [Column("change", right=True), Column("95% interval"), Column("n", right=True)]
    rows = [
        [label, *_cells(name, delta)]
        for name, (label, _) in _NAMED.items()
        if (delta := comparison.deltas.get(name)) and delta.n
    ]
    screen.table(columns, rows)


def show_rest(screen: Screen, comparison: Comparison) -> None:
    """An id must stay whole, so its figures go beside it only as words that can wrap."""
    rest = {name: d for name, d in comparison.deltas.items() if name not in _NAMED}
    width = max(map(len, rest)) + 2
    whole = comparison.cohorts.arm.units, comparison.cohorts.baseline.units
    screen.note(f"{' vs '.join(sides(comparison))}; n is {whole[0]:,}/{whole[1]:,} unless given.")
    for name, delta in rest.items():
        if delta.n:
            ours, theirs, change, interval, n = _cells(name, delta)
            shift = f"{change} ({interval})" if interval else change
            is_whole = (delta.arm_n, delta.baseline_n) == whole
            facts = (f"{ours} vs {theirs}", shift, "" if is_whole else f"n {n}")
            screen.block(name, [" · ".join(filter(None, facts))], width, "")
    if absent := sum(not delta.n for delta in comparison.deltas.values()):
        screen.note(f"{absent} more have no value here: --json gives each one's reason.")


def sides(comparison: Comparison) -> tuple[str, str]:
    """The cohorts' names, short enough to head a column."""
    cohorts = comparison.cohorts
    if cohorts.split in (Split.PLUGIN, Split.DATE, Split.HANDOFF):
        return cohorts.arm.label.split()[0], cohorts.baseline.label
    return cohorts.arm.label, cohorts.baseline.label


def signed_percent(share: float) -> str:
    return f"{share:+,.0%}" if share < 10 else ">+999%"


def between(interval: Iterable[float], form: Format = signed_percent) -> str:
    return " to ".join(map(form, interval))


def _cells(name: str, delta: Delta) -> list[str]:
    form, mark = format_of(name), "~" if delta.estimated else ""
    means = (delta.arm_mean, delta.baseline_mean)
    levels = [UNKNOWN if mean is None else mark + form(mean) for mean in means]
    return [*levels, *_shift(delta, form), f"{delta.arm_n:,}/{delta.baseline_n:,}"]


def _shift(delta: Delta, form: Format) -> tuple[str, str]:
    """A share moves by points, and anything else by a percentage where it has one."""
    if delta.mean is None:
        return "", ""
    if form is _share:
        points = between(delta.ci95 or (), lambda share: f"{100 * share:+.1f}")
        return f"{100 * delta.mean:+.1f} pt", points
    if not delta.mean and delta.ci95 in (None, (0, 0)):
        return "same", ""
    if delta.change is not None and (delta.change_ci95 or not delta.ci95):
        return signed_percent(delta.change), between(delta.change_ci95 or ())

    def signed(amount: float) -> str:
        return ("-" if amount < 0 else "+") + form(abs(amount))

    return signed(delta.mean), between(delta.ci95 or (), signed)


def format_of(name: str) -> Format:
    if name in _NAMED:
        return _NAMED[name][1]
    signal = SIGNALS.get(name) or SIGNALS.get(name.rpartition(".")[0])
    return _BY_TYPE.get(signal.type, _number) if signal else _number
