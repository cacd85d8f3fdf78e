"""Checking the runtime: what keeps it from working, and what limits it."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..clients.claude import hook_support
from ..core.config import load_config
from ..core.errors import UserError
from ..core.paths import Paths
from ..daemon import control
from ..hooks.install import health
from ..runtime import degraded, installation, retention, switches
from ..runtime.installation import ClientSetup
from ..runtime.parts import Part, format_parts
from ..runtime.permissions.session_rules import explain_blocked_tools
from ..runtime.routing import rule_book
from ..runtime.server_control import wait_until_listening
from ..runtime.workspace import Workspace
from .result import Check, failure

_REPAIR = "Run `ctx-stats install`."


class Fault(NamedTuple):
    problem: str
    fix: str


def check_runtime(paths: Paths, folder: Path) -> Iterator[Check]:
    """Yield the runtime's faults and limitations in this folder, if it is on there."""
    workspace = Workspace.at(folder, paths, load_config(paths))
    try:
        parts = switches.load(paths).of(workspace.project)
    except UserError as error:
        yield failure("runtime", error)
        return
    if not parts:
        return
    version = hook_support.installed_version()
    broken = find_faults(workspace, version)
    yield from (Check("runtime", "failed", *fault) for fault in broken)
    for limitation in find_limitations(workspace, parts, version):
        yield Check("runtime", "warning", limitation)
    if not broken:
        yield Check("runtime", "ok", f"It answers, with {format_parts(parts)}.")


def find_faults(workspace: Workspace, version: hook_support.Version | None) -> list[Fault]:
    """Return what keeps the runtime from working, in a project where some part of it is on."""
    try:
        return list(_faults(workspace, version))
    except UserError as error:
        return [Fault(str(error), "Correct that, then run `ctx-stats install`.")]


def find_limitations(
    workspace: Workspace, parts: frozenset[Part], version: hook_support.Version | None
) -> list[str]:
    """Return a sentence on each way in which the runtime does less than it could."""
    found = degraded.limitations(parts, workspace.config, version)
    for each in health.obstacles(workspace.project):
        found.append(f"{each.file} {each.problem}, so the runtime's hooks don't run.")
    if Part.TOOLS in parts:
        found += explain_blocked_tools(workspace)
    if switches.is_off_for_session():
        setting = f"{switches.OFF_VARIABLE}=off"
        found.append(f"{setting} turns it off for sessions started from this shell.")
    return found


def _faults(workspace: Workspace, version: hook_support.Version | None) -> Iterator[Fault]:
    paths, state = workspace.paths, switches.load(workspace.paths)
    has_own_switches = str(workspace.project) in state.projects
    setup = ClientSetup(paths, state, workspace.project if has_own_switches else None, version)
    hooks = installation.hooks_for(state.anywhere, workspace.config)
    if not installation.script_is_current(paths, hooks):
        yield Fault(f"{paths.runtime_script} is missing or out of date.", _REPAIR)
    # With no daemon running, the next session starts one.
    elif control.status(paths) and not wait_until_listening(paths, seconds=5):
        fix = f"See {paths.log}, then run `ctx-stats daemon stop`."
        yield Fault("The daemon runs, but its runtime does not answer.", fix)
    if not setup.hooks_are_current():
        yield Fault(f"The runtime's hooks in {setup.file} are missing or out of date.", _REPAIR)
    if not setup.server_is_current():
        yield Fault("The runtime's MCP server is missing or out of date.", _REPAIR)
    for copy, loss in retention.damaged_copies(workspace.database).items():
        yield Fault(loss, f"Once you have no more use for it, delete {copy}*.")
    if Part.ROUTING in state.of(workspace.project):
        for problem in rule_book.problems(paths):
            yield Fault(problem, "Correct that rule, or remove it.")
