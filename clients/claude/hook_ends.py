"""Marks when the hooks of a start or a prompt had all ended, since silent ones leave no line."""

import re

from msgspec import Struct

from ...events.log_entry import LogEntry
from ...events.moments import Moment
from ...events.types import HooksEnded
from . import wire

REQUEST_LINE = "api-request"

_HEAD_BYTES = 60
# The client makes these for a session's first request, sooner after the hooks than the request.
_BEFORE_A_REQUEST = re.compile(rb'"type": ?"(session_context|prompt_snapshot)"')
_GATHERED_CONTEXT = re.compile(rb'"type": ?"hook_additional_context"')
_AT_START = re.compile(rb'"hookEvent": ?"SessionStart"')


class HookEnds(Struct):
    waiting_at: Moment | None = Moment.START

    def read(self, line: wire.Line, message: wire.Message | None, entry: LogEntry) -> None:
        if line.type == "assistant":
            self.waiting_at = None
        elif line.type == "user" and message:
            self.waiting_at = None if message.holds_results else Moment.PROMPT
        elif line.type == "attachment":
            self._read_attachment(memoryview(line.attachment), entry)
        elif line.operation == "enqueue" and self.waiting_at is Moment.START:
            self.waiting_at = None
            entry.add(_ended(Moment.START, entry.at, entry.position, is_prompt_queued=True))

    def _read_attachment(self, raw: memoryview, entry: LogEntry) -> None:
        if _GATHERED_CONTEXT.search(raw, 0, _HEAD_BYTES) and _AT_START.search(raw):
            entry.add(_ended(Moment.START, entry.at, entry.position))
        elif _BEFORE_A_REQUEST.search(raw, 0, _HEAD_BYTES):
            entry.collector.extend(entry.session, self.at_request(entry.at, entry.position))

    def at_request(self, at: float | None, position: int) -> list[HooksEnded]:
        """Return the end of a prompt's hooks, if this is the first sign of its request."""
        was_prompted, self.waiting_at = self.waiting_at is Moment.PROMPT, None
        return [_ended(Moment.PROMPT, at, position)] if was_prompted and at else []


def _ended(moment: Moment, at: float, position: int, is_prompt_queued: bool = False) -> HooksEnded:
    return HooksEnded(
        id=f"{moment}:{at:.3f}:{is_prompt_queued:d}",
        at=at,
        position=position,
        moment=moment,
        is_prompt_queued=is_prompt_queued,
    )
