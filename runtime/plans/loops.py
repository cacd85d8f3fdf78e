"""Noticing a shell command that fails again and again in the same way."""

import re
from pathlib import Path
from sqlite3 import Connection

from ctxstats.clients.claude.transcript import TranscriptReader, TranscriptState
from ctxstats.events.collector import Collector, Rules
from ctxstats.events.jsonl import read_lines
from ctxstats.events.measures import content_hash
from ctxstats.events.profile import Profiles
from ctxstats.events.types import Outcome, Prompt, TaskUpdate, ToolResult, ToolUse
from ctxstats.runtime.occasion import Occasion

FAILURES_OF_A_LOOP = 3

_LONGEST_GAP_BYTES = 2_000_000
_LONGEST_ERROR = 20_000
# Durations, times, addresses and process ids differ from run to run. A count of failures
# is short, and a change in it is progress.
_INCIDENTAL = re.compile(r"0x[0-9a-f]+|\d+(?:[.:]\d+)+|\d+ ?m?s\b|\d{4,}")
_FIND = """
SELECT error, times, at, log_bytes FROM failing WHERE session = ? AND agent = ? AND command = ?
"""
_NOTE = "INSERT OR REPLACE INTO failing VALUES (?, ?, ?, ?, ?, ?, ?)"


def failures_in_a_row(db: Connection, occasion: Occasion) -> int:
    """This one included. Another error, a success or a new prompt starts the count again."""
    question, log = occasion.question, Path(occasion.question.transcript)
    key = question.session, question.agent, content_hash(question.command)
    error = content_hash(_INCIDENTAL.sub("", question.output[-_LONGEST_ERROR:]))
    size = log.stat().st_size if log.is_file() else 0
    earlier_error, times, at, start = db.execute(_FIND, key).fetchone() or ("", 0, 0, 0)
    goes_on = error == earlier_error and not _was_broken(occasion, at, start, size)
    times = times + 1 if goes_on else 1
    db.execute(_NOTE, (*key, occasion.now, error, times, size))
    return int(times)


def _was_broken(occasion: Occasion, since: float, start: int, end: int) -> bool:
    """Asking about each call that succeeds would slow them all, so the transcript is asked."""
    if not 0 <= end - start <= _LONGEST_GAP_BYTES:
        return True
    if start == end:
        return False
    log = Path(occasion.question.transcript)
    with log.open("rb") as file:
        file.seek(start)
        lines = file.read(end - start).split(b"\n")
    harvest = Collector(Rules(Profiles([], []), occasion.site.config))
    reader = TranscriptReader(log, harvest, TranscriptState())
    for line in lines:
        if b'"tool_use"' in line or b'"user"' in line or b"<task-notification>" in line:
            read_lines(reader, harvest, line + b"\n", start)
        start += len(line) + 1
    # The client writes late, so these lines may begin before the last failure.
    events = [event for _, event in harvest.events if event.at > since]
    command = content_hash(occasion.question.command)
    runs = {e.id for e in events if isinstance(e, ToolUse) and e.input.command == command}
    outputs = [e.output for e in events if isinstance(e, ToolResult) and e.id in runs]
    tasks = {output.background for output in outputs}
    return any(output.outcome is Outcome.OK for output in outputs) or any(
        isinstance(e, Prompt)
        or (isinstance(e, TaskUpdate) and e.task in tasks and e.outcome is Outcome.OK)
        for e in events
    )
