"""One case's result."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from ctxstats.core.errors import UserError
from ctxstats.core.sanitize import one_line
from ctxstats.evals.corpus.analyzer import Analyzer
from ctxstats.evals.corpus.folder import Case, encodable, label_in, read_json
from msgspec import Struct

if TYPE_CHECKING:
    from ctxstats.evals.corpus.schema import Schema

_LONGEST_LABEL = 80


class Result(Struct, kw_only=True):
    id: str
    expected: str | None
    actual: str | None = None
    """None unless the analyzer gave a valid class."""
    passed: bool = False
    error: str | None = None
    """Why there is no class."""
    seconds: float = 0.0


def check_case(
    case: Case, analyzer: Analyzer, schema: "Schema | None", key: str, classes: Collection[str]
) -> Result:
    if problem := case.problem or _fault_of_input(case, schema):
        return Result(id=case.id, expected=case.expected, error=encodable(problem))
    analysis = analyzer.analyze(case.input)
    result = Result(id=case.id, expected=case.expected, seconds=round(analysis.seconds, 3))
    label = label_in(analysis.value, key)
    if analysis.problem or not label:
        result.error = analysis.problem or f"The analyzer's JSON has no `{key}`."
    elif label not in classes:
        result.error = (
            f"Expected {case.expected}, got {one_line(label, _LONGEST_LABEL)}, "
            "which is not a known class."
        )
    else:
        result.actual, result.passed = label, label == case.expected
    return result


def _fault_of_input(case: Case, schema: "Schema | None") -> str | None:
    if not schema and case.input.suffix.lower() != ".json":
        return None if case.input.exists() else f"{case.input} is missing."
    try:
        value = read_json(case.input)
    except UserError as error:
        return str(error)
    fault = schema.fault_in(value) if schema else None
    return fault and f"{case.input.name} does not fit the schema: {fault}."
