"""The listener that writes a session's summary, as Markdown and JSON, when it goes idle."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from ...core.config import Config
from ...core.files import DRAFT_SUFFIX, remove_with_drafts, write_private
from ...core.paths import make_folders
from ...events.measures import content_hash
from ...signals.report import Report
from ...store.filters import is_session
from ...views.json_output import json_document, report_entry
from ...views.markdown import session_page
from . import Listener


class Summaries(Listener):
    def on_session_idle(self, report: Report, config: Config) -> None:
        if not config.summaries.enabled or not is_session(report.session):
            return
        folder = config.summary_folder(self._paths)
        make_folders(folder)
        for name, render in _files(report.session.id).items():
            write_private(folder / name, render(report), sync=False)

    def on_text_changed(self, reports: Sequence[Report], config: Config) -> None:
        """Rewrite the summaries that exist, even if summaries are now turned off."""
        remove_with_drafts(self._paths.opened_page)  # `--open` may have shown any session.
        for folder in config.summary_folders(self._paths):
            drafts = list(folder.glob(f".*{DRAFT_SUFFIX}"))
            for report in reports:
                for name, render in _files(report.session.id).items():
                    file = folder / name
                    for draft in drafts:
                        if draft.name.startswith(f".{name}."):
                            draft.unlink(missing_ok=True)
                    if not is_session(report.session):
                        file.unlink(missing_ok=True)
                    elif file.exists():
                        write_private(file, render(report))

    def on_session_forgotten(self, session: str, config: Config) -> None:
        remove_with_drafts(self._paths.opened_page)
        for folder in config.summary_folders(self._paths):
            for name in _files(session):
                with suppress(NotADirectoryError):
                    remove_with_drafts(folder / name)


def _files(session: str) -> dict[str, Callable[[Report], bytes]]:
    """Return how to render each file of a summary, by its name. An unsafe id is hashed."""
    is_safe = re.fullmatch(r"\w[\w.-]{0,150}", session, re.ASCII)
    stem = session if is_safe else f"session-{content_hash(session)}"
    return {
        f"{stem}.md": lambda report: session_page(report).encode(),
        f"{stem}.json": lambda report: json_document(**report_entry(report)),
    }
