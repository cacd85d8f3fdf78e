"""What compactions lost, as text to paste back into the session."""

from ctxstats.core.sanitize import one_line
from ctxstats.signals.reading import Reading
from ctxstats.views.terminal import Screen

_HEADINGS = {
    "instruction": "Instructions that I gave earlier, and that still hold:",
    "file": "Files that you already edited:",
    "error": "Errors that were still open:",
}


def show_losses(screen: Screen, losses: Reading | None) -> None:
    if losses is None or losses.value is None:
        screen.line(losses.reason or "" if losses else "This is still being worked out.")
        return
    if not losses.value:
        screen.line("Every instruction, edited file and open error seems to have survived.")
        return
    screen.verbatim("The compaction dropped some of our context.")
    for kind, heading in _HEADINGS.items():
        texts = [
            row["text"] or "(its text was pruned)" for row in losses.value if row["kind"] == kind
        ]
        if texts:
            screen.line()
            screen.verbatim(heading)
        for text in dict.fromkeys(texts):
            screen.verbatim(f"- {one_line(text)}")
