"""A task's files: those that are relevant, those that a pack chose, and those the agent used."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from ...events.reports import Lines, PackReport, TaskReport
from ..declare import Analysis
from ..reading import Basis
from ..records import Call
from .plugin_reports import basis_of, latest, project_path, reports

NO_GROUND_TRUTH = "The task's relevant files are unknown. Name them with `ctx-stats annotate`."
NO_PACK = "No plugin reported a context pack, and no profile found one."


class GroundTruth(NamedTuple):
    """What `annotate` or a benchmark said of the task, and what is relevant to it."""

    name: str | None
    tags: dict[str, str]
    files: frozenset[str]
    lines: tuple[Lines, ...]
    memory: frozenset[str]


class Pack(NamedTuple):
    selected: frozenset[str]
    preloaded: frozenset[str]
    chunks: tuple[Lines, ...]
    basis: Basis


def ground_truth(analysis: Analysis) -> GroundTruth:
    lines = _in_project(analysis, latest(analysis, TaskReport, "relevant_lines") or ())
    files = latest(analysis, TaskReport, "relevant_files")
    paths = [r.path for r in lines] if files is None else [project_path(analysis, f) for f in files]
    tags = [received.report.tags or {} for received in reports(analysis, TaskReport)]
    return GroundTruth(
        name=latest(analysis, TaskReport, "name"),
        tags={key: value for given in tags for key, value in given.items()},
        files=frozenset(paths),
        lines=lines,
        memory=frozenset(latest(analysis, TaskReport, "relevant_memory") or ()),
    )


def relevant_files_and_lines(
    named: list[str], patched: list[str], hunks: list[Lines]
) -> tuple[tuple[str, ...], tuple[Lines, ...]]:
    """Return a task's ground truth, from the files that the user named and a reference patch."""
    # Beside line ranges, a file that has none would count as noise.
    whole = [Lines(path=name) for name in dict.fromkeys(named) if hunks and name not in patched]
    return tuple(dict.fromkeys(named + patched)), (*hunks, *whole)


def pack(analysis: Analysis) -> Pack | None:
    packs = [received.report for received in reports(analysis, PackReport)]
    if not packs:
        return None
    files = [file for each in packs for file in each.files]
    return Pack(
        selected=frozenset(project_path(analysis, file.path) for file in files),
        preloaded=frozenset(project_path(analysis, file.path) for file in files if file.preloaded),
        chunks=_in_project(analysis, (chunk for each in packs for chunk in each.chunks)),
        basis=basis_of(analysis, PackReport),
    )


def reads_of(analysis: Analysis, call: Call) -> list[str]:
    return [analysis.session.info.relative(read.path) for read in call.input.reads]


def edits_of(analysis: Analysis, call: Call) -> list[str]:
    return [analysis.session.info.relative(path) for path in call.input.edits]


def files_of(analysis: Analysis, call: Call) -> list[str]:
    return reads_of(analysis, call) + edits_of(analysis, call)


def files_read(analysis: Analysis) -> frozenset[str]:
    calls = (call for call in analysis.calls if call.input.reads and call.succeeded)
    return frozenset(path for call in calls for path in reads_of(analysis, call))


def files_used(analysis: Analysis) -> frozenset[str]:
    edited = {path for call in analysis.calls if call.edited for path in edits_of(analysis, call)}
    return analysis.get(files_read) | edited


def _in_project(analysis: Analysis, ranges: Iterable[Lines]) -> tuple[Lines, ...]:
    return tuple(replace(each, path=project_path(analysis, each.path)) for each in ranges)
