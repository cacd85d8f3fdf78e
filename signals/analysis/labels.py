"""A few words for a call. Stored text improves them, and no number depends on it."""

from ctxstats.events.collector import TextKind, text_key
from ctxstats.signals.declare import Analysis
from ctxstats.signals.records import Call
from ctxstats.signals.wording import shortened


def label(analysis: Analysis, call: Call) -> str:
    asked = call.input
    tool = asked.tool.rpartition("__")[2]
    if asked.command:
        text = analysis.text(text_key(TextKind.COMMAND, call.id)) or asked.program or tool
        # Where a command runs says less than what it runs.
        return shortened(text.partition(" && ")[2] or text if text.startswith("cd ") else text)
    if paths := [*(read.path for read in asked.reads), *asked.edits]:
        return f"{tool} {file_label(analysis, paths[0])}"
    return f"{tool} {asked.spawns}".strip()


def file_label(analysis: Analysis, path: str) -> str:
    relative = analysis.session.info.relative(path)
    return relative if len(relative) <= 30 else relative.rpartition("/")[2]
