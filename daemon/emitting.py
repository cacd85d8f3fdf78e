"""Taking a plugin's reports. Plugins call this from their hooks, so the store is imported late."""

import os
import re
from contextlib import closing, suppress

from ..core.errors import UserError
from ..core.paths import Paths
from ..events.report_checks import check_reports
from ..hooks.send_reports import send_reports

_SHORT_ID = re.compile(r"[0-9a-f]{4,8}(-[0-9a-f-]{0,26})?")


def emit_reports(paths: Paths, text: str, source: str, session: str | None) -> list[str]:
    """Spool all the reports in `text`, or none, and return warnings. `session` is their default."""
    session = _full_id(paths, session) if session else os.environ.get("CLAUDE_CODE_SESSION_ID")
    reports, warnings = check_reports(text, source, session)
    send_reports(paths, reports)
    if not paths.hook_script.exists():
        _store_after_uninstall(paths)
    return warnings


def _full_id(paths: Paths, session: str) -> str:
    """Complete an id that our screens shortened. Any other may be of a session yet to come."""
    if _SHORT_ID.fullmatch(session) and paths.database.exists():
        from ..queries.sessions import find_session
        from ..store.database import open_for_reading

        with suppress(UserError), closing(open_for_reading(paths.database)) as db:
            return find_session(db, session)
    return session


def _store_after_uninstall(paths: Paths) -> None:
    """Redact and store the reports now, since no daemon will come to take them from the spool."""
    from ..hooks.install import scope

    if scope.load(paths).stopped:
        from .client import try_to_catch_up

        try_to_catch_up(paths)
