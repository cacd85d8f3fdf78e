"""Text without what was meant for a terminal."""

import re

_ESCAPES = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]"  # colours and moves
    r"|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)"  # titles and links
    r"|[()][0-B]|[78=>M])?"
)
_RETURNS = re.compile(r"\r+\n?")
_OTHER_LINE_ENDS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"


def plain(output: str) -> str:
    """Each redrawing of a line becomes a line of its own, so no message is painted over.

    Only newlines end lines in the result, so every reader numbers them alike.
    """
    text = output if output.isascii() else output.encode(errors="replace").decode()
    if "\x1b" in text:
        text = _ESCAPES.sub("", text)
    if "\r" in text:
        text = _RETURNS.sub("\n", text)
    for end in _OTHER_LINE_ENDS:
        text = text.replace(end, "\n")
    for control in "\0\a\b":
        text = text.replace(control, "")
    return text
