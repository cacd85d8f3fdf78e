"""The ways to divide the team's sessions. Tags and trials are never sent, so they are not here."""

from collections.abc import Sequence

from ctxstats.core.errors import UserError
from ctxstats.queries import compare as local
from ctxstats.queries.compare import SplitRule as LocalDivision
from ctxstats.sharing import public_names as public
from ctxstats.stats.cohort_sums import LeftOut, Split
from ctxstats.team.clickhouse.compare_query import ARM, BASELINE, OWN, Division
from ctxstats.team.clickhouse.scanner import Scanner


def by_plugin(name: str) -> Division:
    known = {each.casefold(): each for each in public.plugins()}
    if not (plugin := known.get(name.partition("@")[0].casefold())):
        raise UserError(
            f"'{name}' is not sent by name. The plugins that are: {', '.join(known.values())}."
        )
    side = _side("has(plugins, %(plugin)s)")
    return Division(Split.PLUGIN, name, (f"with {name}", "without"), side, {"plugin": plugin})


def by_date(moment: float) -> Division:
    side = _side("started_at > 0 AND started_at >= %(at)s", "last_at > 0 AND last_at < %(at)s")
    return _worded_as(local.by_date(moment), side, at=moment)


def by_handoff() -> Division:
    return _worded_as(local.by_handoff(), _side("handoff = 1", "handoff = 0"))


def by_model(scanner: Scanner, names: Sequence[str]) -> Division:
    """With one name, against all the rest. A part of a model's name will do."""
    where = f"{scanner.whole_sessions} AND {OWN} AND model != ''"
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
    side = _side("has(%(first)s, model)", "has(%(second)s, model)" if others else None)
    labels = names[0], names[1] if others else "the rest"
    return Division(Split.MODEL, names[0], labels, side, values)


def _side(arm: str, baseline: str | None = None) -> str:
    rest = f"if({baseline}, '{BASELINE}', '{LeftOut.NEITHER}')" if baseline else f"'{BASELINE}'"
    return f"if({arm}, '{ARM}', {rest})"


def _worded_as(own: LocalDivision, side: str, **values: object) -> Division:
    return Division(own.split, own.subject, own.labels, side, values)
