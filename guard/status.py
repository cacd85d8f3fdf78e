"""How the guarded sessions stand against their caps, and letting a stopped one go on."""

import os
import time
from typing import NamedTuple

from ..core.errors import UserError
from ..core.paths import Paths
from . import rules
from .caps import Caps, of_project
from .caps import load as load_caps
from .limit_readings import latest_limits
from .rules import Allowance, Reached
from .standings import Standing, load_allowance, load_standings, save_allowance

_RECENT_SECONDS = 86_400
_MAX_SESSIONS = 20


class SessionStatus(NamedTuple):
    standing: Standing
    caps: Caps
    allowance: Allowance
    reached: list[Reached]
    """The caps at which it was stopped, and that still hold it."""


def recent_sessions(paths: Paths) -> list[SessionStatus]:
    """Return the sessions that the guard checked in the last day, the latest first."""
    recent = [s for s in load_standings(paths) if time.time() - s.checked_at < _RECENT_SECONDS]
    return [_status(paths, each) for each in recent[:_MAX_SESSIONS]]


def allow(paths: Paths, prefix: str | None) -> tuple[SessionStatus, list[Reached]]:
    """Let a stopped session go on. Return its status after that, and the caps that were moved."""
    before = _named(paths, prefix) if prefix else _last_stopped(paths)
    if not before.reached:
        return before, []
    allowance = rules.extended(before.allowance, before.caps, before.reached, time.time())
    save_allowance(paths, before.standing.session, allowance)
    return before._replace(allowance=allowance, reached=[]), before.reached


def _named(paths: Paths, prefix: str) -> SessionStatus:
    found = [each for each in load_standings(paths) if each.session.startswith(prefix)]
    if len(found) > 1:
        names = ", ".join(each.session for each in found[:5])
        raise UserError(f"Several guarded sessions start with '{prefix}': {names}.", "Give more.")
    if not found:
        fix = "`ctx-stats guard status` lists them."
        raise UserError(f"No guarded session starts with '{prefix}'.", fix)
    return _status(paths, found[0])


def _last_stopped(paths: Paths) -> SessionStatus:
    """Return the session in which this command runs, or else the one that was stopped last."""
    standings, own = load_standings(paths), os.environ.get("CLAUDE_CODE_SESSION_ID")
    if any(each.session == own for each in standings):
        return _named(paths, own or "")
    for standing in sorted(standings, key=lambda each: -each.stopped_at):
        if standing.stopped_at and (status := _status(paths, standing)).reached:
            return status
    raise UserError(
        "The guard holds no session.", "`ctx-stats guard status` shows how each stands."
    )


def _status(paths: Paths, standing: Standing) -> SessionStatus:
    everywhere, allowance = load_caps(paths), load_allowance(paths, standing.session)
    caps = of_project(everywhere, os.fsdecode(standing.project))
    reached = []
    # Only a stop can be lifted, so an agent that has read of the command can't run it beforehand.
    if standing.stopped_at > allowance.at:
        limits = latest_limits(paths, standing) if caps.max_limit_share else []
        spawns = standing.refused_subagent
        reached = rules.reached_caps(caps, allowance, standing.spent, limits, spawns=spawns)
    return SessionStatus(standing, caps, allowance, reached)
