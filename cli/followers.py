"""Those whom the writer tells of its sessions, and the first of them: the summary files."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ..config import Config
from ..daemon.recorder import Follower
from ..events.sizes import digest
from ..paths import Paths
from ..signals.report import Report
from ..views.documents import document, report_entry
from ..views.markdown import session_page
from .alerts.follower import Alerts
from .runtime.keeper import RuntimeData
from .status_board import StatusBoard
from .team_follower import TeamPushes


def followers(paths: Paths) -> list[Follower]:
    return [
        Summaries(paths),
        StatusBoard(paths),
        Alerts(paths),
        RuntimeData(paths),
        TeamPushes(paths),
    ]


class Summaries:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths

    def session_rested(self, report: Report, config: Config) -> None:
        if not config.summaries.enabled:
            return
        folder = config.summary_folder(self._paths)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        name = _file_name(report.session.id)
        _replace(folder / f"{name}.md", session_page(report).encode())
        _replace(folder / f"{name}.json", document(**report_entry(report)))

    def session_forgotten(self, session: str, config: Config) -> None:
        for folder in {config.summary_folder(self._paths), self._paths.summaries}:
            for ending in ("md", "json"):
                file = folder / f"{_file_name(session)}.{ending}"
                with suppress(NotADirectoryError):
                    file.unlink(missing_ok=True)
                    _draft_of(file).unlink(missing_ok=True)


def _file_name(session: str) -> str:
    """An id comes from a payload, so it may not be fit to name a file."""
    return session if re.fullmatch(r"\w[\w.-]{0,150}", session) else f"session-{digest(session)}"


def _draft_of(file: Path) -> Path:
    return file.with_name(f".{file.name}.new")


def _replace(file: Path, content: bytes) -> None:
    draft = _draft_of(file)
    draft.write_bytes(content)
    os.replace(draft, file)
