"""Reads a Claude Code transcript, line by line, from any client since 1.0."""

import re
from contextlib import suppress
from pathlib import PurePath

from msgspec import DecodeError, Struct, ValidationError, field
from msgspec.json import Decoder, decode

from ...events.collector import READER_VERSION, Collector
from ...events.jsonl import UUID, Typed, parse_time
from ...events.log_entry import Envelope, LogEntry
from ...events.measures import content_hash, short_id
from ...events.redaction import redact
from ...events.session_facts import add_folder
from ...events.types import (
    MAIN,
    AgentNamed,
    ApiError,
    Compacted,
    LogRank,
    Purpose,
    Reply,
    ResultsCleared,
    SessionMetadata,
    Title,
)
from . import CLIENT_ID, wire
from .attachments import add_running_hook, add_stop_hooks, read_attachment
from .billing import add_client_cost, is_lower_bound, to_usage
from .hook_ends import REQUEST_LINE, HookEnds
from .hook_tables import kept_name
from .markers import Markers
from .messages import Conversation, read_assistant, read_queued, read_user

_TITLES = ("ai-title", "custom-title")
_QUEUE = "queue-operation"
_TYPES = ("user", "assistant", "attachment", "system", "progress", "cost-state", _QUEUE, *_TITLES)

_IS_WORKTREE = re.compile(rb'"isWorktree": ?true')
_MEMORY_FOLDER = re.compile(rb"projects[/\\]{1,2}([\w-]{1,255})[/\\]{1,2}memory[/\\]")

_decode_line = Decoder(wire.Line).decode
_decode_type = Decoder(Typed).decode
_decode_progress = Decoder(wire.Progress | None).decode
_decode_message = Decoder(wire.Message | None).decode


class TranscriptState(Struct):
    conversation: Conversation = field(default_factory=Conversation)
    markers: Markers = field(default_factory=Markers)
    hook_ends: HookEnds = field(default_factory=HookEnds)
    session: str = ""
    cwd: str = ""
    last_time: float = 0.0
    announced: str = ""
    """The session and id of the last `SessionMetadata`."""
    side_model: str = ""
    sidechains: dict[str, str] = {}
    """The agent of each line of the running inline subagents: clients of 1.0 give no agent id."""


class TranscriptReader:
    def __init__(self, path: PurePath, collector: Collector, state: TranscriptState) -> None:
        self.path = path
        self.collector = collector
        self.state = state
        self.is_agent_log = path.name.startswith("agent-") or path.name.endswith(".record")
        self._start = (LogRank.AGENT_LOG if self.is_agent_log else LogRank.MAIN_LOG).position(0)
        self.name = path.name.partition(".")[0]
        # The client resumes a session by its file's name, whatever copied lines say.
        self.named_session = self.name if UUID.fullmatch(self.name) else ""

    def read(self, record: bytes, offset: int) -> None:
        try:
            line = _decode_line(record)
        except ValidationError:
            if _decode_type(record).type in _TYPES:
                raise
            return
        if line.type in _TYPES:
            before = self.state.cwd
            entry = self._entry(line, record, self._start + offset)
            self._read_line(line, record, entry)
            if before and entry.cwd != before:
                add_folder(self.collector, entry.session, entry.cwd)
        elif line.type == REQUEST_LINE:
            if self.state.session and not self.is_agent_log:
                position = LogRank.MAIN_LOG.position(offset)
                ended = self.state.hook_ends.at_request(parse_time(line.timestamp), position)
                self.collector.extend(self.state.session, ended)
        else:
            self._read_about_session(line, record)

    def _read_about_session(self, line: wire.Line, record: bytes) -> None:
        """Read a record that is no step of the conversation."""
        if line.type == "worktree-state":
            self._read_worktree(line)
        elif line.type == "agent-setting":
            self._read_main_agent(record)
        elif self.path.name.endswith(".meta.json"):
            self._read_agent_description(record)
        elif not line.type:
            raise ValueError("not a transcript line: it has no type")

    def _read_line(self, line: wire.Line, record: bytes, entry: LogEntry) -> None:
        message = None
        if line.type in ("user", "assistant"):
            message = self._read_message(line, entry)
        elif line.type == "attachment":
            self._read_attachment(line, entry)
        elif line.type == "system":
            _read_system(line, entry)
        elif line.type == "progress":
            self._read_progress(line, entry)
        elif line.type == "cost-state":
            add_client_cost(record, entry)
        elif line.type == _QUEUE:
            self.state.conversation.queue.read(line, entry)
        elif line.type in _TITLES:
            _read_title(line, entry)
        self._add_metadata(line, entry)
        if self.is_agent_log or entry.agent == MAIN:
            self.state.markers.read(line, message, entry)
        if entry.agent == MAIN:
            self.state.hook_ends.read(line, message, entry)

    def _read_message(self, line: wire.Line, entry: LogEntry) -> wire.Message:
        message = _decode_message(line.message)
        if message is None:
            raise ValueError(f"a line of type {line.type} has no message")
        read = read_user if line.type == "user" else read_assistant
        read(line, message, entry, self.state.conversation)
        return message

    def _read_attachment(self, line: wire.Line, entry: LogEntry) -> None:
        raw = line.attachment
        kind = str(_decode_type(raw).type)
        if kind == "model_call":
            self._read_model_call(decode(raw, type=wire.ModelCall), entry)
        elif kind == "queued_command":
            read_queued(line, entry, self.state.conversation)
        else:
            read_attachment(kind, line, entry)
        if kind == "environment" and _IS_WORKTREE.search(memoryview(raw)):
            add_folder(self.collector, entry.session, entry.cwd, is_worktree=True)
        elif kind == "prompt_snapshot" and (slug := _MEMORY_FOLDER.search(memoryview(raw))):
            add_folder(self.collector, entry.session, entry.cwd, memory_slug=slug[1].decode())

    def _read_worktree(self, line: wire.Line) -> None:
        """Note the worktree that the session entered. The field is null once it has left."""
        session = self.named_session or line.session_id or self.state.session
        with suppress(DecodeError):
            entered = decode(line.worktree_session, type=wire.WorktreeSession)
            if session and entered.worktree_path:
                folder, main = entered.worktree_path, entered.original_cwd
                add_folder(self.collector, session, folder, is_worktree=True, made_from=main)

    def _read_model_call(self, call: wire.ModelCall, entry: LogEntry) -> None:
        """Read a side request. One line names its model, and a later one its usage."""
        if call.sent and call.sent.model:
            self.state.side_model = call.sent.model
        if call.came and call.came.usage:
            reply = Reply(
                id=entry.id,
                request=call.came.request_id or entry.id,
                model=call.came.model or self.state.side_model,
                usage=to_usage(call.came.usage),
                purpose=Purpose.COMPACTION if call.source == "compact" else Purpose.SIDE,
                output_is_floor=is_lower_bound(call.came.usage),
                **entry.envelope,
            )
            entry.add(reply)

    def _read_progress(self, line: wire.Line, entry: LogEntry) -> None:
        progress = _decode_progress(line.data)
        if progress and progress.type == "hook_progress":
            add_running_hook(line, progress, entry)
        elif progress and memoryview(progress.message)[0] == ord("{"):
            self._read_relayed(_decode_line(progress.message), progress, line, entry)

    def _read_relayed(
        self, inner: wire.Line, progress: wire.Progress, outer: wire.Line, entry: LogEntry
    ) -> None:
        """Read a subagent's message nested in its parent's log. Its own file wins, if it exists."""
        if inner.type not in ("user", "assistant"):
            return
        inner.version = outer.version
        envelope = entry.envelope.copy()
        envelope["at"] = parse_time(inner.timestamp) or envelope["at"]
        envelope["position"] |= LogRank.RELAYED.position(0)
        envelope["agent"] = progress.agent_id or "relayed"
        line_id = envelope["line"] = short_id(inner.uuid) if inner.uuid else entry.id
        relayed = LogEntry(self.collector, entry.session, line_id, entry.cwd, envelope)
        self._read_message(inner, relayed)

    def _read_main_agent(self, record: bytes) -> None:
        """Note the agent that the main thread runs as, through `--agent` or a setting."""
        name = decode(record).get("agentSetting")
        if isinstance(name, str) and self.named_session:
            named = AgentNamed(id=MAIN, agent=MAIN, agent_type=kept_name(name))
            self.collector.add(self.named_session, named)

    def _read_agent_description(self, record: bytes) -> None:
        agent_type = decode(record).get("agentType")
        if isinstance(agent_type, str) and (session := self._session_of_folder()):
            agent = self.name.removeprefix("agent-")
            self.collector.add(session, AgentNamed(id=agent, agent=agent, agent_type=agent_type))

    def _entry(self, line: wire.Line, record: bytes, position: int) -> LogEntry:
        state = self.state
        known = self.named_session or line.session_id or state.session
        state.session = known or self._session_of_folder() or self.name
        state.cwd = line.cwd or state.cwd
        state.last_time = parse_time(line.timestamp) or state.last_time
        origin = line.request_session_id or line.session_id or state.session
        envelope: Envelope = {
            "at": state.last_time,
            "position": position,
            "agent": self._agent(line),
            "line": short_id(line.uuid) if line.uuid else "",
            "origin": "" if origin == state.session else origin,
        }
        line_id = envelope["line"] or content_hash(record.strip())
        return LogEntry(self.collector, state.session, line_id, state.cwd, envelope)

    def _agent(self, line: wire.Line) -> str:
        if self.is_agent_log:
            return line.agent_id or self.name.removeprefix("agent-")
        chains = self.state.sidechains
        if not line.is_sidechain:
            if line.type == "assistant":
                chains.clear()  # In those clients the main thread waits for every subagent.
            return MAIN
        if line.agent_id:
            return line.agent_id
        agent = chains[line.uuid or ""] = chains.get(line.parent_uuid or "", line.uuid or "inline")
        return agent

    def _session_of_folder(self) -> str:
        parts = self.path.parts
        return parts[parts.index("subagents", 1) - 1] if "subagents" in parts[1:] else ""

    def _add_metadata(self, line: wire.Line, entry: LogEntry) -> None:
        """Add the session's metadata: once, and again if the client's version changes."""
        version = line.version or ""
        identity = f"{'agent' if self.is_agent_log else 'main'}:{version}"
        has_metadata = line.cwd or line.type in ("user", "assistant")
        if has_metadata and self.state.announced != entry.session + identity:
            self.state.announced = entry.session + identity
            metadata = SessionMetadata(
                id=identity,
                at=entry.at,
                position=entry.position,
                client=CLIENT_ID,
                version=version,
                cwd=redact(entry.cwd),
                reader=READER_VERSION,
                log="" if self.is_agent_log else str(self.path).encode(errors="replace").decode(),
                # Outside a repository, some clients write HEAD.
                in_repository=line.git_branch not in (None, "", "HEAD"),
            )
            entry.add(metadata)


def _read_system(line: wire.Line, entry: LogEntry) -> None:
    if line.subtype == "api_error":
        entry.add(ApiError(id=entry.id, **entry.envelope))
    elif line.subtype == "stop_hook_summary":
        add_stop_hooks(line, entry)
    elif line.subtype == "microcompact_boundary" and line.microcompact_metadata:
        calls = line.microcompact_metadata.compacted_tool_ids
        entry.add(ResultsCleared(id=entry.id, calls=calls, **entry.envelope))
    elif line.subtype == "compact_boundary":
        about = line.compact_metadata or wire.CompactMetadata()
        compacted = Compacted(
            id=entry.id,
            trigger=about.trigger or "",
            tokens_before=about.pre_tokens,
            tokens_after=about.post_tokens,
            duration_ms=about.duration_ms,
            preserved=tuple(map(short_id, (about.preserved_messages or wire.Preserved()).uuids)),
            **entry.envelope,
        )
        entry.add(compacted)


def _read_title(line: wire.Line, entry: LogEntry) -> None:
    text = line.custom_title or line.ai_title or ""
    title = Title(
        # A session may get an earlier name back, so each line is an event of its own.
        id=f"{entry.position}:{content_hash(text)}",
        position=entry.position,
        text=text,
        author="user" if line.custom_title else "client",
    )
    entry.collector.add_title(entry.session, title)
