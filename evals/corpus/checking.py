"""One case's result."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from ctxstats.core.errors import UserError
from ctxstats.core.sanitize import one_line
from ctxstats.evals.cases import MAX_CASES, label_text, read_strict_json
from ctxstats.evals.corpus.analyzer import Analyzer
from msgspec import Struct

_NOT_CASES = (".", "__pycache__", "__MACOSX")


class Layout(Struct, frozen=True):
    input: str
    expected: str
    label: str
    """A key of the analysis. Dots lead into objects."""


class Case(Struct, frozen=True):
    id: str
    input: Path
    expected: str | None
    problem: str | None = None
    """Why there is no expected label."""


def read_corpus(folder: Path, layout: Layout) -> list[Case]:
    """Every subfolder is a case, so that one with a misnamed file fails and is not overlooked."""
    folders = [
        each
        for each in sorted(folder.iterdir())
        if not each.name.startswith(_NOT_CASES) and (each.is_dir() or not each.exists())
    ]
    if len(folders) > MAX_CASES:
        raise UserError(f"{folder} has more than the limit of {MAX_CASES:,} cases. Split it.")
    if not folders:
        raise UserError(
            f"{folder} has no cases. Each is a folder in it, with {layout.input} and "
            f"{layout.expected}."
        )
    return [_read_case(each, layout) for each in folders]


def label_in(analysis: object, key: str) -> str | None:
    whole = isinstance(analysis, dict) and key in analysis
    for step in [key] if whole else key.split("."):
        analysis = analysis.get(step) if isinstance(analysis, dict) else None
    label = label_text(analysis)
    return label and encodable(label)


def encodable(text: str) -> str:
    """A file's name, or a JSON escape, can hold what UTF-8 can't."""
    return text.encode(errors="backslashreplace").decode()


def _read_case(folder: Path, layout: Layout) -> Case:
    id, given = encodable(folder.name), Path(os.path.abspath(folder / layout.input))
    file = folder / layout.expected
    try:
        label = label_in(read_strict_json(file), layout.label)
    except UserError as error:
        return Case(id, given, None, str(error))
    return Case(id, given, label, None if label else f"{file} has no `{layout.label}`.")


if TYPE_CHECKING:
    from ctxstats.evals.corpus.schema import Schema

_MAX_LABEL_LENGTH = 80


class CaseResult(Struct, kw_only=True):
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
) -> CaseResult:
    if problem := case.problem or _input_problem(case, schema):
        return CaseResult(id=case.id, expected=case.expected, error=encodable(problem))
    analysis = analyzer.analyze(case.input)
    result = CaseResult(id=case.id, expected=case.expected, seconds=round(analysis.seconds, 3))
    label = label_in(analysis.value, key)
    if analysis.problem or not label:
        result.error = analysis.problem or f"The analyzer's JSON has no `{key}`."
    elif label not in classes:
        result.error = (
            f"Expected {case.expected}, got {one_line(label, _MAX_LABEL_LENGTH)}, "
            "which is not a known class."
        )
    else:
        result.actual, result.passed = label, label == case.expected
    return result


def _input_problem(case: Case, schema: "Schema | None") -> str | None:
    if not schema and case.input.suffix.lower() != ".json":
        return None if case.input.exists() else f"{case.input} is missing."
    try:
        value = read_strict_json(case.input)
    except UserError as error:
        return str(error)
    fault = schema.fault_in(value) if schema else None
    return fault and f"{case.input.name} does not fit the schema: {fault}."
