"""The screen and the JSON of `compare`: the answer, the figures, and who was left out."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

from ..core.formatting import (
    UNKNOWN,
    approx_money,
    compact,
    counted,
    date_and_time,
    milliseconds,
    percent,
)
from ..signals.catalogue import SIGNALS
from ..signals.declare import Type
from ..signals.gaps import added_reasons, why_lower_bound
from ..stats import cohort_figures as figures
from ..stats.cohort_comparison import SMALL_COHORT, Comparison, Delta, StrategyFit
from ..stats.cohort_quality import SIGNS, QualitySign
from ..stats.cohort_sums import Cohort, Cohorts, LeftOut, Split
from ..stats.cohort_tosses import Adjustment
from ..stats.cohort_trial import TrialResult
from .json_output import Entry, timed_entry
from .labels import Format, model_name
from .terminal import Column, Screen, numeric

_OBSERVATION_CAVEAT = (
    "This is observation, not experiment: other things differ between these sessions too."
)
_TRIAL_CAVEAT = "No test checks everyday work, so this shows what it cost, not whether it was good."
_ADJUSTED = {
    Adjustment.PROJECT: "project",
    Adjustment.PROJECT_AND_MODEL: "project and starting model",
}


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or not amount else f"${amount:.4f}"


def _number(amount: float) -> str:
    return compact(amount) if amount >= 100 else f"{amount:.3g}"


def _seconds(amount: float) -> str:
    return milliseconds(amount * 1000)


_share: Format = "{:.1%}".format


# The figures that depend least on a session's length come first.
_MAIN_FIGURES: dict[str, tuple[str, Format]] = {
    figures.HANDOFF: ("time to useful call", _seconds),
    figures.RESULT_PER_CALL: ("tokens per result", _number),
    "derived.tool_error_rate": ("failed calls", _share),
    "usage.prompt_cache_hit_rate": ("cache hits", _share),
    figures.TOKENS_PER_REQUEST: ("tokens per request", _number),
    figures.COST_PER_REQUEST: ("cost per request", _dollars),
    figures.CALLS_PER_PROMPT: ("calls per prompt", _number),
    figures.COST_PER_PROMPT: ("cost per prompt", _dollars),
    figures.FIRST_EDIT: ("time to first edit", _seconds),
    figures.PROMPTS: ("prompts per session", _number),
    figures.OUTPUT: ("output per session", _number),
    figures.COST: ("cost per session", _dollars),
}
_BY_TYPE: dict[Type, Format] = {
    **dict.fromkeys((Type.RATIO, Type.BOOL), _share),
    **dict.fromkeys((Type.MS, Type.LATENCY), milliseconds),
    Type.DOLLARS: _dollars,
}

_MAX_NAMED = 2
_WHY_LEFT_OUT = {
    LeftOut.HELPER: "run by a benchmark or a plugin",
    LeftOut.EMPTY: "with no request",
    LeftOut.NEITHER: "on neither side",
    LeftOut.UNMATCHED: "on a client or model that the other side lacks",
    LeftOut.NO_INVENTORY: "with no list of its plugins, so the plugin may have been on",
    LeftOut.STRAYED: "resumed outside the trial or on its other side",
}
_CHOICES = {
    "With a plugin and without ": "--plugin NAME",
    "Since a date and before   ": "--date 2026-01-31",
    "By tag                    ": "--tag KEY=VALUE",
    "By model                  ": "--model opus sonnet",
    "With a handoff and without": "--handoff",
    "The sides of `bench trial`": "--trial PLUGIN",
}


def show_choices(screen: Screen, count: int, fits: list[StrategyFit], team: bool = False) -> None:
    """Print the ways to split the sessions. A team is sent no tags or trials."""
    screen.line(f"Choose how to split {counted(count, 'session')}.")
    for label, flags in _CHOICES.items():
        if not (team and flags.startswith(("--tag", "--trial"))):
            screen.next_step(f"  {label}", f"ctx-stats {'team ' if team else ''}compare {flags}")
    _show_fits(screen, fits)


def show_comparison(
    screen: Screen,
    comparison: Comparison,
    fits: list[StrategyFit],
    labels: Mapping[str, str],
    *,
    everything: bool = False,
) -> None:
    """Print the comparison. `labels` maps a project's key to its name."""
    cohorts = comparison.cohorts
    if comparison.trial:
        _show_verdict(screen, cohorts, comparison.trial)
    else:
        screen.line(_answer(comparison), "bold")
        screen.line(_OBSERVATION_CAVEAT)
    for warning in comparison.warnings:
        screen.block("!", [warning], 2, "yellow")
    if cohorts.arm.sessions or cohorts.baseline.sessions:
        screen.line()
        _show_main_figures(screen, comparison)
        if everything:
            screen.line()
            _show_other_figures(screen, comparison)
        screen.line()
        _show_differences(screen, comparison, labels)
    _show_fits(screen, fits)
    screen.line()
    screen.note(*left_out_notes(cohorts.left_out, cohorts.arm, cohorts.baseline))
    if comparison.trial:
        hint = "In the table, n counts coin tosses, and the intervals hold only if you look once."
        screen.note(_TRIAL_CAVEAT, hint)
        if comparison.trial.effect.interval and (by := _ADJUSTED.get(comparison.trial.adjustment)):
            screen.note(
                f"The verdict takes each cost relative to what is usual for its {by}. "
                "The table has plain means."
            )
    if any(delta.ci95 for delta in comparison.deltas.values()):
        screen.note("By chance alone, one 95% interval in twenty excludes zero.")
    trial_command = f"ctx-stats bench trial {shlex.quote(cohorts.subject)}"
    if cohorts.split is Split.PLUGIN:
        screen.next_step("Make it an experiment", trial_command)
    elif comparison.trial and comparison.trial.more_tosses_needed:
        screen.next_step("Go on with", trial_command)


def _answer(comparison: Comparison) -> str:
    cohorts = comparison.cohorts
    arm, baseline = cohorts.arm, cohorts.baseline
    sizes = f"{arm.label}: {counted(arm.sessions, 'session')}; "
    sizes += f"{baseline.label}: {baseline.sessions:,}."
    if comparison.refusal:
        return f"{sizes} No difference is given. {comparison.refusal}"
    name, what = (figures.COST_PER_REQUEST, "Cost per request")
    if cohorts.split is Split.HANDOFF:
        name, what = (figures.HANDOFF, "Time to the first productive call")
    delta = comparison.deltas.get(name)
    if not delta or delta.change is None:
        return f"{sizes} {what} can't be compared."
    if not delta.change_ci95:
        return f"{sizes} {what} differs by {_signed_percent(delta.change)}, with no interval."
    low, high = delta.change_ci95
    if low <= 0 <= high:
        return f"{sizes} {what} shows no clear difference ({_interval((low, high))})."
    way = "higher" if low > 0 else "lower"
    return f"{sizes} {what} is {percent(abs(delta.change))} {way} ({_interval((low, high))})."


def _show_verdict(screen: Screen, cohorts: Cohorts, trial: TrialResult) -> None:
    heading = f"Trial of {cohorts.subject}: {trial.verdict} ({trial.evidence})."
    screen.line(f"{heading} {trial.reason}", "bold")
    effect, on, off = trial.effect, counted(cohorts.arm.units, "time"), cohorts.baseline.units
    screen.line(f"This is an experiment: a coin toss turned it on {on} and off {off:,}.")
    if effect.change is not None and effect.interval:
        screen.line(
            f"Cost per session: {_signed_percent(effect.change)} ({_interval(effect.interval)}, "
            "an interval that holds however often you look)."
        )
    if more := trial.more_tosses_needed:
        tosses = counted(more, "more coin toss", "more coin tosses")
        if trial.more_usd_needed:
            tosses += f" ({approx_money(trial.more_usd_needed)} of your usual work)"
        if effect.interval:
            screen.line(f"If the difference stays as it is, about {tosses} would decide it.")
        else:
            screen.line(f"It needs at least {tosses}.")
    if effect.interval:
        screen.line(_possible_losses(trial.quality))


def _possible_losses(signs: list[QualitySign]) -> str:
    """Return a sentence on the largest losses of quality that the data can't rule out."""
    losses = []
    for sign in signs:
        label, more_is_better = SIGNS[sign.id]
        if sign.worst < 0 if more_is_better else sign.worst > 0:
            is_count = sign.id == figures.PROMPTS
            amount = f"{sign.worst:+,.1f}" if is_count else f"{100 * sign.worst:+.1f} pt"
            losses.append(f"{label} {amount}")
    if losses:
        return f"With it on, the data can't rule out: {'; '.join(losses)}."
    return "No sign of quality is worse with it on." if signs else "No sign of quality is known."


def _show_differences(screen: Screen, comparison: Comparison, labels: Mapping[str, str]) -> None:
    cohorts = comparison.cohorts
    arm, baseline = _makeup(cohorts.arm, labels), _makeup(cohorts.baseline, labels)
    sides = [Column(side, min_width=16) for side in _column_names(comparison)]
    screen.table([Column("", style="dim"), *sides], [(k, arm[k], baseline[k]) for k in arm])


def _makeup(cohort: Cohort, labels: Mapping[str, str]) -> dict[str, str]:
    dates = f"{date_and_time(cohort.first_at)} to {date_and_time(cohort.last_at)}"
    requests = cohort.figures.get(figures.REQUESTS)
    return {
        "sessions": f"{cohort.sessions:,}",
        "projects": _mix(cohort.projects, lambda key: labels.get(key, key)),
        "models": _mix(cohort.models, model_name),
        "clients": _mix(cohort.clients, str),
        "dates": dates if cohort.first_at else UNKNOWN,
        "length": f"{requests.value:,.1f} requests on average" if requests else UNKNOWN,
    }


def _show_fits(screen: Screen, fits: list[StrategyFit]) -> None:
    rows = []
    for fit in fits:
        shares = [UNKNOWN if s is None else percent(s) for s in (fit.precision, fit.recall)]
        remark = f"few sessions: under {SMALL_COHORT}" if fit.thin else ""
        rows.append([fit.strategy, *shares, f"{fit.n:,}", remark])
    if rows:
        screen.line()
        columns = [Column("pack strategy"), *numeric("precision", "recall", "n"), Column("")]
        screen.table(columns, rows)


def _mix(counts: dict[str, int], short: Callable[[str], str]) -> str:
    """Return the commonest names with their shares."""
    total, largest = sum(counts.values()), Counter(counts).most_common(_MAX_NAMED)
    if len(counts) <= 1:
        return short(largest[0][0]) if largest else UNKNOWN
    more = f", +{len(counts) - _MAX_NAMED}" if len(counts) > _MAX_NAMED else ""
    return ", ".join(f"{percent(count / total)} {short(name)}" for name, count in largest) + more


def left_out_notes(left_out: Mapping[LeftOut, int], *cohorts: Cohort) -> Iterator[str]:
    if reasons := [f"{count:,} {_WHY_LEFT_OUT[why]}" for why, count in left_out.items()]:
        yield f"Sessions left out: {'; '.join(reasons)}."
    for count, kind, why in (
        (sum(c.degraded for c in cohorts), "routing", "degraded"),
        (sum(c.erring for c in cohorts), "quality", "with a plugin error rate over 20%"),
        (sum(c.unpriced for c in cohorts), "dollar", "whose whole cost is unknown"),
    ):
        if count:
            yield f"Left out of the {kind} figures: {counted(count, 'session')} {why}."
    if gaps := added_reasons(each for c in cohorts for each in c.lower_bound_reasons):
        yield why_lower_bound(gaps)


def _show_main_figures(screen: Screen, comparison: Comparison) -> None:
    sides = [Column(side, right=True, min_width=8) for side in _column_names(comparison)]
    columns = [Column(""), *sides, *numeric("change"), Column("95% interval"), *numeric("n")]
    rows = [
        [label, *_cells(name, delta)]
        for name, (label, _) in _MAIN_FIGURES.items()
        if (delta := comparison.deltas.get(name)) and delta.n
    ]
    screen.table(columns, rows)


def _show_other_figures(screen: Screen, comparison: Comparison) -> None:
    """Print the figures of `--all` as lines that can wrap, since an id must stay whole."""
    rest = {name: d for name, d in comparison.deltas.items() if name not in _MAIN_FIGURES}
    width = max(map(len, rest)) + 2
    whole = comparison.cohorts.arm.units, comparison.cohorts.baseline.units
    sides = " vs ".join(_column_names(comparison))
    screen.note(f"{sides}; n is {whole[0]:,}/{whole[1]:,} unless given.")
    for name, delta in rest.items():
        if delta.n:
            ours, theirs, change, interval, n = _cells(name, delta)
            shift = f"{change} ({interval})" if interval else change
            is_whole = (delta.arm_n, delta.baseline_n) == whole
            facts = (f"{ours} vs {theirs}", shift, "" if is_whole else f"n {n}")
            screen.block(name, [" · ".join(filter(None, facts))], width, "")
    if absent := sum(not delta.n for delta in comparison.deltas.values()):
        screen.note(f"{absent} more have no value here: --json gives each one's reason.")


def _column_names(comparison: Comparison) -> tuple[str, str]:
    """Return the cohorts' names, short enough to head a column."""
    cohorts = comparison.cohorts
    if cohorts.split in (Split.PLUGIN, Split.DATE, Split.HANDOFF):
        return cohorts.arm.label.split()[0], cohorts.baseline.label
    return cohorts.arm.label, cohorts.baseline.label


def _signed_percent(share: float) -> str:
    return f"{share:+,.0%}" if share < 10 else ">+999%"


def _interval(interval: Iterable[float], form: Format = _signed_percent) -> str:
    return " to ".join(map(form, interval))


def _cells(name: str, delta: Delta) -> list[str]:
    form, mark = figure_format(name), "~" if delta.estimated else ""
    means = (delta.arm_mean, delta.baseline_mean)
    levels = [UNKNOWN if mean is None else mark + form(mean) for mean in means]
    return [*levels, *_change_cells(delta, form), f"{delta.arm_n:,}/{delta.baseline_n:,}"]


def _change_cells(delta: Delta, form: Format) -> tuple[str, str]:
    """Return the change and its interval: in points for a share, else in percent if possible."""
    if delta.mean is None:
        return "", ""
    if form is _share:
        points = _interval(delta.ci95 or (), lambda share: f"{100 * share:+.1f}")
        return f"{100 * delta.mean:+.1f} pt", points
    if not delta.mean and delta.ci95 in (None, (0, 0)):
        return "same", ""
    if delta.change is not None and (delta.change_ci95 or not delta.ci95):
        return _signed_percent(delta.change), _interval(delta.change_ci95 or ())

    def signed(amount: float) -> str:
        return ("-" if amount < 0 else "+") + form(abs(amount))

    return signed(delta.mean), _interval(delta.ci95 or (), signed)


def figure_format(name: str) -> Format:
    if name in _MAIN_FIGURES:
        return _MAIN_FIGURES[name][1]
    signal = SIGNALS.get(name) or SIGNALS.get(name.rpartition(".")[0])
    return _BY_TYPE.get(signal.type, _number) if signal else _number


def comparison_entry(comparison: Comparison | None, fits: list[StrategyFit]) -> Entry:
    reason = None if fits else "No plugin reported a context pack and its strategy."
    reading = {"value": fits or None, "reason": reason}
    fit = {"signals": {"derived.context_fit_by_strategy": reading}}
    if comparison is None:
        unknown = ("split", "subject", "design", "caveat", "cohorts", "refusal", "trial")
        return dict.fromkeys(unknown) | {"left_out": {}, "warnings": [], "deltas": {}} | fit
    cohorts = comparison.cohorts
    return {
        "split": cohorts.split,
        "subject": cohorts.subject,
        "design": "experiment" if comparison.trial else "observation",
        "caveat": _TRIAL_CAVEAT if comparison.trial else _OBSERVATION_CAVEAT,
        "cohorts": {"arm": _cohort(cohorts.arm), "baseline": _cohort(cohorts.baseline)},
        "left_out": cohorts.left_out,
        "refusal": comparison.refusal,
        "warnings": comparison.warnings,
        "trial": comparison.trial,
        "deltas": comparison.deltas,
    } | fit


def _cohort(cohort: Cohort) -> Entry:
    entry = timed_entry(cohort, "first_at", "last_at")
    del entry["figures"]
    return entry
