"""Count the results of a corpus, and turn them into a report."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from ...core.formatting import counted
from ..formats import CaseSummary, EvalReport, Table, format_metric
from .checking import CaseResult

SHARES = ("accuracy", "coverage")
_NO_CLASS = "(no class)"


class LabelCounts(Struct):
    """The counts of one label against the rest. A case that got no class is a false negative."""

    cases: int
    true_positives: int
    false_positives: int
    false_negatives: int


def count_metrics(classes: Sequence[str]) -> list[str]:
    """Return the names of the metrics that are counts and not shares."""
    by_label = (f"{count}.{label}" for count in LabelCounts.__struct_fields__ for label in classes)
    return ["total", "passed", "failed", *by_label]


def summarise_corpus(results: list[CaseResult], classes: Sequence[str]) -> EvalReport:
    total, passed = len(results), sum(result.passed for result in results)
    totals = {
        "total": total,
        "passed": passed,
        "failed": total - passed,
        "accuracy": passed / total,
        "coverage": sum(result.actual is not None for result in results) / total,
    }
    pairs = Counter((result.expected, result.actual) for result in results)
    confusion = {
        expected: {actual or _NO_CLASS: pairs[expected, actual] for actual in (*classes, None)}
        for expected in classes
    }
    label_counts = {label: _count_label(label, results) for label in classes}
    by_label = {
        f"{count}.{label}": getattr(counts, count)
        for label, counts in label_counts.items()
        for count in LabelCounts.__struct_fields__
    }
    # An analyzer that always crashes raises no false alarm, and must not pass for that.
    unknown = [] if totals["coverage"] else [f"false_positives.{label}" for label in classes]
    unlabelled = sum(result.expected is None for result in results)
    left_out = f"The tables leave out {counted(unlabelled, 'case')} with no expected label."
    accuracy, coverage = (format_metric(totals[share]) for share in SHARES)
    return EvalReport(
        title="Corpus",
        answer=f"{passed:,} of {counted(total, 'case')} passed and {total - passed:,} failed: "
        f"accuracy {accuracy}, coverage {coverage}.",
        metrics={**totals, **by_label, **dict.fromkeys(unknown)},
        reasons=dict.fromkeys(unknown, "No case got a class."),
        tables=[_labels_table(label_counts), _confusion_table(confusion)] if classes else [],
        notes=[left_out] if unlabelled else [],
        cases=[_case_summary(result) for result in results],
        content={**totals, "labels": label_counts, "confusion": confusion, "cases": results},
    )


def _count_label(label: str, results: list[CaseResult]) -> LabelCounts:
    cases = sum(result.expected == label for result in results)
    given = sum(result.actual == label for result in results)
    right = sum(result.passed and result.actual == label for result in results)
    return LabelCounts(cases, right, given - right, cases - right)


def _labels_table(label_counts: dict[str, LabelCounts]) -> Table:
    rows = [
        [label, *map(str, (each.cases, each.false_positives, each.false_negatives))]
        for label, each in label_counts.items()
    ]
    return Table(["label", "cases", "false positives", "false negatives"], rows)


def _confusion_table(confusion: dict[str, dict[str, int]]) -> Table:
    """Return the confusion matrix. Its columns are numbered, since names would not fit a screen."""
    rows = [
        [f"{number} {label}", *map(str, got.values())]
        for number, (label, got) in enumerate(confusion.items(), 1)
    ]
    columns = (f"got {number}" for number in range(1, len(rows) + 1))
    return Table(["expected", *columns, "no class"], rows)


def _case_summary(result: CaseResult) -> CaseSummary:
    wrong = result.error or f"Expected {result.expected}, got {result.actual}."
    failure, broken = None if result.passed else wrong, bool(result.error)
    return CaseSummary(id=result.id, failure=failure, broken=broken, seconds=result.seconds)
