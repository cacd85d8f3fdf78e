"""Listeners: the parts that act on what the writer has stored, outside the store.

They write the summaries and the status line's file, send alerts, push to a team, and mask secrets
in the runtime's data. A new one subclasses `Listener` and is added to `recorder.all_listeners`.
"""

from collections.abc import Sequence
from sqlite3 import Connection

from ...core.config import Config
from ...core.paths import Paths
from ...events.redaction.fingerprints import Fingerprint
from ...signals.report import Overview, Report


class Listener:
    """What the writer tells its listeners. A subclass overrides the methods that it needs.

    Recording waits while any of these runs, so slow work belongs in a thread of its own.
    """

    def __init__(self, paths: Paths) -> None:
        self._paths = paths

    def on_change(self, db: Connection, config: Config, now: float) -> None:
        """Look at the store after a change, or after a few seconds. `periodic.py` calls this."""

    def on_session_idle(self, report: Report, config: Config) -> None:
        """React to a session that has ended or gone idle. It may be reported more than once."""

    def on_session_forgotten(self, session: str, config: Config) -> None:
        """Delete whatever was kept about this session."""

    def on_text_changed(self, reports: Sequence[Report], config: Config) -> None:
        """Replace or remove each file that quotes these pruned or masked sessions. Create none."""

    def secrets_of(self, session: Overview) -> list[Fingerprint]:
        """Return the secrets in any text of this session that the writer has not seen."""
        return []
