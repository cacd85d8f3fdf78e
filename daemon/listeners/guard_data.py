"""The listener that deletes what the guard keeps about a forgotten session."""

import glob

from ...core.config import Config
from . import Listener


class GuardData(Listener):
    def on_session_forgotten(self, session: str, config: Config) -> None:
        if "/" not in session:
            for file in self._paths.guard.glob(f"{glob.escape(session)}.*"):
                file.unlink(missing_ok=True)
