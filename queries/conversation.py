"""A session's conversation, as an outline of entries without their texts.

`conversation_texts.py` gives the texts of any slice. The outline needs only the session's events
and its stored costs: it runs no model of the context, and opens no log.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import cached_property
from operator import add, attrgetter
from sqlite3 import Connection
from typing import Any, NamedTuple, cast

from msgspec import Struct

from ..clients.registry import CLIENTS
from ..core.errors import UserError
from ..core.garbage import garbage_collector_paused
from ..events import types as ev
from ..events.collector import TextKind, prompt_name, text_key
from ..events.precedence import APP_POSITION, is_full_log, is_provisional
from ..signals.analysis.context.tree import Tree, difference
from ..signals.records import Call
from ..signals.report import Overview
from ..signals.session import app_copies
from ..store.rows import decode_events
from ..store.sessions import OVERVIEW_COLUMNS, overview_of_row

_KINDS = """(
'prompt', 'reply', 'tool_use', 'tool_result', 'call_started', 'call_finished', 'task_update',
'hook_run', 'injection', 'context', 'compacted', 'api_error', 'follows', 'rolled_back',
'turn_started', 'agent_named', 'whereabouts'
)"""
# Most runs of other hooks change nothing that a reader would see.
_OF_SESSION = f"""
FROM events WHERE session = ? AND kind IN {_KINDS}
AND (kind != 'hook_run' OR instr(facts, '"failed"') OR instr(facts, '"rewrote_to"'))
"""
_EVENTS = f"SELECT 0, kind, id, at, position, facts {_OF_SESSION} AND +number > ? AND copied = ?"
_LOW_BITS = 0xFFFFFF
# An event that is replaced, deleted, masked or found to be a copy changes one of these.
_CHECKSUM = f"""
SELECT count(*), total(position & {_LOW_BITS}), total(copied), total(length(facts))
{_OF_SESSION} AND +number <= ?
"""
_MAX_DEPTH = 50
_BLANK_TOKENS = 2  # A reply of white space has these, and no text.
_LAST_ENTRY_BYTES = 1_000_000
_NO_WORDS = prompt_name("")
_by_position = attrgetter("position")


class Kind(StrEnum):
    PROMPT = "prompt"
    REPLY = "reply"
    THINKING = "thinking"
    CALL = "call"
    AGENT = "agent"
    """The head of a subagent that no known call started."""
    BRIEF = "brief"
    """What a subagent was asked."""
    NOTICE = "notice"
    """The report of a background task."""
    COMPACTION = "compaction"
    HOOK = "hook"
    """Text that a hook added or, with an outcome, a hook that failed."""
    INTERRUPT = "interrupt"
    ERROR = "error"


class Entry(Struct, eq=False, gc=False):
    """One step of a conversation. Of its dollars, only `cost_usd` adds up across entries."""

    id: str
    """It stays the same as the session grows."""
    kind: Kind
    at: float
    agent: str
    position: int
    source: Any
    """The event or `Call` that it stands for."""
    key: str = ""
    """The key of its stored text."""
    request: str | None = None
    """The request that wrote it."""
    name: str = ""
    """A call's tool, a hook's event, a compaction's trigger, an error's status."""
    outcome: str | None = None
    duration_ms: float | None = None
    tokens: int | None = None
    """The size of its text, or of a call's result. For a compaction, the context's before it."""
    tokens_after: int | None = None
    plugin: str = ""
    """The plugin whose hook added it, refused it or rewrote it, where that is known."""
    hook_action: str | None = None
    """What a hook did to a call: `refused`, `redirected` or `rewrote`."""
    is_billed: bool = False
    """Whether its request's cost stands here. It stands at one entry of each request."""
    cost_usd: float | None = None
    carry_usd: float | None = None
    """The part of later requests' costs that paid for sending its result again."""
    agent_type: str | None = None
    """With `agent_usd`, at an entry under which a subagent nests."""
    agent_usd: float | None = None
    """The sum of `cost_usd` over all that nests under it."""
    depth: int = 0
    parent: str | None = None
    is_rewound: bool = False
    is_copied: bool = False
    """Whether a fork copied it from another session, which bears its cost."""
    end: int = 0
    """The position of its agent's next entry. Thinking may span the lines up to there."""
    is_kept: bool = True
    """False where the user had text turned off, or has pruned it. The log is then not read."""


class _Loaded(NamedTuple):
    """The events up to the number `last`."""

    last: int
    checksum: tuple[float, ...]
    own: list[ev.AnyEvent]
    copied: list[ev.AnyEvent]


class Outline:
    """A session's entries in reading order. A subagent's follow the call that started it."""

    def __init__(
        self, session: Overview, entries: list[Entry], loaded: _Loaded, built: "_Builder"
    ) -> None:
        self.session, self.entries = session, entries
        self.text_since = built.text_since
        self.turn_starts = built.turn_starts
        """For each agent, the positions of the lines that a reader needs before a turn's others."""
        self.other_usd = None
        """What the session was billed beyond its entries, as for titles and unlogged requests."""
        if session.cost_usd is not None:
            self.other_usd = max(session.cost_usd - sum(e.cost_usd or 0 for e in entries), 0)
        self.logs: dict[str | None, list[str]] = {}
        """Each agent's files, once they were looked for. Under None are all that were imported."""
        self._loaded = loaded
        self._row: object = None  # The session's row, which changes whenever its entries can.

    def index_of(self, name: str) -> int | None:
        """Return where an entry is, given its id, a call's or request's id, or a text's key."""
        return self._indexes.get(name)

    @cached_property
    def _indexes(self) -> dict[str, int]:
        found: dict[str, int] = {}
        for index, entry in enumerate(self.entries):
            names = [entry.id, entry.key, entry.request]
            if isinstance(call := entry.source, Call):
                results = {call.id, call.result_name, *(each.result for each in call.updates)}
                names += [call.id, *(text_key(TextKind.RESULT, each) for each in results)]
            for name in filter(None, names):
                found.setdefault(name, index)
        return found

    def index_near(self, key: str, at: float) -> int | None:
        """Return the entry of a stored text or, for one that has none, the nearest in time."""
        if (index := self.index_of(key)) is not None:
            return index
        after = bisect_left(self._by_time, (at,))
        near = self._by_time[max(after - 1, 0) : after + 1]
        return min(near, key=lambda each: abs(each[0] - at))[-1] if near else None

    @cached_property
    def _by_time(self) -> list[tuple[float, bool, int]]:
        """The entries' times and indexes. Of those at one moment, a call comes first."""
        return sorted((e.at, e.kind is not Kind.CALL, n) for n, e in enumerate(self.entries))

    @property
    def last_event(self) -> int:
        """The number of the store's last event when this was read."""
        return self._loaded.last


def outline(db: Connection, session: str, earlier: Outline | None = None) -> Outline:
    """Return a session's outline. Given an `earlier` one, only the events since then are read.

    That same object is returned if nothing has changed. New requests and calls have no cost until
    the writer has recomputed the session.
    """
    columns = f"number, text_since, revision, stale, streamed IS NULL, {OVERVIEW_COLUMNS}"
    row = db.execute(f"SELECT {columns} FROM sessions s WHERE id = ?", (session,)).fetchone()
    if not row:
        raise UserError(f"The session {session} is not in the store.")
    number, text_since, overview = row[0], row[1], overview_of_row(row[5:])
    if earlier and earlier.session.id != session:
        earlier = None
    if earlier and earlier._row == row:
        return earlier
    with garbage_collector_paused():
        loaded = _load(db, number, earlier._loaded if earlier else None)
        built = _Builder(db, number, overview, text_since)
        found = Outline(overview, built.entries(loaded), loaded, built)
    found._row = row
    return found


def _load(db: Connection, number: int, known: _Loaded | None) -> _Loaded:
    if not known or db.execute(_CHECKSUM, (number, known.last)).fetchone() != known.checksum:
        known = _Loaded(0, (0, 0, 0, 0), [], [])
    [(last, shares)] = db.execute(
        "SELECT (SELECT coalesce(max(number), 0) FROM events), shares FROM sessions "
        "WHERE number = ?",
        (number,),
    )
    own = db.execute(_EVENTS, (number, known.last, 0)).fetchall()
    copied = db.execute(_EVENTS, (number, known.last, 1)).fetchall() if shares else []
    rows = own + copied
    places, sizes = sum(row[4] & _LOW_BITS for row in rows), sum(len(row[5]) for row in rows)
    checksum = tuple(map(add, known.checksum, (len(rows), places, len(copied), sizes)))
    own, copied = decode_events(own)[0], decode_events(copied)[0]
    return _Loaded(last, checksum, known.own + own, known.copied + copied)


class _Exchange(Struct, eq=False):
    """A prompt or a reply with the events that follow it, in the shape of an item of `Tree`."""

    source: ev.AnyEvent
    line: str
    kind: str
    reply: str | None
    events: list[ev.AnyEvent]


class _Builder:
    def __init__(self, db: Connection, number: int, session: Overview, text_since: float) -> None:
        self._db, self._number, self._session = db, number, session
        self.text_since = text_since
        self.turn_starts: dict[str, list[int]] = defaultdict(list)
        self._keys = {key for (key,) in self._rows("SELECT key FROM texts")}
        self._events: dict[type, list[Any]] = defaultdict(list)

    def _rows(self, select: str, more: str = "") -> Iterator[Any]:
        return self._db.execute(f"{select} WHERE session = ? {more}", (self._number,))

    def entries(self, loaded: _Loaded) -> list[Entry]:
        events = _counting(loaded.own + loaded.copied)
        for event in events:
            self._events[type(event)].append(event)
        for start in sorted(self._events[ev.TurnStarted], key=_by_position):
            self.turn_starts[start.agent].append(start.position)
        copied, rewound = (
            set(map(id, loaded.copied)),
            _rewound(events, self._events[ev.Follows] + self._events[ev.RolledBack]),
        )
        threads: dict[str, list[Entry]] = defaultdict(list)
        unplaced: list[Entry] = []
        for entry in (*self._replies(), *self._calls(), *self._others(), *self._from_the_client()):
            own = id(entry.source.use if entry.kind is Kind.CALL else entry.source)
            entry.is_copied, entry.is_rewound = own in copied, own in rewound
            (unplaced if entry.position < 0 else threads[entry.agent]).append(entry)
        for thread in threads.values():
            thread.sort(key=_by_position)
            _mark_ends(thread)
        for entry in sorted(unplaced, key=attrgetter("at")):
            _insert_by_time(threads[entry.agent], entry)
        self._add_costs(threads.values())
        for thread in threads.values():
            self._mark_kept(thread)
        return self._nested(threads)

    def _replies(self) -> Iterator[Entry]:
        """Yield what the model thought and said. A text is named by its line, or by its words."""
        named, wordy = set(), []
        for reply in self._events[ev.Reply]:
            if reply.thinking_tokens:
                yield _entry(
                    Kind.THINKING, reply, request=reply.request, tokens=reply.thinking_tokens
                )
            if (key := f"reply:{reply.id}") in self._keys:
                named.add(key)
                yield _entry(Kind.REPLY, reply, key=key, request=reply.request)
            elif reply.words or reply.prose_tokens > (reply.thinking_tokens or 0) + _BLANK_TOKENS:
                wordy.append(reply)
        loose = []
        if any(key.startswith("reply:") and key not in named for key in self._keys):
            rows = self._rows("SELECT key, at FROM texts", "AND kind = 'reply' ORDER BY at, number")
            loose = [(key, at) for key, at in rows if key not in named]
        yield from self._paired(wordy, loose)

    def _paired(self, replies: list[ev.Reply], texts: list[tuple[str, float]]) -> Iterator[Entry]:
        """Give each text to the reply of the same turn that was being written at its time."""
        client = CLIENTS.get(self._session.client or "")
        scope = client.turn_prefix_length if client else 0
        turns: dict[str, list[ev.Reply]] = defaultdict(list)
        said: dict[str, list[tuple[str, float]]] = defaultdict(list)
        for reply in sorted(replies, key=attrgetter("at", "position")):
            turns[reply.request[:scope]].append(reply)
        for key, at in texts:
            said[key.partition(":")[2][:scope]].append((key, at))
        silent = {id(reply): reply for reply in replies}
        for turn, own in said.items():
            times = [reply.at for reply in turns[turn]]
            for place, (key, at) in enumerate(own):
                index = place if len(own) == len(times) else bisect_right(times, at) - 1
                if index < 0:
                    yield Entry(key, Kind.REPLY, at, ev.MAIN, -1, None, key)
                    continue
                by = turns[turn][index]
                silent.pop(id(by), None)
                yield Entry(key, Kind.REPLY, at, by.agent, by.position, by, key, by.request)
        for reply in silent.values():
            yield _entry(Kind.REPLY, reply, key=f"reply:{reply.id}", request=reply.request)

    def _calls(self) -> Iterator[Entry]:
        has_log = bool(self._events[ev.Reply] or self._events[ev.Prompt])
        calls: dict[str, Call] = {}
        fields = {ev.ToolUse: "use", ev.ToolResult: "result"}
        for kind, field in (
            fields | {ev.CallStarted: "started", ev.CallFinished: "finished"}
        ).items():
            for event in self._events[kind]:
                if (call := calls.get(event.id)) is None:
                    call = calls[event.id] = Call(event.id, session_has_log=has_log)
                setattr(call, field, event)
        for run in self._events[ev.HookRun]:
            if run.call in calls:
                calls[run.call].hook_runs += (run,)
        updates = defaultdict(list)
        for update in self._events[ev.TaskUpdate]:
            updates[update.task].append(update)
        rows = self._rows("SELECT id, result_tokens, carry_usd FROM calls")
        costs = {row[0]: row for row in rows}
        for call in calls.values():
            if updates:
                call.updates = updates.get(call.task, ())
            call.merge()
            if call.known:
                yield call_entry(call, *costs.get(call.id, (None, None, None))[1:])

    def _others(self) -> Iterator[Entry]:
        for each in self._events[ev.Prompt]:
            yield _entry(Kind.PROMPT, each, key=f"prompt:{each.text}", tokens=each.tokens)
        for each in self._events[ev.Injection]:
            key, tokens = f"summary:{each.id}", each.tokens
            yield _entry(
                Kind.HOOK, each, key=key, name=each.hook, plugin=each.plugin, tokens=tokens
            )
        for each in self._events[ev.HookRun]:
            if each.failed:
                entry = _entry(Kind.HOOK, each, name=each.hook, plugin=each.plugin)
                entry.outcome, entry.duration_ms = ev.Outcome.FAILED, each.duration_ms
                yield entry
        for each in self._events[ev.ApiError]:
            yield _entry(Kind.ERROR, each, key=f"result:{each.id}", name=str(each.status or ""))

    def _from_the_client(self) -> Iterator[Entry]:
        summaries = []
        for each in self._events[ev.Context]:
            if each.material is ev.ContextKind.SUMMARY:
                summaries.append(each)
            elif each.material is ev.ContextKind.BRIEF:
                yield _entry(Kind.BRIEF, each, tokens=each.tokens)
            elif each.material is ev.ContextKind.INTERRUPT:
                yield _entry(Kind.INTERRUPT, each)
            elif each.material is ev.ContextKind.NOTICE and each.name == ev.Notice.TASK:
                yield _entry(Kind.NOTICE, each, tokens=each.tokens)
        yield from _compactions(self._events[ev.Compacted], summaries)

    def _add_costs(self, threads: Iterable[list[Entry]]) -> None:
        """Put each request's cost at its first entry that is not thinking, if it has one."""
        bearers: dict[str, Entry] = {}
        compactions = []
        for entry in (entry for thread in threads for entry in thread if not entry.is_copied):
            if entry.kind is Kind.COMPACTION:
                compactions.append(entry)
            elif entry.request and bearers.setdefault(entry.request, entry).kind is Kind.THINKING:
                bearers[entry.request] = entry
        for reply in self._events[ev.Reply]:
            if reply.purpose is ev.Purpose.COMPACTION and reply.request not in bearers:
                free = [each for each in compactions if not each.request]
                if nearest := min(free, key=lambda each: abs(each.at - reply.at), default=None):
                    nearest.request, bearers[reply.request] = reply.request, nearest
        costs = dict(self._rows("SELECT id, cost_usd FROM requests"))
        for request, entry in bearers.items():
            entry.is_billed, entry.cost_usd = True, costs.get(request)

    def _mark_kept(self, thread: list[Entry]) -> None:
        """Mark where text is kept. An entry whose text is never stored goes by its neighbour."""
        telling = (Kind.PROMPT, Kind.CALL, Kind.REPLY)
        no_words = text_key(TextKind.PROMPT, _NO_WORDS)
        is_kept = next((e.key in self._keys for e in thread if e.kind in telling), bool(self._keys))
        for entry in thread:
            if entry.key == no_words:
                is_kept = bool(self._keys)
            elif entry.kind in telling:
                is_kept = entry.key in self._keys
            entry.is_kept = is_kept and entry.at >= self.text_since

    def _nested(self, threads: dict[str, list[Entry]]) -> list[Entry]:
        main = threads.pop(ev.MAIN, [])
        types = {each.agent: each.agent_type for each in self._events[ev.AgentNamed]}
        under = _subagents(main, threads)
        ordered: list[Entry] = []

        def append(thread: list[Entry], parent: Entry | None) -> None:
            for entry in thread:
                ordered.append(entry)
                if parent:
                    entry.depth, entry.parent = parent.depth + 1, parent.id
                    entry.is_rewound |= parent.is_rewound
                if (agent := under.get(entry.id)) in threads and entry.depth < _MAX_DEPTH:
                    first = len(ordered)
                    append(threads.pop(agent), entry)
                    asked = entry.source.input.spawns if entry.source else ""
                    entry.agent_type = types.get(agent) or asked or "subagent"
                    costs = [each.cost_usd for each in ordered[first:] if each.is_billed]
                    if costs and None not in costs:
                        entry.agent_usd = sum(filter(None, costs))

        append(main, None)
        while threads:  # Agents that are nested too deeply, or that name each other.
            append(threads.pop(next(iter(threads))), None)
        return ordered


def _subagents(main: list[Entry], threads: dict[str, list[Entry]]) -> dict[str, str]:
    """Return the agent under each entry's id. One that no call started gets a head in `main`."""
    starts = [e for thread in (main, *threads.values()) for e in thread if _spawns(e)]
    starts.sort(key=attrgetter("at"))
    under: dict[str, str] = {}
    for entry in starts:
        result = entry.source.result
        if result and result.spawned in threads and result.spawned not in under.values():
            under[entry.id] = result.spawned
    for agent in sorted(threads.keys() - under.values(), key=lambda each: threads[each][0].at):
        began = threads[agent][0].at
        free = (e for e in starts if e.id not in under and _may_start(e, agent, began))
        if not (head := next(free, None)):
            head = Entry(f"agent:{agent}", Kind.AGENT, began, ev.MAIN, -1, None)
            _insert_by_time(main, head)
        under[head.id] = agent
    return under


def _rewound(events: list[ev.AnyEvent], markers: list[Any]) -> set[int]:
    """Return the `id()` of each event that a rewind took out of its agent's conversation."""
    trees: dict[str, Tree] = defaultdict(Tree)
    rewound: set[Any] = set()
    lines = [event for event in events if isinstance(event, ev.LogEvent)] if markers else []
    # The sort is stable, so a line's link comes before what the line says.
    for event in sorted(markers + lines, key=_by_position):
        tree, kind = trees[event.agent], type(event)
        before = tree.tip
        latest: Any = before.item
        if kind is ev.Prompt:
            tree.add(cast(Any, _Exchange(event, event.line, "prompts", None, [event])))
        elif kind is ev.Reply and not (latest and latest.reply == event.request):
            tree.add(cast(Any, _Exchange(event, event.line, "", event.request, [event])))
        elif kind is ev.Follows or kind is ev.RolledBack:
            if kind is ev.Follows:
                tree.follow(event)
            else:
                tree.roll_back(event.prompts)
            left, entered = difference(before, tree.tip)
            rewound.update(left)
            rewound.difference_update(entered)
        else:
            tree.note_line(event.line)
            if latest:
                latest.events.append(event)
    return {id(event) for exchange in rewound for event in exchange.events}


def _counting(events: list[ev.AnyEvent]) -> list[ev.AnyEvent]:
    """Drop the events that a better source repeats, as `Session.apply` does."""
    metadata = [event for event in events if type(event) is ev.SessionMetadata]
    if any(is_full_log(each) for each in metadata):
        events = [event for event in events if not is_provisional(event)]
    if max(map(_by_position, events), default=0) < APP_POSITION:
        return events
    copies = set(map(id, app_copies(events)))
    return [event for event in events if id(event) not in copies]


def _entry(kind: Kind, event: ev.Event, **facts: Any) -> Entry:  # noqa: ANN401
    return Entry(f"{kind}:{event.id}", kind, event.at, event.agent, event.position, event, **facts)


def call_entry(call: Call, tokens: int | None, carry_usd: float | None) -> Entry:
    output, position = call.output, -1 if call.position is None else call.position
    entry = Entry(f"call:{call.id}", Kind.CALL, call.at, call.agent, position, call)
    entry.key, entry.request = f"command:{call.id}", call.use.request if call.use else None
    entry.name, entry.outcome, entry.carry_usd = call.input.tool, call.outcome, carry_usd
    if output:
        entry.tokens = output.tokens if tokens is None else tokens
        entry.duration_ms = call.duration_ms
        if entry.duration_ms is None and not call.task:
            entry.duration_ms = call.elapsed_ms
        entry.plugin = call.decided_by or output.hook_plugin
        if call.outcome is not output.outcome:
            entry.hook_action, entry.outcome = "rewrote", output.outcome
        elif output.by_hook:
            is_redirect = output.outcome is ev.Outcome.SUBSTITUTED
            entry.hook_action = "redirected" if is_redirect else "refused"
    return entry


def _compactions(boundaries: list[ev.Compacted], summaries: list[ev.Context]) -> Iterator[Entry]:
    """Yield each compaction with the summary that follows it. Either may be logged alone."""
    waiting: dict[str, Entry] = {}
    for each in sorted([*boundaries, *summaries], key=_by_position):
        if isinstance(each, ev.Compacted):
            entry = _entry(Kind.COMPACTION, each, name=each.trigger, duration_ms=each.duration_ms)
            entry.tokens, entry.tokens_after = each.tokens_before, each.tokens_after
            waiting[each.agent] = entry
            yield entry
        else:
            key = f"summary:{each.id.rpartition(':')[0]}"
            if boundary := waiting.pop(each.agent, None):
                boundary.key = key
            else:
                yield _entry(Kind.COMPACTION, each, key=key)


def _mark_ends(thread: list[Entry]) -> None:
    end = here = thread[-1].position + _LAST_ENTRY_BYTES
    for entry in reversed(thread):
        if entry.position < here:
            end, here = here, entry.position
        entry.end = end


def _insert_by_time(thread: list[Entry], entry: Entry) -> None:
    index = len(thread)
    while index and thread[index - 1].at > entry.at:
        index -= 1
    thread.insert(index, entry)


def _spawns(entry: Entry) -> bool:
    return entry.kind is Kind.CALL and bool(entry.source.input.spawns)


def _may_start(entry: Entry, agent: str, began: float) -> bool:
    """Return whether a call that names no subagent was under way when this one began."""
    result = entry.source.result
    if entry.agent == agent or entry.at > began:
        return False
    # A call may return at once, a moment before its subagent's first line.
    return not result or (not result.spawned and entry.source.executed and result.at + 2 >= began)
