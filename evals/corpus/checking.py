"""Read a corpus, which has a folder for each case, and check the analyzer on each case."""

import os
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from ...core.errors import UserError
from ...core.sanitize import one_line
from ..cases import MAX_CASES, label_text, quoted_list, read_strict_json
from .analyzer import Analyzer
from .schema import Schema

_MAX_CLASSES = 500
_NOT_CASES = (".", "__pycache__", "__MACOSX")
_MAX_LABEL_LENGTH = 80


class Layout(Struct, frozen=True):
    """The names of a case's two files, and the key to compare."""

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


class CaseResult(Struct, kw_only=True):
    id: str
    expected: str | None
    actual: str | None = None
    """None unless the analyzer gave a valid class."""
    passed: bool = False
    error: str | None = None
    """Why there is no class."""
    seconds: float = 0.0


def read_corpus(folder: Path, layout: Layout) -> list[Case]:
    """Return a case for every subfolder, so that one with a misnamed file fails visibly."""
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


def valid_classes(cases: list[Case], given: list[str] | None, key: str) -> list[str]:
    classes = given or sorted({case.expected for case in cases if case.expected})
    if len(classes) > _MAX_CLASSES:
        raise UserError(
            f"There are {len(classes):,} classes, over the limit of {_MAX_CLASSES}. "
            f"Check that `{key}` is the key to compare (--label)."
        )
    if strays := [case.id for case in cases if case.expected and case.expected not in classes]:
        raise UserError(f"--classes lacks the label that is expected by {quoted_list(strays)}.")
    return classes


def check_case(
    case: Case, analyzer: Analyzer, schema: Schema | None, key: str, classes: Collection[str]
) -> CaseResult:
    if problem := case.problem or _input_problem(case, schema):
        return CaseResult(id=case.id, expected=case.expected, error=_encodable(problem))
    analysis = analyzer.analyze(case.input)
    result = CaseResult(id=case.id, expected=case.expected, seconds=round(analysis.seconds, 3))
    label = _label_in(analysis.value, key)
    if analysis.problem or not label:
        result.error = analysis.problem or f"The analyzer's JSON has no `{key}`."
    elif label not in classes:
        got = one_line(label, _MAX_LABEL_LENGTH)
        result.error = f"Expected {case.expected}, got {got}, which is not a known class."
    else:
        result.actual, result.passed = label, label == case.expected
    return result


def _label_in(analysis: object, key: str) -> str | None:
    """Return the label under `key`, which is a literal key or a dotted path."""
    is_literal = isinstance(analysis, dict) and key in analysis
    for step in [key] if is_literal else key.split("."):
        analysis = analysis.get(step) if isinstance(analysis, dict) else None
    label = label_text(analysis)
    return label and _encodable(label)


def _encodable(text: str) -> str:
    """Escape what UTF-8 can't encode, which a file's name or a JSON escape may hold."""
    return text.encode(errors="backslashreplace").decode()


def _read_case(folder: Path, layout: Layout) -> Case:
    id, given = _encodable(folder.name), Path(os.path.abspath(folder / layout.input))
    file = folder / layout.expected
    try:
        label = _label_in(read_strict_json(file), layout.label)
    except UserError as error:
        return Case(id, given, None, str(error))
    return Case(id, given, label, None if label else f"{file} has no `{layout.label}`.")


def _input_problem(case: Case, schema: Schema | None) -> str | None:
    if not schema and case.input.suffix.lower() != ".json":
        return None if case.input.exists() else f"{case.input} is missing."
    try:
        value = read_strict_json(case.input)
    except UserError as error:
        return str(error)
    problem = schema.problem_in(value) if schema else None
    return problem and f"{case.input.name} does not fit the schema: {problem}."
