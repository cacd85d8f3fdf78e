"""The screen of `compare`: the answer, the figures, how the cohorts differ, and who is left out."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from ctxstats.core.formatting import date_and_time, percent
from ctxstats.signals.gaps import added_reasons
from ctxstats.stats import cohort_figures as figures
from ctxstats.stats.cohort_sums import Cohort, Cohorts, LeftOut, Split
from ctxstats.stats.cohort_trial import TrialResult
from ctxstats.stats.cohorts import THIN_UNDER, Comparison, StrategyFit
from ctxstats.views.cohorts_document import NO_GATE, OBSERVATION
from ctxstats.views.cohorts_figures import between, show_leading, show_rest, sides, signed_percent
from ctxstats.views.cost_text import why_lower_bound
from ctxstats.views.labels import UNKNOWN, counted, model_name
from ctxstats.views.terminal import Column, Screen

_MOST_NAMED = 2
_WHY_LEFT_OUT = {
    LeftOut.HELPER: "run by a benchmark or a plugin",
    LeftOut.EMPTY: "with no request",
    LeftOut.NEITHER: "on neither side",
    LeftOut.UNMATCHED: "on a client or model that the other side lacks",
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


def show_choices(
    screen: Screen,
    sessions: int,
    fits: list[StrategyFit],
    command: str = "compare",
    only: tuple[str, ...] = ("--",),
) -> None:
    screen.line(f"Choose how to split {counted(sessions, 'session')}.")
    for label, flags in _CHOICES.items():
        if flags.startswith(only):
            screen.next_step(f"  {label}", f"ctx-stats {command} {flags}")
    _show_fits(screen, fits)


def show_comparison(
    screen: Screen,
    comparison: Comparison,
    fits: list[StrategyFit],
    labels: Mapping[str, str],
    *,
    everything: bool = False,
) -> None:
    cohorts = comparison.cohorts
    if comparison.trial:
        _show_verdict(screen, cohorts, comparison.trial)
    else:
        screen.line(_answer(comparison), "bold")
        screen.line(OBSERVATION)
    for warning in comparison.warnings:
        screen.block("!", [warning], 2, "yellow")
    if cohorts.arm.sessions or cohorts.baseline.sessions:
        screen.line()
        show_leading(screen, comparison)
        if everything:
            screen.line()
            show_rest(screen, comparison)
        screen.line()
        _show_differences(screen, comparison, labels)
    _show_fits(screen, fits)
    screen.line()
    for note in _notes(comparison):
        screen.note(note)
    if cohorts.split is Split.PLUGIN:
        screen.next_step("Make it an experiment", _trial_command(cohorts))
    elif comparison.trial and comparison.trial.more_tosses_needed:
        screen.next_step("Go on with", _trial_command(cohorts))


def _trial_command(cohorts: Cohorts) -> str:
    return f"ctx-stats bench trial {shlex.quote(cohorts.subject)}"


def _answer(comparison: Comparison) -> str:
    cohorts = comparison.cohorts
    arm, baseline = cohorts.arm, cohorts.baseline
    sizes = f"{arm.label}: {counted(arm.sessions, 'session')}; "
    sizes += f"{baseline.label}: {baseline.sessions:,}."
    if comparison.refusal:
        return f"{sizes} No delta is given. {comparison.refusal}"
    name, what = (figures.COST_PER_REQUEST, "Cost a request")
    if cohorts.split is Split.HANDOFF:
        name, what = (figures.HANDOFF, "Time to the first productive call")
    delta = comparison.deltas.get(name)
    if not delta or delta.change is None:
        return f"{sizes} {what} can't be compared."
    if not delta.change_ci95:
        return f"{sizes} {what} differs by {signed_percent(delta.change)}, with no interval."
    low, high = delta.change_ci95
    if low <= 0 <= high:
        return f"{sizes} {what} shows no clear difference ({between((low, high))})."
    way = "higher" if low > 0 else "lower"
    return f"{sizes} {what} is {percent(abs(delta.change))} {way} ({between((low, high))})."


def _show_verdict(screen: Screen, cohorts: Cohorts, trial: TrialResult) -> None:
    heading = f"Trial of {cohorts.subject}: {trial.verdict} ({trial.evidence})."
    screen.line(f"{heading} {trial.reason}", "bold")
    effect, on, off = trial.effect, cohorts.arm.units, cohorts.baseline.units
    screen.line(
        f"This is an experiment: a coin turned it on {counted(on, 'time')} and off {off:,}."
    )
    if effect.change is not None and effect.interval:
        screen.line(
            f"Cost a session: {signed_percent(effect.change)} ({between(effect.interval)}, "
            "an interval that holds however often you look)."
        )
    if more := trial.more_tosses_needed:
        tosses = counted(more, "more toss", "more tosses")
        if effect.interval:
            screen.line(f"If the difference stays as it is, about {tosses} would settle it.")
        else:
            screen.line(f"It needs at least {tosses}.")


def _show_differences(screen: Screen, comparison: Comparison, labels: Mapping[str, str]) -> None:
    both = comparison.cohorts.arm, comparison.cohorts.baseline
    describers: dict[str, Callable[[Cohort], str]] = {
        "sessions": lambda cohort: f"{cohort.sessions:,}",
        "projects": lambda cohort: _mix(cohort.projects, lambda key: labels.get(key, key)),
        "models": lambda cohort: _mix(cohort.models, model_name),
        "clients": lambda cohort: _mix(cohort.clients, str),
        "dates": lambda c: (
            f"{date_and_time(c.first_at)} to {date_and_time(c.last_at)}" if c.first_at else UNKNOWN
        ),
        "length": _length,
    }
    columns = [Column("", style="dim"), *(Column(side, least=16) for side in sides(comparison))]
    screen.table(columns, [[name, *map(describe, both)] for name, describe in describers.items()])


def _mix(counts: dict[str, int], short: Callable[[str], str]) -> str:
    total, largest = sum(counts.values()), Counter(counts).most_common(_MOST_NAMED)
    if len(counts) <= 1:
        return short(largest[0][0]) if largest else UNKNOWN
    more = f", +{len(counts) - _MOST_NAMED}" if len(counts) > _MOST_NAMED else ""
    return ", ".join(f"{percent(count / total)} {short(name)}" for name, count in largest) + more


def _length(cohort: Cohort) -> str:
    requests = cohort.figures.get(figures.REQUESTS)
    return f"{requests.value:,.1f} requests on average" if requests else UNKNOWN


def _show_fits(screen: Screen, fits: list[StrategyFit]) -> None:
    if not fits:
        return
    screen.line()
    titles = ("precision", "recall", "n")
    columns = [Column("pack strategy"), *(Column(t, right=True) for t in titles), Column("")]
    rows = [
        [
            fit.strategy,
            *(
                UNKNOWN if share is None else percent(share)
                for share in (fit.precision, fit.recall)
            ),
            f"{fit.n:,}",
            f"thin: under {THIN_UNDER} sessions" if fit.thin else "",
        ]
        for fit in fits
    ]
    screen.table(columns, rows)


def who_is_left_out(left_out: Mapping[LeftOut, int], *cohorts: Cohort) -> Iterator[str]:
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


def _notes(comparison: Comparison) -> Iterator[str]:
    cohorts = comparison.cohorts
    yield from who_is_left_out(cohorts.left_out, cohorts.arm, cohorts.baseline)
    if comparison.trial:
        yield NO_GATE
        yield "The table counts tosses, and its intervals are for a single look."
    if any(delta.ci95 for delta in comparison.deltas.values()):
        yield "By chance alone, one interval in twenty leaves out zero."
