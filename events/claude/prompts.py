"""Telling what a person typed from everything else that arrives in the user's role."""

import re

INTERRUPT = "[Request interrupted by user"

_NOT_TYPED = re.compile(
    r"<(command-|local-command-|bash-|task-notification|teammate-message|system-reminder"
    r"|user-memory-input|user-prompt-submit-hook)|Caveat: The messages below were generated"
)
_EDITOR_NOTE = re.compile(r"\s*+<(ide_\w{1,60}|system-reminder)>(?s:.*?)</\1>")


def typed_text(text: str) -> str | None:
    """The prompt less any editor notes before it, or None if no person typed this."""
    start = 0
    while note := _EDITOR_NOTE.match(text, start):
        start = note.end()
    text = text[start:].strip()
    if not text or text.startswith(INTERRUPT) or _NOT_TYPED.match(text):
        return None
    return text
