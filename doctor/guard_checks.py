"""Checking the guard: what keeps it from enforcing its caps."""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ..clients.claude import guard_protocol, hook_support
from ..core.config import load_config
from ..core.errors import UserError
from ..core.files import draft_file
from ..core.paths import Paths
from ..guard import caps, installation
from ..hooks.install import health
from ..hooks.install.script_files import event_hook_command
from .result import Check, failure

_REPAIR = "Run `ctx-stats guard enable{}`."
_ANSWER_SECONDS = 60


def check_guard(paths: Paths, folder: Path) -> Iterator[Check]:
    """Yield the guard's faults in this folder, or that it works, if it is on there."""
    try:
        everywhere = caps.load(paths)
        if (project := caps.project_for(everywhere, str(folder))) is None:
            return
        found = list(_faults(paths, folder, project, everywhere[project]))
    except UserError as error:
        found = [failure("guard", error)]
    yield from found or [Check("guard", "ok", "It answers, and guards Claude Code.")]


def _faults(paths: Paths, folder: Path, project: str, chosen: caps.Caps) -> Iterator[Check]:
    repair = _REPAIR.format(" --project" if project else "")
    load_config(paths)  # Prices may be set there.
    version = hook_support.installed_version()
    if reason := guard_protocol.why_unsupported(version):
        yield Check("guard", "failed", reason, "Install or update it.")
    if not installation.script_is_current(paths):
        yield Check("guard", "failed", f"{paths.guard_script} is missing or out of date.", repair)
    elif cause := _why_unwritable(paths):
        problem = f"It can't write in {paths.guard} ({cause}), so its caps are not enforced."
        yield Check("guard", "failed", problem, "Make room on that disk, or make it writable.")
    elif not _answers(paths):
        yield Check("guard", "failed", "Its server does not answer.", f"See {paths.log}.")
    if not installation.hooks_are_current(paths, project, version):
        file = installation.settings_file(project)
        yield Check("guard", "failed", f"Its hooks in {file} are missing or out of date.", repair)
    for each in health.obstacles(folder):
        yield Check("guard", "failed", f"{each.file} {each.problem}.", each.fix)
    if chosen.max_limit_share and not installation.has_limit_readings(paths, folder):
        problem = "Nothing records the usage limit here, so that cap may not stop a session."
        yield Check("guard", "failed", problem, "Run `ctx-stats install --statusline`.")
    if os.environ.get(caps.OFF_VARIABLE) == "off":
        detail = f"{caps.OFF_VARIABLE}=off turns it off for sessions started from this shell."
        yield Check("guard", "warning", detail)


def _why_unwritable(paths: Paths) -> str | None:
    """Return why the guard can't write its files, or None. Also clear its last failure."""
    try:
        with draft_file(paths.guard_failed, b"\n", sync=False):
            paths.guard_failed.unlink(missing_ok=True)
    except OSError as error:
        return error.strerror
    return None


def _answers(paths: Paths) -> bool:
    """Run the hook as the client would, for no session. It prints something only if it fails."""
    command = ["/bin/sh", "-c", event_hook_command(paths.guard_script, "UserPromptSubmit")]
    payload = json.dumps({"hook_event_name": "UserPromptSubmit"}).encode()
    try:
        done = subprocess.run(command, input=payload, capture_output=True, timeout=_ANSWER_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return not done.stdout
