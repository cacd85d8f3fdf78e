"""The words for what a running session is doing, on the overview and in `watch`."""

from typing import NamedTuple

from ..core.formatting import time_span
from ..signals.report import Overview
from ..signals.states import Reason, State
from .labels import project_name

_LOOKS: dict[str | None, tuple[str, str, str]] = {
    State.WAITING: ("◆", "waiting for you", "bold yellow"),
    State.STOPPED: ("■", "stopped", "bold red"),
    State.UNKNOWN: ("?", "unknown", "yellow"),
    State.WORKING: ("●", "working", "green"),
    State.COMPACTING: ("◐", "compacting", "magenta"),
    State.BACKGROUND: ("◌", "in background", "cyan"),
    State.IDLE: ("○", "idle", ""),
    None: ("●", "active", "green"),
}
_REASONS: dict[str | None, str] = {
    Reason.PERMISSION: "permission",
    Reason.QUESTION: "a question",
    Reason.PLAN: "a plan to approve",
    Reason.SUBAGENT: "a subagent",
    Reason.COMMAND: "a command",
    Reason.FINISHED: "finished its turn",
    Reason.INTERRUPTED: "interrupted",
    Reason.ANSWER_UNSEEN: "it asked, and its client does not show if you answered",
    Reason.SILENT: "it is silent, and its client's process can't be seen",
}


class StateText(NamedTuple):
    mark: str
    words: str
    """The state, and how long it has lasted."""
    why: str
    style: str


def describe_state(session: Overview, now: float, call_at: float | None = None) -> StateText:
    """Describe a running session. `call_at` is when the call that it is in began."""
    state, reason = session.state_at(now)
    mark, word, style = _LOOKS.get(state, _LOOKS[None])
    since, why = session.state_since, _REASONS.get(reason, "")
    if state == State.STOPPED:
        error = "API error" if reason in (None, "unknown") else str(reason).replace("_", " ")
        word, why = f"{word}: {error}", ""
    elif state == State.WORKING and session.call_in_flight:
        # The time that it waited for permission is not part of the call.
        word, since = "running", max(since or 0, call_at or 0)
    elif reason == Reason.SUSPENDED:
        word = "suspended"
    elif state == State.UNKNOWN and session.state == State.WAITING:
        word = "asked you"
    return StateText(mark, f"{word} {time_span(now - since)}" if since else word, why, style)


def place_name(session: Overview, branch: str | None) -> str:
    return f"{project_name(session)} ({branch})" if branch else project_name(session)
