"""Gathering the team's sessions into cohorts: ClickHouse gives the sums that `compare` needs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from ctxstats.signals.gaps import Gap, counted_reasons
from ctxstats.stats.cohort_sums import Cohort, Cohorts, Fit, LeftOut, Moments, Split
from ctxstats.team.clickhouse.positions import BITS, LEADING_MEANS, MEANS, QUOTIENTS, WORDS
from ctxstats.team.clickhouse.scanner import Scanner

ARM, BASELINE = "arm", "baseline"
OWN = "helper_of = '' AND requests > 0"
"""SQL for the sessions that can be in a cohort."""

_NEVER = 1e18
_COUNTS = ("sessions", "degraded", "erring", "unpriced")
_ABOUT = {
    "sessions": "count()",
    **{name: f"sum({name})" for name in _COUNTS[1:]},
    "first_at": f"min(if(started_at > 0 AND last_at > 0, started_at, {_NEVER}))",
    "last_at": "max(if(started_at > 0, last_at, 0))",
    "cost_usd": "sum(cost_usd)",
    "unpriced_usd": "sumIf(cost_usd, unpriced)",
    **{f"estimated {word}": f"groupBitOr(estimated[{word + 1}])" for word in range(WORDS)},
}


class Depth(Enum):
    """How much to add up. It is most of a question's time."""

    LEADING = auto()
    """What the screen of `compare` shows without `--all`."""
    VALUES = auto()
    """Every figure, but not the squares that intervals take."""
    ALL = auto()


class Division(NamedTuple):
    split: Split
    subject: str
    labels: tuple[str, str]
    side: str
    """SQL that gives ARM, BASELINE or `LeftOut.NEITHER`."""
    values: Mapping[str, object]


class Group(NamedTuple):
    """Sessions that are alike in all that decides their cohort."""

    place: str
    """A side, or why they are left out."""
    client: str
    model: str
    strategy: str
    about: dict[str, Any]
    figures: dict[str, Moments]


def gather(scanner: Scanner, division: Division | None, depth: Depth) -> list[Group]:
    """With no division, everyone is in the arm."""
    keys = [_place(division), "client", "model", "pack_strategy"]
    arrays = _arrays(depth)
    with_gap = "sum(has(gaps.reason, '{}'))" if scanner.has_marks else "0"
    facts = _ABOUT | {f"gap {gap}": with_gap.format(gap) for gap in Gap}
    facts["unmarked"] = f"sum({scanner.unmarked})"
    sums = [*facts.values(), *(f"sumForEach({array})" for array in arrays.values())]
    values = division.values if division else None
    groups = []
    for row in sorted(scanner.grouped(keys, sums, scanner.whole_sessions, values=values)):
        (place, client, model, strategy), found = row[: len(keys)], row[len(keys) :]
        about = dict(zip(facts, found, strict=False))
        figures = _figures(dict(zip(arrays, found[len(facts) :], strict=True)), about)
        groups.append(Group(place, client, model, strategy, about, figures))
    return groups


def divide(scanner: Scanner, groups: Sequence[Group], division: Division) -> Cohorts:
    def kind(client: str, model: str) -> tuple[str, str]:
        return client, "" if division.split is Split.MODEL else model

    sides = [[group for group in groups if group.place == side] for side in (ARM, BASELINE)]
    ours, theirs = ({kind(group.client, group.model) for group in side} for side in sides)
    # With no kind in common all stay, and the comparison refuses.
    kept = ours & theirs or ours | theirs
    arm, baseline = (
        cohort_of(label, (group for group in side if kind(group.client, group.model) in kept))
        for label, side in zip(division.labels, sides, strict=True)
    )
    keys = [_place(division), "client", "model", "project"]
    for place, client, model, project, count in scanner.grouped(
        keys, [_ABOUT["sessions"]], scanner.whole_sessions, values=division.values
    ):
        if place in (ARM, BASELINE) and kind(client, model) in kept:
            _count((arm if place == ARM else baseline).projects, project, count)
    placed = sum(group.about["sessions"] for side in sides for group in side)
    unmatched = Counter({LeftOut.UNMATCHED: placed - arm.sessions - baseline.sessions})
    return Cohorts(
        split=division.split,
        subject=division.subject,
        arm=arm,
        baseline=baseline,
        left_out=dict(left_out(groups) + unmatched),
    )


def left_out(groups: Iterable[Group]) -> Counter[LeftOut]:
    counts: Counter[LeftOut] = Counter()
    for group in groups:
        if group.place not in (ARM, BASELINE):
            counts[LeftOut(group.place)] += group.about["sessions"]
    return Counter({why: counts[why] for why in LeftOut if counts[why]})


def own_groups(groups: Iterable[Group]) -> list[Group]:
    return [group for group in groups if group.place not in (LeftOut.HELPER, LeftOut.EMPTY)]


def cohort_of(label: str, groups: Iterable[Group]) -> Cohort:
    cohort, gaps = Cohort(label=label), list[tuple[str, int]]()
    for group in groups:
        about = group.about
        gaps += [(gap, about[f"gap {gap}"]) for gap in Gap]
        for name in (*_COUNTS, "unpriced_usd"):
            setattr(cohort, name, getattr(cohort, name) + about[name])
        _count(cohort.clients, group.client, about["sessions"])
        _count(cohort.models, group.model, about["sessions"])
        if about["last_at"]:
            cohort.first_at = min(cohort.first_at or _NEVER, about["first_at"])
            cohort.last_at = max(cohort.last_at or 0, about["last_at"])
        for name, sums in group.figures.items():
            _add(cohort.figures.setdefault(name, Moments()), sums)
    cohort.units, cohort.lower_bound_reasons = cohort.sessions, counted_reasons(gaps)
    return cohort


def fits_of(groups: Iterable[Group]) -> dict[str, Fit]:
    fits: dict[str, Fit] = {}
    for group in own_groups(groups):
        if group.strategy:
            fit = fits.setdefault(group.strategy, Fit(0, Moments(), Moments()))
            fit.sessions += group.about["sessions"]
            _add(fit.precision, group.figures.get("derived.context_precision", Moments()))
            _add(fit.recall, group.figures.get("derived.context_recall", Moments()))
    return fits


def _place(division: Division | None) -> str:
    side = division.side if division else f"'{ARM}'"
    return f"multiIf(helper_of != '', '{LeftOut.HELPER}', requests = 0, '{LeftOut.EMPTY}', {side})"


def _arrays(depth: Depth) -> dict[tuple[str, str], str]:
    """SQL for what each session adds, by nest and field of `Moments`."""
    cut = f"arraySlice({{}}, 1, {LEADING_MEANS})" if depth is Depth.LEADING else "{}"
    mean, above, below = cut.format("means.above"), "quotients.above", "quotients.below"
    arrays = {
        ("means", "n"): cut.format("means.known"),
        ("means", "above"): mean,
        ("quotients", "n"): "quotients.known",
        ("quotients", "above"): above,
        ("quotients", "below"): below,
    }
    if depth is Depth.VALUES:
        return arrays
    return arrays | {
        ("means", "above_squared"): f"arrayMap(x -> x * x, {mean})",
        ("quotients", "above_squared"): f"arrayMap(x -> x * x, {above})",
        ("quotients", "below_squared"): f"arrayMap(x -> x * x, {below})",
        ("quotients", "products"): f"arrayMap((x, y) -> x * y, {above}, {below})",
    }


def _figures(arrays: Mapping[tuple[str, str], Any], about: Mapping[str, Any]) -> dict[str, Moments]:
    """Places that a later version has added are passed over."""
    figures: dict[str, Moments] = defaultdict(Moments)
    for (nest, field), array in arrays.items():
        for name, value in zip(MEANS if nest == "means" else QUOTIENTS, array, strict=False):
            setattr(figures[name], field, value)
    for name, sums in figures.items():
        word, bit = BITS[name]
        # Not a count, as on one machine, but all that is ever asked is whether there is any.
        sums.estimated = about[f"estimated {word}"] >> bit & 1
        if name in MEANS:
            sums.below, sums.below_squared, sums.products = sums.n, sums.n, sums.above
    return {name: sums for name, sums in figures.items() if sums.n}


def _add(sums: Moments, more: Moments) -> None:
    for name in Moments.__struct_fields__:
        setattr(sums, name, getattr(sums, name) + getattr(more, name))


def _count(counts: dict[str, int], name: str, more: int) -> None:
    counts[name or "unknown"] = counts.get(name or "unknown", 0) + more
