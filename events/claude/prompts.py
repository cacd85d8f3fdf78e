"""Telling what a person typed from everything else that arrives in the user's role."""

import re

INTERRUPT = "[Request interrupted by user"

_NOT_TYPED = re.compile(
    r"<(command-|local-command-|bash-|task-notification|teammate-message|system-reminder"
    r"|user-memory-input|user-prompt-submit-hook)|Caveat: The messages below were generated"
)
_EDITOR_NOTE = re.compile(r"<(ide_\w+|system-reminder)>")


def typed_text(text: str) -> str | None:
    """The prompt less any editor notes before it, or None if no person typed this."""
    text = text.strip()
    while note := _EDITOR_NOTE.match(text):
        _, closed, rest = text.partition(f"</{note[1]}>")
        if not closed:
            break
        text = rest.lstrip()
    if not text or text.startswith(INTERRUPT) or _NOT_TYPED.match(text):
        return None
    return text
