"""Build and record the report that `annotate` attaches to a session."""

import os
import re
from collections.abc import Callable, Iterator
from sqlite3 import Connection

import msgspec
from msgspec.structs import replace

from ...core.errors import UserError
from ...core.formatting import counted
from ...core.paths import Paths
from ...events.report_checks import check_report
from ...events.reports import Lines, TaskReport
from ...events.shell.patches import patched_files, patched_lines
from ...hooks.send_reports import send_reports
from ...queries.sessions import find_session
from ...settings.loading import Settings
from ...signals.analysis.task_files import relevant_files_and_lines
from ...signals.session import Session
from ...store.replay import load_session
from .project_files import ProjectFiles

_MAX_FILES_IN_A_FOLDER = 200
_MAX_LISTED = 12
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def session_to_annotate(db: Connection, prefix: str) -> Session:
    config = Settings.load(Paths.from_environment()).signal_config
    return load_session(db, find_session(db, prefix), config)


class RelevantFiles:
    """Collects the files and lines that a session's task needs, and warns of odd paths."""

    def __init__(self, session: Session, warn: Callable[[str], None]) -> None:
        self._files, self._warn = ProjectFiles(session.info), warn
        self._named: list[str] = []
        self._patched: list[str] = []
        self._lines: list[Lines] = []
        if self._files.top is None:
            warn("The session's project is not on this machine, so no path could be checked.")

    def add_path(self, path: str) -> None:
        if not path.strip():
            raise UserError("--relevant was given an empty path.")
        name = self._files.typed(path)
        inside = self._files.expand(name)
        if inside is None and path.endswith("/"):
            raise UserError(f"{path} is not a folder on this machine. Name its files.")
        if inside is None:
            self._warn_if_odd(name)
        elif not 0 < len(inside) <= _MAX_FILES_IN_A_FOLDER:
            raise UserError(
                f"{path} is a folder with {counted(len(inside), 'file')}. Name the files that the "
                "task needs."
            )
        self._named += inside or [name]

    def set_patch(self, patch: str, source: str) -> None:
        """Take the files and lines that a patch changes. Messages call the patch `source`."""
        patch = _COLOUR.sub("", patch)
        self._patched = [self._files.patched(path) for path in patched_files(patch, "")]
        if not self._patched:
            raise UserError(f"{source} changes no file. Give a patch as `git diff` prints.")
        hunks = list(patched_lines(patch))
        names = {path: self._files.patched(path) for path in dict.fromkeys(h[0] for h in hunks)}
        for name in names.values():
            self._warn_if_odd(name)
        self._lines = [Lines(path=names[path], start_line=a, end_line=b) for path, a, b in hunks]

    def added_to(self, report: TaskReport) -> TaskReport:
        files, lines = relevant_files_and_lines(self._named, self._patched, self._lines)
        return replace(report, relevant_files=files, relevant_lines=lines)

    def _warn_if_odd(self, name: str) -> None:
        if os.path.isabs(name):
            self._warn(f"{name} is outside the session's project. It is recorded all the same.")
        elif self._files.top and not self._files.exists(name):
            self._warn(f"{name} does not exist in {self._files.top}. It is recorded all the same.")


def record_report(report: TaskReport) -> None:
    try:
        # An argument or a file's name can hold bytes that JSON can't.
        fields = msgspec.json.decode(msgspec.json.encode(report))
    except UnicodeEncodeError as error:
        raise UserError(f"Nothing was recorded: {error.object!a} is not UTF-8.") from error
    send_reports(Paths.from_environment(), [check_report(fields, "Nothing was recorded")])


def describe_report(report: TaskReport, short_id: str) -> Iterator[str]:
    yield f"Recorded for session {short_id}:"
    if report.name:
        yield f"  task       {report.name}"
    if files := report.relevant_files:
        ranges = sum(1 for lines in report.relevant_lines or () if lines.end_line)
        also = f", {counted(ranges, 'line range')}" if ranges else ""
        yield f"  relevant   {counted(len(files), 'file')}{also}"
        yield from (f"             {name}" for name in files[:_MAX_LISTED])
        if len(files) > _MAX_LISTED:
            yield f"             and {len(files) - _MAX_LISTED} more"
    if report.relevant_memory:
        yield f"  memory     {', '.join(report.relevant_memory)}"
    if report.tags:
        yield f"  tags       {', '.join(f'{key}={value}' for key, value in report.tags.items())}"
    if report.relevancy is not None:
        yield f"  relevancy  {report.relevancy:.2f}, by {report.relevancy_model}"
    yield f"See the signals: ctx-stats show {short_id} --all"
