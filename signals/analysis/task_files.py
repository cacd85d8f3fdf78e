"""A task's files: those that are relevant, those that a pack chose, and those the agent used."""

from dataclasses import dataclass

from ctxstats.events.reports import Lines, PackReport, TaskReport
from ctxstats.signals.analysis.plugin_reports import latest, project_path, reports
from ctxstats.signals.declare import Analysis
from ctxstats.signals.records import Call

NO_GROUND_TRUTH = "The task's relevant files are unknown. Name them with `ctx-stats annotate`."
NO_PACK = "No plugin reported a context pack."


@dataclass(frozen=True)
class GroundTruth:
    """What `annotate` or a benchmark said of the task, and what is relevant to it."""

    name: str | None
    tags: dict[str, str]
    files: frozenset[str]
    lines: tuple[Lines, ...]
    memory: frozenset[str]


@dataclass(frozen=True)
class Pack:
    selected: frozenset[str]
    preloaded: frozenset[str]
    chunks: tuple[Lines, ...]


def ground_truth(analysis: Analysis) -> GroundTruth:
    lines = _in_project(analysis, latest(analysis, TaskReport, "relevant_lines") or ())
    files = latest(analysis, TaskReport, "relevant_files")
    tags = [received.report.tags or {} for received in reports(analysis, TaskReport)]
    return GroundTruth(
        name=latest(analysis, TaskReport, "name"),
        tags={key: value for given in tags for key, value in given.items()},
        files=frozenset(
            (each.path for each in lines)
            if files is None
            else (project_path(analysis, f) for f in files)
        ),
        lines=lines,
        memory=frozenset(latest(analysis, TaskReport, "relevant_memory") or ()),
    )


def pack(analysis: Analysis) -> Pack | None:
    """Return all of the session's packs as one, or None if it had none."""
    packs = [received.report for received in reports(analysis, PackReport)]
    if not packs:
        return None
    files = [file for each in packs for file in each.files]
    return Pack(
        selected=frozenset(project_path(analysis, file.path) for file in files),
        preloaded=frozenset(project_path(analysis, file.path) for file in files if file.preloaded),
        chunks=_in_project(analysis, tuple(chunk for each in packs for chunk in each.chunks)),
    )


def reads_of(analysis: Analysis, call: Call) -> list[str]:
    return [analysis.session.info.relative(read.path) for read in call.input.reads]


def edits_of(analysis: Analysis, call: Call) -> list[str]:
    return [analysis.session.info.relative(path) for path in call.input.edits]


def files_read(analysis: Analysis) -> frozenset[str]:
    calls = (call for call in analysis.session.all(Call) if call.input.reads and call.succeeded)
    return frozenset(path for call in calls for path in reads_of(analysis, call))


def files_used(analysis: Analysis) -> frozenset[str]:
    """Return the files that the agent read or edited."""
    calls = (call for call in analysis.session.all(Call) if call.edited)
    return analysis.get(files_read).union(
        path for call in calls for path in edits_of(analysis, call)
    )


def _in_project(analysis: Analysis, ranges: tuple[Lines, ...]) -> tuple[Lines, ...]:
    return tuple(
        Lines(path=project_path(analysis, r.path), start_line=r.start_line, end_line=r.end_line)
        for r in ranges
    )
