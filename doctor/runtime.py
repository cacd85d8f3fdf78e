"""What keeps the runtime from working, or from doing all that it could."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxstats.clients.claude import hook_support
from ctxstats.core.errors import UserError
from ctxstats.daemon import control
from ctxstats.hooks.install import health
from ctxstats.runtime import degraded, installation, retention, switches
from ctxstats.runtime.installation import ClientSetup
from ctxstats.runtime.parts import Part
from ctxstats.runtime.permissions.session_rules import explain_blocked_tools
from ctxstats.runtime.routing import rule_book
from ctxstats.runtime.server_control import wait_until_listening
from ctxstats.runtime.workspace import Workspace

_REPAIR = "Run `ctx-stats install`."


class Fault(NamedTuple):
    problem: str
    fix: str


def faults(site: Workspace, version: hook_support.Version | None) -> list[Fault]:
    """For a project in which some part is on."""
    try:
        return list(_faults(site, version))
    except UserError as error:
        return [Fault(str(error), "Correct that, then run `ctx-stats install`.")]


def limits(
    site: Workspace, parts: frozenset[Part], version: hook_support.Version | None
) -> list[str]:
    """The ways in which it is degraded."""
    found = degraded.limitations(parts, site.config, version)
    found += [
        f"{each.file} {each.problem}, so the runtime's hooks don't run."
        for each in health.obstacles(site.project)
    ]
    if Part.TOOLS in parts:
        found += explain_blocked_tools(site)
    if switches.is_off_for_session():
        found.append(
            f"{switches.OFF_VARIABLE}=off turns it off for sessions started from this shell."
        )
    return found


def _faults(site: Workspace, version: hook_support.Version | None) -> Iterator[Fault]:
    paths, state = site.paths, switches.load(site.paths)
    own = str(site.project) in state.projects
    wiring = ClientSetup(paths, state, site.project if own else None, version)
    if not installation.script_is_current(
        paths, installation.hooks_for(state.anywhere, site.config)
    ):
        yield Fault(f"{paths.runtime_script} is missing or out of date.", _REPAIR)
    # With no daemon running, the next session starts one.
    elif control.status(paths) and not wait_until_listening(paths, seconds=5):
        fix = f"See {paths.log}, then run `ctx-stats daemon stop`."
        yield Fault("The daemon runs, but its runtime does not answer.", fix)
    if not wiring.hooks_are_current():
        yield Fault(f"The runtime's hooks in {wiring.file} are missing or out of date.", _REPAIR)
    if not wiring.server_is_current():
        yield Fault("The runtime's MCP server is missing or out of date.", _REPAIR)
    for copy, loss in retention.damaged_copies(site.database).items():
        yield Fault(loss, f"Once you have no more use for it, delete {copy}*.")
    if Part.ROUTING in state.of(site.project):
        for problem in rule_book.problems(paths):
            yield Fault(problem, "Correct that rule, or remove it.")
