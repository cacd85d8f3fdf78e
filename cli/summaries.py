"""The follower that writes a session's summary files."""

import re
from contextlib import suppress

from ..config import Config
from ..events.sizes import digest
from ..files import remove_with_drafts, write_private
from ..paths import Paths, make_folders
from ..signals.report import Report
from ..views.documents import document, report_entry
from ..views.markdown import session_page


class Summaries:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths

    def session_rested(self, report: Report, config: Config) -> None:
        if not config.summaries.enabled:
            return
        folder = config.summary_folder(self._paths)
        make_folders(folder)
        name = _file_name(report.session.id)
        write_private(folder / f"{name}.md", session_page(report).encode(), sync=False)
        write_private(folder / f"{name}.json", document(**report_entry(report)), sync=False)

    def session_forgotten(self, session: str, config: Config) -> None:
        remove_with_drafts(self._paths.opened_page)  # It may be of this session.
        for folder in {config.summary_folder(self._paths), self._paths.summaries}:
            for ending in ("md", "json"):
                with suppress(NotADirectoryError):
                    remove_with_drafts(folder / f"{_file_name(session)}.{ending}")


def _file_name(session: str) -> str:
    """An id comes from a payload, so it may not be fit to name a file."""
    is_fit = re.fullmatch(r"\w[\w.-]{0,150}", session, re.ASCII)
    return session if is_fit else f"session-{digest(session)}"
