"""The names of a session's states, and of the reasons for them. `live_state.py` derives them."""

from enum import StrEnum

QUIET_SECONDS = 30 * 60
"""How long a silent session counts as running, if its client's process is not watched."""


class State(StrEnum):
    WORKING = "working"
    WAITING = "waiting"
    COMPACTING = "compacting"
    BACKGROUND = "background"
    IDLE = "idle"
    STOPPED = "stopped"
    ENDED = "ended"
    UNKNOWN = "unknown"


class Reason(StrEnum):
    PERMISSION = "permission"
    QUESTION = "question"
    PLAN = "plan"
    SUBAGENT = "subagent"
    COMMAND = "command"
    FINISHED = "finished"
    INTERRUPTED = "interrupted"
    SUSPENDED = "suspended"
    KILLED = "killed"
    ANSWER_UNSEEN = "answer_unseen"
    SILENT = "silent"
