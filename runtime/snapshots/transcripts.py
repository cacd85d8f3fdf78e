"""A sheet straight from a transcript, with no daemon and no store."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ctxstats.clients.claude import wire
from ctxstats.clients.claude.transcript import TranscriptReader, TranscriptState
from ctxstats.core.config import Config
from ctxstats.events.calls import call_text
from ctxstats.events.collector import Collector, Rules, TextKind, text_key
from ctxstats.events.excerpt import clip, excerpt
from ctxstats.events.jsonl import read_lines
from ctxstats.events.profile import Profiles
from ctxstats.events.redaction import Scanned
from ctxstats.events.types import (
    MAIN,
    Client,
    ProjectFound,
    Prompt,
    SecretHint,
    SessionMetadata,
    TaskUpdate,
    ToolResult,
    ToolUse,
)
from ctxstats.runtime.site import Site
from ctxstats.signals.declare import Analysis
from ctxstats.signals.prices import PriceBook
from ctxstats.signals.session import Session, SignalConfig
from msgspec.json import decode

_LONGEST_TEXT = 400_000
_LONGEST_PLAIN_RESULT = 2_000
_MOST_SUBAGENT_BYTES = 20_000_000
# A line with none of these has no prompt, call or result, and is not worth decoding.
_CLUES = (b'"tool_use"', b'"user"', b'"queued_command"', b'"queue-operation"')


def subagent_logs(transcript: Path) -> dict[str, Path]:
    """By agent id, the latest first."""
    logs = list((transcript.with_suffix("") / "subagents").rglob("agent-*.jsonl"))
    logs.sort(key=lambda log: log.stat().st_mtime, reverse=True)
    return {log.stem.removeprefix("agent-"): log for log in logs}


def sheet_of(log: Path, site: Site, now: float) -> Analysis:
    """The agent whose log this is, is the sheet's main thread, and a brief is its prompt."""
    profiles = Profiles.load(site.paths.profiles)
    collector = _Unabridged(profiles, site.config)
    _read(log, _OwnReader(log, collector, TranscriptState()))
    room = _MOST_SUBAGENT_BYTES
    for other in subagent_logs(log).values():
        with suppress(OSError):
            if (room := room - other.stat().st_size) > 0:
                _read(other, TranscriptReader(other, collector, TranscriptState()))
    unpriced = PriceBook({}, lambda *_: None)
    session = Session(log.stem, SignalConfig(profiles, unpriced, site.config.signals))
    session.apply(
        e for _, e in collector.events if isinstance(e, Prompt | ToolUse | ToolResult | TaskUpdate)
    )
    top = str(site.top)
    where = SessionMetadata(id="main", client=Client.CLAUDE, cwd=top)
    session.apply([where, ProjectFound(id=top, project=str(site.project), checkout=top)])
    return Analysis(session, now, collector.quote)


def _read(log: Path, reader: TranscriptReader) -> None:
    offset = 0
    with log.open("rb") as file:
        for line in file:
            if any(clue in line for clue in _CLUES):
                read_lines(reader, reader.collector, line, offset)
            offset += len(line)


class _Unabridged(Collector):
    """Keeps prompts and plans whole, and redacts only the few texts that are quoted."""

    def __init__(self, profiles: Profiles, config: Config) -> None:
        super().__init__(Rules(profiles, config))
        self._whole: dict[str, tuple[TextKind, str]] = {}

    def scan(self, session: str, text: str, source: SecretHint | None = None) -> Scanned:
        return Scanned("", {}, {})

    def add_text(
        self,
        session: str,
        kind: TextKind,
        name: str,
        at: float,
        text: str,
        source: SecretHint | None = None,
        longest: int = 0,
    ) -> Mapping[str, str]:
        is_bulk = kind is TextKind.RESULT and len(text) > _LONGEST_PLAIN_RESULT
        if kind is not TextKind.REPLY and not is_bulk:
            self._whole[text_key(kind, name)] = kind, text
        return {}

    def quote(self, key: str) -> str | None:
        if key not in self._whole:
            return None
        kind, text = self._whole[key]
        return excerpt(text, failed=True) if kind is TextKind.ERROR else clip(text, _LONGEST_TEXT)


class _OwnReader(TranscriptReader):
    def _agent(self, line: wire.Line) -> str:
        return MAIN if self.is_agent_log else super()._agent(line)

    def read(self, record: bytes, offset: int) -> None:
        """The recorder keeps only the ends of a long plan, so take it again from its line."""
        known = len(self.collector.events)
        super().read(record, offset)
        for session, event in self.collector.events[known:]:
            if isinstance(event, ToolUse) and event.input.plan and event.agent == MAIN:
                message = decode(decode(record, type=wire.Line).message, type=wire.Message)
                for block in message.content or ():
                    if isinstance(block, wire.Block) and block.id == event.id:
                        text = call_text(block.name, block.input).text
                        self.collector.add_text(session, TextKind.COMMAND, event.id, event.at, text)
