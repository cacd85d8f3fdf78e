"""The texts of a conversation's entries, from the client's log or else from the store.

Prompts, replies and summaries are stored whole. The log adds whole inputs and results, edits,
thinking, briefs and what hooks added. A line of the log is used only if it still gives the facts
that were recorded of it, and its text is redacted by the rules of stored text.
"""

import json
import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from difflib import unified_diff
from enum import StrEnum
from itertools import islice
from sqlite3 import Connection

from msgspec import Struct

from ..clients.excerpts import Span, WholeTexts, read_spans
from ..clients.registry import CLIENTS
from ..core.paths import Paths
from ..core.sanitize import one_line
from ..events import types as ev
from ..events.asides import Aside, Edit
from ..events.collector import Rules
from ..events.excerpt import GAP, shorten
from ..events.measures import estimate_tokens
from ..events.precedence import APP_POSITION
from ..events.redaction import scan, secret_hint
from ..events.redaction.fingerprints import mask
from ..signals.records import Call
from ..store.blocks import BODY
from ..store.bookkeeping import name_hash, roots
from ..store.cjk import from_index
from ..store.redacting import known_secrets
from . import read_transaction
from .conversation import Outline
from .conversation_entries import Entry, Kind

MAX_TEXT_CHARS = 200_000
"""Of a longer text from the log, the start and end are given."""

_MAX_COMPARED_LINES = 2_000  # Comparing takes time in proportion to the square of this.
_MAX_THINKING_BYTES = 1_000_000
_LABEL_CHARS = 200
_BATCH = 500
_HEAD_CHARS = 200
_STORED = f"""
SELECT t.key, {BODY} FROM json_each(?) j CROSS JOIN texts t
ON t.session = (SELECT number FROM sessions WHERE id = ?) AND t.key = j.value
"""
# In a stored input, each value follows its name. The longest is what a subagent was asked.
_VALUE = re.compile(r"^\w*: ", re.MULTILINE)
_ASIDES = {
    Kind.THINKING: Aside.THINKING,
    Kind.HOOK: Aside.INJECTION,
    Kind.BRIEF: Aside.CONTEXT,
    Kind.NOTICE: Aside.CONTEXT,
}


class Source(StrEnum):
    LOG = "log"
    STORE = "store"
    MISSING = "missing"
    """It was never stored, and the log no longer has it."""
    PRUNED = "pruned"
    NOT_KEPT = "not_kept"
    """`store.text` was off."""


class Passage(Struct):
    text: str
    source: Source
    is_excerpt: bool = False


class Message(Struct):
    """An entry with its texts, all redacted."""

    entry: Entry
    body: Passage | None = None
    """Its words, or a call's input. None if it has none, or if they are folded."""
    label: str = ""
    """A call's input on one line."""
    result: Passage | None = None
    diff: Passage | None = None
    images: int = 0
    """How many images the log shows in it. They are never read."""
    is_unfolded: bool = False


def messages(
    db: Connection,
    outline: Outline,
    entries: Sequence[Entry],
    rules: Rules,
    unfolded: Container[str] | None = None,
) -> Iterator[Message]:
    """Yield these entries with their texts. `unfolded` has the ids to unfold, and None is all.

    A folded entry takes only a diff or a hook's text from the log. Of calls' results, it
    has only those that went wrong, as stored.
    """
    for start in range(0, len(entries), _BATCH):
        batch = [
            Message(entry, is_unfolded=unfolded is None or entry.id in unfolded)
            for entry in entries[start : start + _BATCH]
        ]
        _Filler(db, outline, rules).fill(batch)
        yield from batch


def messages_in_steps(
    paths: Paths,
    outline: Outline,
    entries: Sequence[Entry],
    rules: Rules,
    unfolded: Container[str] | None = None,
) -> Iterator[Message]:
    """Do as `messages`, for a reader who takes their time: the store is not held open between."""
    for start in range(0, len(entries), _BATCH):
        with read_transaction(paths) as db:
            batch = list(messages(db, outline, entries[start : start + _BATCH], rules, unfolded))
        yield from batch


class _Filler:
    def __init__(self, db: Connection, outline: Outline, rules: Rules) -> None:
        self._db, self._outline, self._rules = db, outline, rules
        self._stored: dict[str, str] = {}
        self._secrets: dict[str, str] = {}
        self._from_log: list[Passage] = []

    def fill(self, batch: list[Message]) -> None:
        session = self._outline.session
        keys = json.dumps([key for each in batch for key in _keys(each.entry)])
        rows = self._db.execute(_STORED, (keys, session.id))
        self._stored = {key: from_index(body) for key, body in rows}
        by_log: dict[tuple[str, bool], list[Message]] = defaultdict(list)
        for message in batch:
            self._from_store(message)
            if _needs_log(message):
                entry = message.entry
                has_own_log = ev.LogRank.of(entry.position) == ev.LogRank.AGENT_LOG
                by_log[entry.agent, has_own_log].append(message)
        for (agent, has_own_log), own in by_log.items():
            self._from_logs(agent if has_own_log else ev.MAIN, own)
        texts = [each.text for each in self._from_log]
        public = f"{session.id} {session.cwd}"
        secrets = {value: kind for value, kind in self._secrets.items() if value not in public}
        secrets |= known_secrets(self._db, session.id, (), texts) if texts else {}
        for passage in self._from_log:
            whole = mask(passage.text, secrets)
            passage.text = shorten(whole, MAX_TEXT_CHARS)
            passage.is_excerpt = len(whole) > MAX_TEXT_CHARS

    def _from_store(self, message: Message) -> None:
        entry = message.entry
        if entry.kind is Kind.CALL:
            call: Call = entry.source
            body = self._stored_passage(entry, entry.key)
            message.label = _label(call, body.text, self._outline.session.cwd or "")
            message.body = body if message.is_unfolded else None
            is_wanted = message.is_unfolded or call.shows_failure or entry.hook_action
            # A successful edit's result only repeats it, and an empty one has no text.
            is_silent = call.output and (call.edited or call.input.plan or not call.output.tokens)
            if call.output and is_wanted and (call.result_key in self._stored or not is_silent):
                message.result = self._stored_passage(entry, call.result_key)
        elif entry.kind in (Kind.PROMPT, Kind.REPLY) or entry.key in self._stored:
            if message.is_unfolded or entry.kind is not Kind.COMPACTION:
                message.body = self._stored_passage(entry, entry.key)
        elif entry.kind in _ASIDES and not entry.outcome and message.is_unfolded:
            message.body = self._stored_passage(entry, "")

    def _stored_passage(self, entry: Entry, key: str) -> Passage:
        if entry.at < self._outline.text_since:
            return Passage("", Source.PRUNED)
        if text := self._stored.get(key):
            # The store does not note a cut. It shows by its mark, in a text near its limit.
            least = 100_000 if entry.kind in (Kind.PROMPT, Kind.REPLY, Kind.COMPACTION) else 0
            has_gap = f"\n{GAP}\n" in text or (f" {GAP} " in text and "\n" not in text)
            return Passage(text, Source.STORE, has_gap and len(text) > least * 0.99)
        return Passage("", Source.MISSING if entry.is_kept else Source.NOT_KEPT)

    def _from_logs(self, agent: str, own: list[Message]) -> None:
        spans = {span for message in own for span in _spans(message)}
        starts = self._outline.turn_starts.get(own[0].entry.agent, [])
        turns = {bisect_right(starts, start) - 1 for start, _ in spans} - {-1}
        spans |= {(starts[turn], starts[turn]) for turn in turns}
        found = WholeTexts(self._rules)
        for path in self._logs_of(agent):
            read_spans(path, agent, spans, found)
        events = {(type(event), event.id): event for _, event in reversed(found.events)}
        for message in own:
            entry = message.entry
            if entry.kind is Kind.CALL:
                self._call_from_log(message, found, events)
            elif entry.kind is Kind.PROMPT:
                message.images = _images(found, entry.source)
            elif text := _aside(found, entry):
                message.body = self._redacted(text)

    def _logs_of(self, agent: str) -> list[str]:
        session, logs = self._outline.session, self._outline.logs
        if agent not in logs:
            client = CLIENTS.get(session.client or "")
            usual = client.thread_logs(session.log or "", agent) if client else []
            logs[agent] = list(filter(os.path.isfile, usual))
        if agent and not logs[agent] and None not in logs:
            logs[None] = list(_imported_logs(self._db, session.id))
        return logs[agent] or (logs[None] if agent else [])

    def _call_from_log(
        self, message: Message, found: WholeTexts, events: dict[tuple[type, str], ev.AnyEvent]
    ) -> None:
        call: Call = message.entry.source
        use, result = events.get((ev.ToolUse, call.id)), events.get((ev.ToolResult, call.id))
        if not (isinstance(use, ev.ToolUse) and use.input.hash == call.input.hash):
            return
        if edits := found.edits.get(call.id):
            message.diff = self._passage("\n".join(self._diff(edits)))
        if not message.is_unfolded:
            return
        if text := found.whole.get(message.entry.key):
            message.body = self._redacted(text)
        if not call.result:
            return
        message.images = _images(found, call.result)
        if (
            result
            and message.result
            and not (message.result.text or call.result_key in found.whole)
        ):
            message.result = None  # It printed nothing.
        # The result of a task that ran in the background is logged apart, and stays as stored.
        if call.result_name == call.id and (text := found.whole.get(call.result_key)):
            whole = self._redacted(text, call.input.holds or use.input.holds)
            stored = self._stored.get(call.result_key, "").partition(GAP)[0].strip()
            same_start = stored and whole.text.lstrip().startswith(stored[:_HEAD_CHARS])
            same_size = (
                isinstance(result, ev.ToolResult)
                and result.output.tokens == call.result.output.tokens
                and result.at == call.result.at
            )
            if same_start or (same_size and (call.finished or _is_masked(stored))):
                message.result = whole

    def _diff(self, edits: list[Edit]) -> Iterator[str]:
        """Yield a diff's lines. Each side is redacted first, as the text of its file."""
        path = None
        for edit in edits:
            if edit.path != path:
                yield f"--- {self._scanned(path := edit.path)}"
            hint = secret_hint(edit.path)
            old, new = (self._scanned(side, hint).splitlines() for side in (edit.old, edit.new))
            if min(len(old), len(new)) > _MAX_COMPARED_LINES:
                yield from ("@@", *(f"-{line}" for line in old), *(f"+{line}" for line in new))
                continue
            # Its line numbers would count from the start of the edit, and not of the file.
            lines = islice(unified_diff(old, new, lineterm=""), 2, None)
            yield from ("@@" if line.startswith("@@") else line for line in lines)

    def _scanned(self, text: str, hint: ev.SecretHint | None = None) -> str:
        scanned = scan(text, hint)
        self._secrets |= scanned.values
        return scanned.text

    def _redacted(self, text: str, hint: ev.SecretHint | None = None) -> Passage:
        return self._passage(self._scanned(text, hint))

    def _passage(self, text: str) -> Passage:
        self._from_log.append(passage := Passage(text, Source.LOG))
        return passage


def _imported_logs(db: Connection, session: str) -> Iterator[str]:
    """Yield a session's logs, whatever they are called. The store has only their paths' hashes."""
    query = "SELECT path_hash FROM sources JOIN sessions s ON s.number = session WHERE s.id = ?"
    wanted = {found for (found,) in db.execute(query, (session,))}
    for root in roots(db):
        paths = (os.path.join(folder, name) for folder, _, names in os.walk(root) for name in names)
        yield from (path for path in (root, *paths) if name_hash(os.fsencode(path)) in wanted)


def _is_masked(stored: str) -> bool:
    """Return whether a stored start can't be compared: it is empty, or has a secret masked."""
    return not stored or "[redacted:" in stored


def _keys(entry: Entry) -> list[str]:
    return [entry.key, entry.source.result_key] if entry.kind is Kind.CALL else [entry.key]


def _needs_log(message: Message) -> bool:
    entry = message.entry
    if not (entry.is_kept and 0 <= entry.position < APP_POSITION):
        return False
    if entry.kind is Kind.CALL:
        return message.is_unfolded or bool(entry.source.input.edits)
    if entry.kind is Kind.HOOK:
        return not entry.outcome
    return entry.kind is Kind.PROMPT or (entry.kind in _ASIDES and message.is_unfolded)


def _spans(message: Message) -> Iterator[Span]:
    entry = message.entry
    yield entry.position, entry.position
    if entry.kind is Kind.CALL and message.is_unfolded and (result := entry.source.result):
        yield result.position, result.position
    elif entry.kind is Kind.THINKING:
        yield entry.position, min(entry.end, entry.position + _MAX_THINKING_BYTES)


def _aside(found: WholeTexts, entry: Entry) -> str:
    """Return the entry's text, if the log has one in its place with its time and size."""
    kind, start = _ASIDES[entry.kind], entry.position
    if entry.kind is not Kind.THINKING:
        texts = [text for at, text in found.asides.get((kind, start), ()) if at == entry.at]
        if entry.kind is not Kind.HOOK:
            return "\n".join(texts)
        sized = [text for text in texts if estimate_tokens(text) == entry.tokens]
        part = entry.id.rpartition(":")[2]
        is_ambiguous = len(set(sized)) > 1 and part.isdigit() and int(part) < len(texts)
        return texts[int(part)] if is_ambiguous else next(iter(sized), "")
    places = (place for own, place in found.asides if own is kind)
    own = [each for p in places if start <= p < entry.end for each in found.asides[kind, p]]
    is_same = sum(estimate_tokens(text) for _, text in own) == entry.tokens
    return "\n\n".join(text for _, text in own) if is_same else ""


def _images(found: WholeTexts, event: ev.AnyEvent) -> int:
    return sum(at == event.at for at, _ in found.asides.get((Aside.IMAGE, event.position), ()))


def _label(call: Call, text: str, cwd: str) -> str:
    """Return a call's input on one line, without its tool's name or the session's folder."""
    inputs = call.input
    if not inputs.command:
        name, _, rest = text.partition(" ")
        text = rest if name and inputs.tool.endswith(name) else text
        text = max(_VALUE.split(text), key=len) if inputs.spawns else text
        paths = inputs.edits or tuple(read.path for read in inputs.reads)
        text = " ".join(paths) if paths and (not inputs.server or not text) else text
    text = (text or inputs.program)[: 10 * _LABEL_CHARS]
    is_path = not inputs.command and len(cwd) > 1
    return one_line(text.replace(f"{cwd}/", "") if is_path else text, _LABEL_CHARS)
