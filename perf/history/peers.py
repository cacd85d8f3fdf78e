"""ccusage and agentsview, pinned, and the logs on which they are timed beside us."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from installing import Environment
from rig.packages import CACHE, NODE, Package

from .folder import generated

CCUSAGE = Package("ccusage", "20.0.24")
REPORT = (CCUSAGE.bin / "ccusage", "claude", "daily", "--offline", "--json")

_AGENTSVIEW_VERSION = "0.46.1"
_AGENTSVIEW_FOLDER = CACHE / f"agentsview-{_AGENTSVIEW_VERSION}"
AGENTSVIEW = _AGENTSVIEW_FOLDER / "bin/agentsview"
_QUIET = {"AGENTSVIEW_TELEMETRY_ENABLED": "0", "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1"}


def install():
    NODE.install()
    CCUSAGE.install()
    if not AGENTSVIEW.exists():
        Environment(_AGENTSVIEW_FOLDER).install(f"agentsview=={_AGENTSVIEW_VERSION}")


@contextmanager
def chosen_logs(megabytes):
    """Yield the folder in CTX_PERF_LOGS, which holds `projects/`, or else generated logs."""
    if folder := os.environ.get("CTX_PERF_LOGS"):
        yield Path(folder).resolve()
    else:
        with generated(megabytes) as (logs, _):
            yield logs


@contextmanager
def home_with(wheel, logs, daemon=True):
    """A new home in which all three tools find these logs."""
    with wheel.home() as home:
        home.env |= _QUIET | {
            "CLAUDE_CONFIG_DIR": str(logs),
            "CLAUDE_PROJECTS_DIR": str(logs / "projects"),
        }
        if daemon:
            home.run("daemon", "start")
        yield home


@contextmanager
def agentsview_serving(home):
    """Run its daemon, without which it has no search."""
    quietly = {"env": home.env, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    try:
        subprocess.run([AGENTSVIEW, "sync"], check=True, **quietly)
        yield
    finally:
        subprocess.run([AGENTSVIEW, "daemon", "stop"], check=True, **quietly)
