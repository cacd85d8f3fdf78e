"""Answer `team compare` and `team signals`: ClickHouse adds up what the statistics need."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from ...core.errors import UserError
from ...core.formatting import counted
from ...queries import compare as local
from ...sharing import public_names as public
from ...signals.gaps import Gap, counted_reasons
from ...stats.cohort_comparison import Comparison, StrategyFit, compare, fit_by_strategy
from ...stats.cohort_sums import Cohort, Cohorts, Fit, LeftOut, Moments, Split
from ...views.cost_text import marked_money
from .positions import BITS, LEADING_MEANS, MEANS, QUOTIENTS, WORDS
from .scanner import Scanner

_ARM, _BASELINE = "arm", "baseline"
_NEVER = 1e18
_COUNTS = ("sessions", "degraded", "erring", "unpriced")
_FACTS = {
    "sessions": "count()",
    **{name: f"sum({name})" for name in _COUNTS[1:]},
    "first_at": f"min(if(started_at > 0 AND last_at > 0, started_at, {_NEVER}))",
    "last_at": "max(if(started_at > 0, last_at, 0))",
    "cost_usd": "sum(cost_usd)",
    "unpriced_usd": "sumIf(cost_usd, unpriced)",
    **{f"estimated {word}": f"groupBitOr(estimated[{word + 1}])" for word in range(WORDS)},
}


class Depth(Enum):
    """How many figures to add up. The adding takes most of a query's time."""

    LEADING = auto()  # What the screen of `compare` shows without `--all`.
    VALUES = auto()  # Every figure, but not the squares that intervals take.
    ALL = auto()


class SqlSplit(NamedTuple):
    """A rule that puts each session on one side. Tags and trials are never sent, so have none."""

    split: Split
    subject: str
    labels: tuple[str, str]
    side: str  # SQL that gives `_ARM`, `_BASELINE` or `LeftOut.NEITHER`.
    values: Mapping[str, object]


class _Group(NamedTuple):
    """Sessions that are alike in all that decides their cohort."""

    side: str  # Their side, or why they are left out.
    client: str
    model: str
    strategy: str
    facts: dict[str, Any]
    figures: dict[str, Moments]


def compare_team(
    scanner: Scanner, request: local.SplitRequest, depth: Depth
) -> tuple[int, Comparison | None, list[StrategyFit]]:
    """Return how many sessions could be in a cohort, the comparison, and each strategy's fit."""
    rule = _split_rule(scanner, request)
    groups = gather(scanner, rule, depth)
    sessions, fits = 0, dict[str, Fit]()
    for group in _cohort_groups(groups):
        sessions += group.facts["sessions"]
        if group.strategy:
            fit = fits.setdefault(group.strategy, Fit(0, Moments(), Moments()))
            fit.sessions += group.facts["sessions"]
            _add(fit.precision, group.figures.get("derived.context_precision", Moments()))
            _add(fit.recall, group.figures.get("derived.context_recall", Moments()))
    comparison = None
    if rule and sessions:
        comparison = compare(_make_cohorts(scanner, groups, rule))
        comparison.warnings += _warnings(groups)
    return sessions, comparison, fit_by_strategy(fits)


def pool_team(scanner: Scanner) -> tuple[Cohort, Counter[LeftOut]]:
    groups = gather(scanner, None, Depth.VALUES)
    return _merge_groups("team", _cohort_groups(groups)), _count_left_out(groups)


def _split_rule(scanner: Scanner, request: local.SplitRequest) -> SqlSplit | None:
    if request.plugin:
        return _by_plugin(request.plugin)
    if request.date is not None:
        after = "started_at > 0 AND started_at >= %(at)s"
        side = _sides_sql(after, "last_at > 0 AND last_at < %(at)s")
        return _named_like(local.by_date(request.date), side, at=request.date)
    if request.models:
        return _by_model(scanner, request.models)
    if request.handoff:
        return _named_like(local.by_handoff(), _sides_sql("handoff = 1", "handoff = 0"))
    return None


def _named_like(rule: local.SplitRule, side: str, **values: object) -> SqlSplit:
    return SqlSplit(rule.split, rule.subject, rule.labels, side, values)


def _by_plugin(name: str) -> SqlSplit:
    known = {each.casefold(): each for each in public.plugins()}
    if not (plugin := known.get(name.partition("@")[0].casefold())):
        raise UserError(
            f"'{name}' is not sent by name. The plugins that are: {', '.join(known.values())}."
        )
    side = _sides_sql("has(plugins, %(plugin)s)")
    return SqlSplit(Split.PLUGIN, name, (f"with {name}", "without"), side, {"plugin": plugin})


def _by_model(scanner: Scanner, names: Sequence[str]) -> SqlSplit:
    """Split by model: two names, or one against the rest. A part of a name will do."""
    where = f"{scanner.whole_sessions} AND helper_of = '' AND requests > 0 AND model != ''"
    seen = sorted(model for model, _ in scanner.grouped(["model"], ["count()"], where))

    def called(name: str) -> set[str]:
        found = {name} if name in seen else {m for m in seen if name.casefold() in m.casefold()}
        if not found:
            listed = "".join(f"\n  {model}" for model in seen)
            raise UserError(f"No session ran on '{name}'.{listed and ' Models in use:'}{listed}")
        return found

    first, *others = map(called, names)
    second = others[0] if others else set()
    # An empty list has no type, so each also holds a name that no model has.
    values = {"first": ["-", *sorted(first - second)], "second": ["-", *sorted(second - first)]}
    side = _sides_sql("has(%(first)s, model)", "has(%(second)s, model)" if others else None)
    labels = names[0], names[1] if others else "the rest"
    return SqlSplit(Split.MODEL, names[0], labels, side, values)


def _sides_sql(arm: str, baseline: str | None = None) -> str:
    rest = f"if({baseline}, '{_BASELINE}', '{LeftOut.NEITHER}')" if baseline else f"'{_BASELINE}'"
    return f"if({arm}, '{_ARM}', {rest})"


def gather(scanner: Scanner, rule: SqlSplit | None, depth: Depth) -> list[_Group]:
    """Add up the sessions in groups. With no rule, all are on the arm's side."""
    keys = [_group_sql(rule), "client", "model", "pack_strategy"]
    arrays = _array_sql(depth)
    with_gap = "sum(has(gaps.reason, '{}'))" if scanner.has_gap_columns else "0"
    fact_sql = _FACTS | {f"gap {gap}": with_gap.format(gap) for gap in Gap}
    fact_sql["unmarked"] = f"sum({scanner.unmarked})"
    sums = [*fact_sql.values(), *(f"sumForEach({array})" for array in arrays.values())]
    values = rule.values if rule else {}
    groups = []
    for row in sorted(scanner.grouped(keys, sums, scanner.whole_sessions, **values)):
        (side, client, model, strategy), found = row[: len(keys)], row[len(keys) :]
        facts = dict(zip(fact_sql, found, strict=False))
        figures = _figures(dict(zip(arrays, found[len(fact_sql) :], strict=True)), facts)
        groups.append(_Group(side, client, model, strategy, facts, figures))
    return groups


def _make_cohorts(scanner: Scanner, groups: Sequence[_Group], rule: SqlSplit) -> Cohorts:
    """Merge the groups into two cohorts, keeping only clients and models that both have."""

    def kind(client: str, model: str) -> tuple[str, str]:
        return client, "" if rule.split is Split.MODEL else model

    sides = [[group for group in groups if group.side == side] for side in (_ARM, _BASELINE)]
    ours, theirs = ({kind(group.client, group.model) for group in side} for side in sides)
    # With no client and model in common, all are kept, and `compare` refuses to give deltas.
    kept = ours & theirs or ours | theirs
    arm, baseline = (
        _merge_groups(label, (group for group in side if kind(group.client, group.model) in kept))
        for label, side in zip(rule.labels, sides, strict=True)
    )
    keys = [_group_sql(rule), "client", "model", "project"]
    by_project = scanner.grouped(keys, ["count()"], scanner.whole_sessions, **rule.values)
    for side, client, model, project, count in by_project:
        if side in (_ARM, _BASELINE) and kind(client, model) in kept:
            _count((arm if side == _ARM else baseline).projects, project, count)
    placed = sum(group.facts["sessions"] for own in sides for group in own)
    unmatched = Counter({LeftOut.UNMATCHED: placed - arm.sessions - baseline.sessions})
    left_out = dict(_count_left_out(groups) + unmatched)
    return Cohorts(
        split=rule.split, subject=rule.subject, arm=arm, baseline=baseline, left_out=left_out
    )


def _count_left_out(groups: Iterable[_Group]) -> Counter[LeftOut]:
    counts: Counter[LeftOut] = Counter()
    for group in groups:
        if group.side not in (_ARM, _BASELINE):
            counts[LeftOut(group.side)] += group.facts["sessions"]
    return Counter({why: counts[why] for why in LeftOut if counts[why]})


def _cohort_groups(groups: Iterable[_Group]) -> list[_Group]:
    return [group for group in groups if group.side not in (LeftOut.HELPER, LeftOut.EMPTY)]


def _merge_groups(label: str, groups: Iterable[_Group]) -> Cohort:
    cohort, gaps = Cohort(label=label), list[tuple[str, int]]()
    for group in groups:
        facts = group.facts
        gaps += [(gap, facts[f"gap {gap}"]) for gap in Gap]
        for name in (*_COUNTS, "unpriced_usd"):
            setattr(cohort, name, getattr(cohort, name) + facts[name])
        _count(cohort.clients, group.client, facts["sessions"])
        _count(cohort.models, group.model, facts["sessions"])
        if facts["last_at"]:
            cohort.first_at = min(cohort.first_at or _NEVER, facts["first_at"])
            cohort.last_at = max(cohort.last_at or 0, facts["last_at"])
        for name, sums in group.figures.items():
            _add(cohort.figures.setdefault(name, Moments()), sums)
    cohort.units, cohort.lower_bound_reasons = cohort.sessions, counted_reasons(gaps)
    return cohort


def _group_sql(rule: SqlSplit | None) -> str:
    side = rule.side if rule else f"'{_ARM}'"
    return f"multiIf(helper_of != '', '{LeftOut.HELPER}', requests = 0, '{LeftOut.EMPTY}', {side})"


def _array_sql(depth: Depth) -> dict[tuple[str, str], str]:
    """Return SQL for what each session adds, by nest and by field of `Moments`."""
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


def _figures(arrays: Mapping[tuple[str, str], Any], facts: Mapping[str, Any]) -> dict[str, Moments]:
    """Read the summed arrays. Positions that a later version has added are skipped."""
    figures: dict[str, Moments] = defaultdict(Moments)
    for (nest, field), array in arrays.items():
        for name, value in zip(MEANS if nest == "means" else QUOTIENTS, array, strict=False):
            setattr(figures[name], field, value)
    for name, sums in figures.items():
        word, bit = BITS[name]
        # On one machine this is a count, but it is only ever tested for zero.
        sums.estimated = facts[f"estimated {word}"] >> bit & 1
        if name in MEANS:
            sums.below, sums.below_squared, sums.products = sums.n, sums.n, sums.above
    return {name: sums for name, sums in figures.items() if sums.n}


def _add(sums: Moments, more: Moments) -> None:
    for name in Moments.__struct_fields__:
        setattr(sums, name, getattr(sums, name) + getattr(more, name))


def _count(counts: dict[str, int], name: str, more: int) -> None:
    counts[name or "unknown"] = counts.get(name or "unknown", 0) + more


def _warnings(groups: Sequence[_Group]) -> Iterator[str]:
    # A local `compare` charges a helper session to the one before it. No team row says which.
    helpers = [group.facts for group in groups if group.side == LeftOut.HELPER]
    if cost := sum(facts["cost_usd"] for facts in helpers):
        shown = marked_money(cost, any(facts["unpriced"] for facts in helpers))
        yield f"Sessions that plugins and benchmarks ran cost {shown}, on neither side here."
    if unmarked := sum(g.facts["unmarked"] for g in groups if g.side in (_ARM, _BASELINE)):
        sessions = counted(unmarked, "session")
        yield f"For {sessions}, the table does not say whether the cost is a lower bound."
