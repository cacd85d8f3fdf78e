"""Judges runs that were made elsewhere, from a table of them."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .. import __version__
from ..core.errors import UserError
from ..core.formatting import counted
from ..core.sanitize import one_line
from ..core.tables import Row, Table, column_name, read_table
from ..signals.totals import total_cost
from ..stats.arms import MEASURES, compare_arms
from ..stats.pairs import API_COST, OWN, cost
from ..stats.results import BASELINE, Aggregate, ArmResult, Run

TASK, ARM, REPEAT, PASSED, COST = "task", "arm", "repeat", "passed", "cost_usd"
COLUMNS = (TASK, ARM, REPEAT, PASSED, COST)
MAX_ARMS = 50

_BASELINES = (BASELINE, "control")
_TOTALS = ("total", "totals", "grand_total", "sum", "average", "mean")
# A spreadsheet writes true and false in its own language.
_YES = ("1", "true", "t", "yes", "y", "pass", "passed", "wahr", "vrai", "verdadero", "vero", "waar")
_NO = ("0", "false", "f", "no", "n", "fail", "failed", "falsch", "faux", "falso", "onwaar")
_OUTCOMES = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)


def judge(path: Path, baseline: str | None, measure: str | None) -> Aggregate:
    """Return the verdicts on a table's arms. Raises UserError if it can't be read as runs."""
    table = read_table(path, COLUMNS, numeric=COST)
    table = table._replace(rows=[row for row in table.rows if not _is_a_total(row)])
    for column in (TASK, ARM):
        _refuse_near_names(path, table, column)
    columns = list(_further_measures(table))
    runs = list(_runs(path, table, columns))
    baseline = _baseline(path, list(dict.fromkeys(run.arm for run in runs)), baseline)
    measure = column_name(measure or "")
    measure = "" if measure in ("cost", COST) else measure
    if measure and measure not in columns:
        raise UserError(
            f"{path} has no column {measure!r} of numbers that are not negative.",
            f"Name one of: {', '.join([COST, *columns])}.",
        )
    arms = compare_arms(runs, OWN + measure if measure else "cost", baseline=baseline)
    for name, result in arms.items():
        result.deltas = {key: spread for key, spread in result.deltas.items() if spread.n}
        result.warnings += _unpaired_warnings(runs, name, baseline, result)
    return Aggregate(
        versions={"ctx-stats": __version__},
        commit=None,
        agent=None,
        model=None,
        measure=OWN + measure if measure else MEASURES["cost"],
        repeats=max((t.pairs for arm in arms.values() for t in arm.tasks.values()), default=0),
        started_at=None,
        complete=True,
        spent_usd=total_cost(map(cost, runs)),
        arms=arms,
    )


def _unpaired_warnings(
    runs: list[Run], arm: str, baseline: str, result: ArmResult
) -> Iterator[str]:
    """Yield what either side ran alone. Like all warnings, these name no task or arm."""
    theirs = [run.task for run in runs if run.arm == baseline]
    if untried := len({*theirs} - {*result.tasks}):
        yield (
            f"It has no pair on {untried} of the baseline's {counted(len({*theirs}), 'task')}, "
            "and the verdict says nothing of those."
        )
    if alone := sum(task in result.tasks for task in theirs) - result.pairs:
        yield f"Left out {counted(alone, 'baseline run')} whose repeat this arm lacks."
    if alone := sum(run.arm == arm for run in runs) - result.pairs:
        yield f"Left out {counted(alone, 'run')} with no baseline run of that task and repeat."


def _is_a_total(row: Row) -> bool:
    names = sorted(column_name(row.cells[column]) for column in (TASK, ARM))
    return not names[0] and names[1] in _TOTALS


def _refuse_near_names(path: Path, table: Table, column: str) -> None:
    """Refuse two spellings of one name, which would split its runs unnoticed."""
    seen: dict[str, str] = {}
    for row in table.rows:
        name = row.cells[column]
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
        if (first := seen.setdefault(plain, name)) != name:
            raise UserError(
                f"{path}, line {row.line}: the {column} {name!r} is spelled {first!r} above.",
                "Spell it one way, or give the two clearly different names.",
            )


def _further_measures(table: Table) -> Iterator[str]:
    """Yield the other columns that hold amounts, and nothing else."""
    for name in (each for each in table.columns if each not in COLUMNS):
        with suppress(ValueError):
            values = [table.number(row.cells[name]) for row in table.rows]
            if any(values) and min(filter(None, values)) > 0:
                yield name


def _runs(path: Path, table: Table, columns: list[str]) -> Iterator[Run]:
    lines: dict[tuple[str, str, int], int] = {}
    for row in table.rows:
        try:
            run = _run(table, row, columns)
        except ValueError as error:
            raise UserError(f"{path}, line {row.line}: {one_line(str(error), 200)}.") from error
        if (first := lines.setdefault((run.task, run.arm, run.repeat), row.line)) != row.line:
            raise UserError(
                f"{path}, line {row.line}: repeat {run.repeat} of the task {run.task!r} and the "
                f"arm {run.arm!r} is on line {first} too.",
                "Remove one, or give it another repeat.",
            )
        yield run


def _run(table: Table, row: Row, columns: list[str]) -> Run:
    """Return a row's run. Raises ValueError, worded to follow the number of its line."""
    cells = row.cells
    if empty := next((name for name in (TASK, ARM, REPEAT, PASSED) if not cells[name]), None):
        raise ValueError(f"its {empty} is empty")
    repeat, usd = (_amount(table, name, cells[name]) for name in (REPEAT, COST))
    if repeat is None or not repeat.is_integer():
        raise ValueError(f"its repeat is {cells[REPEAT]!r}, and not a whole number")
    outcome = re.sub(r"[.,]0+$", "", cells[PASSED].lower())
    if outcome not in _OUTCOMES:
        raise ValueError(f"passed is {cells[PASSED]!r}, and not 1, 0, true or false")
    amounts = {OWN + name: table.number(cells[name]) for name in columns}
    return Run(
        task=cells[TASK],
        arm=cells[ARM],
        repeat=int(repeat),
        passed=_OUTCOMES[outcome],
        readings={} if usd is None else {API_COST: usd},
        measures={name: value for name, value in amounts.items() if value is not None},
    )


def _amount(table: Table, name: str, cell: str) -> float | None:
    with suppress(ValueError):
        if (value := table.number(cell)) is None or value >= 0:
            return value
    raise ValueError(f"its {name} is {cell!r}, and not a number of zero or more")


def _baseline(path: Path, arms: list[str], wanted: str | None) -> str:
    if not 1 < len(arms) <= MAX_ARMS + 1:
        found = counted(len(arms), "arm")
        raise UserError(
            f"{path} has runs of {found}. It needs a baseline and 1 to {MAX_ARMS} more."
        )
    for name in [wanted] if wanted else _BASELINES:
        if alike := [arm for arm in arms if arm.casefold() == name.casefold()]:
            return alike[0]
    raise UserError(
        f"{path} has no arm called {wanted or BASELINE!r}.",
        f"Give --baseline one of: {', '.join(arms)}.",
    )
