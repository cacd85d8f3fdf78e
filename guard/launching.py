"""How the guard's server is started. A hook waits for this module: keep it light."""

import sys

from ..core.paths import Paths


def launch_command(paths: Paths) -> list[str]:
    """Return the command that starts a server, unless one runs, and exits once it listens."""
    # -E and -P keep out the current project's Python settings and modules.
    return [sys.executable, "-E", "-P", "-m", __package__, str(paths.state), str(paths.config_dir)]
