"""Marks where a transcript leaves its line of conversation, and where a setting changes."""

import re

from msgspec import UNSET, Raw, Struct

from ...events.log_entry import LogEntry
from ...events.measures import content_hash, short_id
from ...events.types import Follows, Setting
from . import wire
from .prompts import loaded_command

_RESUME_HOOK = re.compile(rb'"hookName": ?"SessionStart:resume"')
# The log has no value for these, so the line's id stands for a new one.
_COMMANDS = {
    "<command-name>/exit<": Setting.RUN,
    "<command-name>/quit<": Setting.RUN,
    "<command-name>/effort<": Setting.EFFORT,
}


class Markers(Struct):
    last_line: str = ""
    settings: dict[str, str] = {}

    def read(self, line: wire.Line, message: wire.Message | None, entry: LogEntry) -> None:
        if not line.uuid:
            return
        if line.git_branch != self.settings.get(Setting.BRANCH):
            entry.add_setting(self.settings, Setting.BRANCH, line.git_branch)
        if entry.collector.counts_only:
            return
        if line.parent_uuid is not UNSET and self._may_branch(line, message):
            parent = short_id(line.parent_uuid) if line.parent_uuid else ""
            entry.add(
                Follows(id=entry.id, position=entry.position, agent=entry.agent, parent=parent)
            )
        self.last_line = line.uuid
        self._read_settings(line, message.content if message else None, entry)

    def _may_branch(self, line: wire.Line, message: wire.Message | None) -> bool:
        """Return whether a line's parent matters. That of a reply or a result shows only which
        calls ran side by side."""
        if line.type == "user" and message:
            # A prompt's parent always does, since the prompt after a rewind has the same one.
            return not message.holds_results
        if line.type == "progress" or line.subtype == "compact_boundary":
            return False
        return line.parent_uuid != self.last_line and (not message or message.is_synthetic)

    def _read_settings(self, line: wire.Line, content: wire.Content, entry: LogEntry) -> None:
        known = self.settings
        if line.permission_mode:
            entry.add_setting(known, Setting.MODE, line.permission_mode)
        thinking = line.thinking_metadata and content_hash(repr(line.thinking_metadata))
        if effort := line.effort or thinking:
            # The first value that a log states is no change.
            known.setdefault(Setting.EFFORT, str(effort))
            entry.add_setting(known, Setting.EFFORT, effort)
        # Clients around 2.1.30 think only from a typed prompt until the next slash command.
        if thinking:
            entry.add_setting(known, Setting.THINKING, "on")
        elif Setting.THINKING in known and isinstance(content, str) and loaded_command(content):
            entry.add_setting(known, Setting.THINKING, "off")
        if isinstance(content, str):
            for start, setting in _COMMANDS.items():
                if content.startswith(start):
                    entry.add_setting({}, setting, entry.id)
        elif content is None and _RESUME_HOOK.search(_details(line), 0, 200):
            entry.add_setting({}, Setting.RUN, entry.id)


def _details(line: wire.Line) -> Raw:
    return line.data if line.type == "progress" else line.attachment
