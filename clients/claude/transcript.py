"""Reads a Claude Code transcript, line by line, from any client since 1.0."""

import re
from contextlib import suppress
from pathlib import PurePath

import msgspec
from ctxstats.clients.claude import wire
from ctxstats.clients.claude.attachments import add_hook_run, add_stop_hooks, read_attachment
from ctxstats.clients.claude.costs import add_client_cost
from ctxstats.clients.claude.messages import Conversation, read_assistant, read_queued, read_user
from ctxstats.clients.claude.requests import billed, is_floor
from ctxstats.events.folders import note_folder
from ctxstats.events.harvest import READER_VERSION, Harvest
from ctxstats.events.lines import parse_time
from ctxstats.events.place import Envelope, Place
from ctxstats.events.redaction import redact
from ctxstats.events.shapes import UUID, Typed
from ctxstats.events.sizes import digest, short_id
from ctxstats.events.types import (
    MAIN,
    AgentNamed,
    ApiError,
    Client,
    Compacted,
    Purpose,
    Reply,
    Tier,
    Title,
    Whereabouts,
)
from msgspec import Struct, field
from msgspec.json import Decoder, decode

_TITLES = ("ai-title", "custom-title")
_QUEUE = "queue-operation"
_TYPES = ("user", "assistant", "attachment", "system", "progress", "cost-state", _QUEUE, *_TITLES)

_IS_WORKTREE = re.compile(rb'"isWorktree": ?true')
_MEMORY_FOLDER = re.compile(rb"projects[/\\]{1,2}([\w-]{1,255})[/\\]{1,2}memory[/\\]")

_decode_line = Decoder(wire.Line).decode
_decode_type = Decoder(Typed).decode
_decode_message = Decoder(wire.Message | None).decode


class TranscriptState(Struct):
    """All that is needed to resume halfway through a file."""

    conversation: Conversation = field(default_factory=Conversation)
    session: str = ""
    cwd: str = ""
    last_time: float = 0.0
    announced: str = ""
    side_model: str = ""
    sidechains: dict[str, str] = {}
    """The agent of each line of the running inline subagents: clients of 1.0 give no agent id."""


class TranscriptReader:
    def __init__(self, path: PurePath, harvest: Harvest, state: TranscriptState) -> None:
        self.path = path
        self.harvest = harvest
        self.state = state
        self.is_agent_log = path.name.startswith("agent-") or path.name.endswith(".record")
        self.name = path.name.partition(".")[0]
        # The client resumes a session by its file's name, whatever copied lines say.
        self.named_session = self.name if UUID.fullmatch(self.name) else ""

    def read(self, record: bytes, offset: int) -> None:
        try:
            line = _decode_line(record)
        except msgspec.ValidationError:
            if _decode_type(record).type in _TYPES:
                raise
            return
        if line.type in _TYPES:
            tier = Tier.AGENT_LOG if self.is_agent_log else Tier.MAIN_LOG
            before = self.state.cwd
            place = self._place(line, record, tier.position(offset))
            self._read_line(line, record, place)
            if before and place.cwd != before:
                note_folder(self.harvest, place.session, place.cwd)
        elif line.type == "worktree-state":
            self._read_worktree(line)
        elif self.path.name.endswith(".meta.json"):
            self._read_agent_description(record)
        elif not line.type:
            raise ValueError("not a transcript line: it has no type")

    def _read_line(self, line: wire.Line, record: bytes, place: Place) -> None:
        if line.type in ("user", "assistant"):
            self._read_message(line, place)
        elif line.type == "attachment":
            self._read_attachment(line, place)
        elif line.type == "system":
            _read_system(line, place)
        elif line.type == "progress":
            self._read_progress(line, place)
        elif line.type == "cost-state":
            add_client_cost(record, place)
        elif line.type == _QUEUE:
            self.state.conversation.queue.read(line, place)
        elif line.type in _TITLES:
            _read_title(line, place)
        self._announce(line, place)

    def _read_message(self, line: wire.Line, place: Place) -> None:
        message = _decode_message(line.message)
        if message is None:
            raise ValueError(f"a line of type {line.type} has no message")
        read = read_user if line.type == "user" else read_assistant
        read(line, message, place, self.state.conversation)

    def _read_attachment(self, line: wire.Line, place: Place) -> None:
        kind = str(_decode_type(line.attachment).type)
        if kind == "model_call":
            self._read_model_call(decode(line.attachment, type=wire.ModelCall), place)
        elif kind == "queued_command":
            read_queued(line, place, self.state.conversation)
        else:
            read_attachment(kind, line, place)
        if kind == "environment" and _IS_WORKTREE.search(memoryview(line.attachment)):
            note_folder(self.harvest, place.session, place.cwd, is_worktree=True)
        elif kind == "prompt_snapshot" and (
            memory := _MEMORY_FOLDER.search(memoryview(line.attachment))
        ):
            note_folder(self.harvest, place.session, place.cwd, memory_slug=memory[1].decode())

    def _read_worktree(self, line: wire.Line) -> None:
        """It is null once the session has left the worktree."""
        session = self.named_session or line.session_id or self.state.session
        with suppress(msgspec.DecodeError):
            entered = decode(line.worktree_session, type=wire.WorktreeSession)
            if session and entered.worktree_path:
                folder, main = entered.worktree_path, entered.original_cwd
                note_folder(self.harvest, session, folder, is_worktree=True, made_from=main)

    def _read_model_call(self, call: wire.ModelCall, place: Place) -> None:
        """A request outside the conversation: one line names its model, a later one its usage."""
        if call.sent and call.sent.model:
            self.state.side_model = call.sent.model
        if call.came and call.came.usage:
            reply = Reply(
                id=place.id,
                request=call.came.request_id or place.id,
                model=call.came.model or self.state.side_model,
                usage=billed(call.came.usage),
                purpose=Purpose.COMPACTION if call.source == "compact" else Purpose.SIDE,
                output_is_floor=is_floor(call.came.usage, None),
                **place.envelope,
            )
            place.add(reply)

    def _read_progress(self, line: wire.Line, place: Place) -> None:
        progress = decode(line.data, type=wire.Progress | None)
        if progress is None:
            return
        if progress.type == "hook_progress":
            add_hook_run(place.id, progress.hook_event, progress.command, None, place)
        elif bytes(progress.message).startswith(b"{"):
            self._read_relayed(_decode_line(progress.message), progress, line, place)

    def _read_relayed(
        self, inner: wire.Line, progress: wire.Progress, outer: wire.Line, place: Place
    ) -> None:
        """A subagent's message nested in its parent's log. Its own file wins, if that exists."""
        if inner.type not in ("user", "assistant"):
            return
        inner.version = outer.version
        envelope = place.envelope.copy()
        envelope["at"] = parse_time(inner.timestamp) or envelope["at"]
        envelope["position"] |= Tier.RELAYED.position(0)
        envelope["agent"] = progress.agent_id or "relayed"
        line_id = envelope["line"] = short_id(inner.uuid) if inner.uuid else place.id
        self._read_message(inner, Place(self.harvest, place.session, line_id, place.cwd, envelope))

    def _read_agent_description(self, record: bytes) -> None:
        agent_type = decode(record).get("agentType")
        if isinstance(agent_type, str) and (session := self._session_of_folder()):
            agent = self.name.removeprefix("agent-")
            self.harvest.add(session, AgentNamed(id=agent, agent=agent, agent_type=agent_type))

    def _place(self, line: wire.Line, record: bytes, position: int) -> Place:
        state = self.state
        state.session = (
            self.named_session
            or line.session_id
            or state.session
            or self._session_of_folder()
            or self.name
        )
        state.cwd = line.cwd or state.cwd
        state.last_time = parse_time(line.timestamp) or state.last_time
        origin = line.request_session_id or line.session_id or state.session
        envelope = Envelope(
            at=state.last_time,
            position=position,
            agent=self._agent(line),
            line=short_id(line.uuid) if line.uuid else "",
            origin="" if origin == state.session else origin,
        )
        line_id = envelope["line"] or digest(record.strip())
        return Place(self.harvest, state.session, line_id, state.cwd, envelope)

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

    def _announce(self, line: wire.Line, place: Place) -> None:
        """Say where the session runs: once, and again if the client's version changes."""
        version = line.version or ""
        identity = f"{'agent' if self.is_agent_log else 'main'}:{version}"
        if not (line.cwd or line.type in ("user", "assistant")):
            return
        if self.state.announced != place.session + identity:
            self.state.announced = place.session + identity
            whereabouts = Whereabouts(
                id=identity,
                at=place.envelope["at"],
                position=place.envelope["position"],
                client=Client.CLAUDE,
                version=version,
                cwd=redact(place.cwd),
                reader=READER_VERSION,
                log="" if self.is_agent_log else str(self.path).encode(errors="replace").decode(),
                # Outside a repository, some clients write HEAD.
                in_repository=line.git_branch not in (None, "", "HEAD"),
            )
            place.add(whereabouts)


def _read_system(line: wire.Line, place: Place) -> None:
    if line.subtype == "api_error":
        place.add(ApiError(id=place.id, **place.envelope))
    elif line.subtype == "stop_hook_summary":
        add_stop_hooks(line, place)
    elif line.subtype == "compact_boundary":
        about = line.compact_metadata or wire.CompactMetadata()
        compacted = Compacted(
            id=place.id,
            trigger=about.trigger or "",
            tokens_before=about.pre_tokens,
            tokens_after=about.post_tokens,
            duration_ms=about.duration_ms,
            preserved=tuple(map(short_id, (about.preserved_messages or wire.Preserved()).uuids)),
            **place.envelope,
        )
        place.add(compacted)


def _read_title(line: wire.Line, place: Place) -> None:
    text = line.custom_title or line.ai_title or ""
    title = Title(
        # A session may get an earlier name back, so each line is an event of its own.
        id=f"{place.envelope['position']}:{digest(text)}",
        position=place.envelope["position"],
        text=text,
        author="user" if line.custom_title else "client",
    )
    place.harvest.title(place.session, title)
