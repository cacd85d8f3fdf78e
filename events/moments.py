"""The points at which a session waits for hooks."""

from enum import StrEnum


class Moment(StrEnum):
    """A point at which a session waits for hooks."""

    START = "start"
    PROMPT = "prompt"
    BEFORE_CALL = "before_call"
    AFTER_CALL = "after_call"
    AFTER_BATCH = "after_batch"
    """After all the calls of one reply."""
    STOP = "stop"


MOMENTS = {
    "SessionStart": Moment.START,
    "UserPromptSubmit": Moment.PROMPT,
    "PreToolUse": Moment.BEFORE_CALL,
    "PostToolUse": Moment.AFTER_CALL,
    "PostToolUseFailure": Moment.AFTER_CALL,
    "PostToolBatch": Moment.AFTER_BATCH,
    "Stop": Moment.STOP,
}
"""The moment of each hook event."""
