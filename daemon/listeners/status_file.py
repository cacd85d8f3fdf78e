"""The listener that keeps a small file for the status line, which has no time to ask the store."""

import json
from collections.abc import Sequence
from contextlib import suppress
from sqlite3 import Connection

from ...clients.claude.hook_payloads import WINDOW_MINUTES
from ...clients.registry import CLAUDE_CODE
from ...core.config import Config
from ...core.files import remove_with_drafts, write_private
from ...core.formatting import approx_money
from ...core.sanitize import one_line
from ...hooks.scripts.statusline import SEEN_FILE, STATUS_FILE
from ...queries.limits import limits_without_spenders
from ...queries.sessions import hooked_sessions
from ...signals.report import Finding, Report
from ...store.sessions import findings_of
from . import Listener

_QUIET_SECONDS = 3600
_MAX_SESSIONS = 30
_LOOP_SECONDS = 600
_MAX_WARNING_CHARACTERS = 64


class StatusFile(Listener):
    """Writes each recent session's top warning, and when each usage limit will be full."""

    def on_change(self, db: Connection, config: Config, now: float) -> None:
        sessions = hooked_sessions(db, now - _QUIET_SECONDS)[:_MAX_SESSIONS]
        warnings = {
            session.id: _top_warning(findings, now)
            for session in sessions
            if (findings := findings_of(db, session.id))
        }
        filling = {
            # Round to the minute, or the file would change on every call.
            name: {"resets_at": limit.resets_at, "full_at": limit.full_at // 60 * 60}
            for limit in limits_without_spenders(db, now)
            for name, minutes in WINDOW_MINUTES.items()
            if limit.full_at and (limit.client, limit.window_minutes) == (CLAUDE_CODE.id, minutes)
        }
        content = json.dumps({"warnings": warnings, "limits": filling}, sort_keys=True).encode()
        file = self._paths.state / STATUS_FILE
        with suppress(FileNotFoundError):
            if file.read_bytes() == content:
                return
        # Don't sync: the writer is waiting, and the next `on_change` would write it again.
        write_private(file, content, sync=False)

    def on_text_changed(self, reports: Sequence[Report], config: Config) -> None:
        """Remove the file, since a warning can quote a command. It is soon written again."""
        remove_with_drafts(self._paths.state / STATUS_FILE)

    def on_session_forgotten(self, session: str, config: Config) -> None:
        for name in (STATUS_FILE, SEEN_FILE):
            remove_with_drafts(self._paths.state / name)


def loop_ends_at(finding: Finding) -> float:
    """Return until when a failing loop counts as going on, or 0 for any other finding."""
    if finding.kind != "failing_loop":
        return 0
    return max((each.at for each in finding.evidence), default=0) + _LOOP_SECONDS


def _top_warning(findings: list[Finding], now: float) -> str:
    """Return the warning to show: a loop that can still be stopped, or else the first finding."""
    top = next((each for each in findings if loop_ends_at(each) > now), findings[0])
    cost = f" ({approx_money(top.cost_usd)})" if top.cost_usd and "$" not in top.summary else ""
    return one_line(top.summary, _MAX_WARNING_CHARACTERS) + cost
