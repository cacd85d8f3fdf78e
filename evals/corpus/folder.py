"""A corpus on disk: a folder for each case, with its input and the analysis expected of it."""

import json
import os
from pathlib import Path

from ctxstats.core.errors import UserError
from ctxstats.core.userfiles import check_json_size, check_nesting, read_user_text
from ctxstats.evals.cases import MOST_CASES
from ctxstats.evals.labels import label_text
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
    if len(folders) > MOST_CASES:
        raise UserError(f"{folder} has more than the limit of {MOST_CASES:,} cases. Split it.")
    if not folders:
        raise UserError(
            f"{folder} has no cases. Each is a folder in it, with {layout.input} and "
            f"{layout.expected}."
        )
    return [_case(each, layout) for each in folders]


def read_json(path: Path) -> object:
    text = read_user_text(path)
    check_json_size(text, str(path))
    try:
        return check_nesting(json.loads(text, parse_constant=_refuse_constant))
    except RecursionError as error:
        raise UserError(f"{path} is nested too deeply.") from error
    except ValueError as error:
        raise UserError(f"{path} is not JSON: {error}.") from error


def label_in(analysis: object, key: str) -> str | None:
    whole = isinstance(analysis, dict) and key in analysis
    for step in [key] if whole else key.split("."):
        analysis = analysis.get(step) if isinstance(analysis, dict) else None
    label = label_text(analysis)
    return label and encodable(label)


def encodable(text: str) -> str:
    """A file's name, or a JSON escape, can hold what UTF-8 can't."""
    return text.encode(errors="backslashreplace").decode()


def _case(folder: Path, layout: Layout) -> Case:
    id, given = encodable(folder.name), Path(os.path.abspath(folder / layout.input))
    file = folder / layout.expected
    try:
        label = label_in(read_json(file), layout.label)
    except UserError as error:
        return Case(id, given, None, str(error))
    return Case(id, given, label, None if label else f"{file} has no `{layout.label}`.")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"it has {name}")
