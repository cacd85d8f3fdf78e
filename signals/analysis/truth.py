"""What is known of the task, and which files the plugin and the agent chose for it."""

from dataclasses import dataclass

from ctxstats.events.reports import Lines, PackReport, TaskReport
from ctxstats.signals.analysis.reported import latest, project_path, reports
from ctxstats.signals.declare import Sheet
from ctxstats.signals.records import Call

NO_TRUTH = "The task's relevant files are unknown. Name them with `ctx-stats annotate`."
NO_PACK = "No plugin reported a context pack."


@dataclass(frozen=True)
class Truth:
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


def truth(sheet: Sheet) -> Truth:
    lines = _in_project(sheet, latest(sheet, TaskReport, "relevant_lines") or ())
    files = latest(sheet, TaskReport, "relevant_files")
    tags = [told.report.tags or {} for told in reports(sheet, TaskReport)]
    return Truth(
        name=latest(sheet, TaskReport, "name"),
        tags={key: value for given in tags for key, value in given.items()},
        files=frozenset(
            (each.path for each in lines)
            if files is None
            else (project_path(sheet, f) for f in files)
        ),
        lines=lines,
        memory=frozenset(latest(sheet, TaskReport, "relevant_memory") or ()),
    )


def pack(sheet: Sheet) -> Pack | None:
    """All of the session's packs as one."""
    packs = [told.report for told in reports(sheet, PackReport)]
    if not packs:
        return None
    files = [file for each in packs for file in each.files]
    return Pack(
        selected=frozenset(project_path(sheet, file.path) for file in files),
        preloaded=frozenset(project_path(sheet, file.path) for file in files if file.preloaded),
        chunks=_in_project(sheet, tuple(chunk for each in packs for chunk in each.chunks)),
    )


def reads_of(sheet: Sheet, call: Call) -> list[str]:
    return [sheet.session.outline.relative(read.path) for read in call.input.reads]


def edits_of(sheet: Sheet, call: Call) -> list[str]:
    return [sheet.session.outline.relative(path) for path in call.input.edits]


def files_read(sheet: Sheet) -> frozenset[str]:
    calls = (call for call in sheet.session.all(Call) if call.input.reads and call.succeeded)
    return frozenset(path for call in calls for path in reads_of(sheet, call))


def files_used(sheet: Sheet) -> frozenset[str]:
    calls = (call for call in sheet.session.all(Call) if call.edited)
    return sheet.get(files_read).union(path for call in calls for path in edits_of(sheet, call))


def _in_project(sheet: Sheet, ranges: tuple[Lines, ...]) -> tuple[Lines, ...]:
    return tuple(
        Lines(path=project_path(sheet, r.path), start_line=r.start_line, end_line=r.end_line)
        for r in ranges
    )
