"""Turns a session's events into entries in reading order, with their costs and subagents."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter
from sqlite3 import Connection
from typing import Any, cast

from msgspec import Struct

from ..clients.registry import CLIENTS
from ..events import types as ev
from ..events.collector import TextKind, prompt_name, summary_key, text_key
from ..events.precedence import APP_POSITION, is_full_log, is_provisional
from ..signals.analysis.context.tree import Tree, difference
from ..signals.records import Call
from ..signals.report import Overview
from ..signals.session import app_copies
from .conversation_entries import Entry, Kind, call_entry

_MAX_DEPTH = 50
_BLANK_TOKENS = 2  # A reply of white space has these, and no text.
_LAST_ENTRY_BYTES = 1_000_000
_NO_WORDS = prompt_name("")
_by_position = attrgetter("position")


class _Exchange(Struct, eq=False):
    """A prompt or a reply with the events that follow it, in the shape of an item of `Tree`."""

    source: ev.AnyEvent
    line: str
    kind: str
    reply: str | None
    events: list[ev.AnyEvent]


class EntryBuilder:
    """Builds one session's entries, once."""

    def __init__(self, db: Connection, number: int, session: Overview, text_since: float) -> None:
        self._db, self._number, self._session = db, number, session
        self.text_since = text_since
        self.turn_starts: dict[str, list[int]] = defaultdict(list)
        self._keys = {key for (key,) in self._rows("SELECT key FROM texts")}
        self._events: dict[type, list[Any]] = defaultdict(list)

    def _rows(self, select: str, more: str = "") -> Iterator[Any]:
        return self._db.execute(f"{select} WHERE session = ? {more}", (self._number,))

    def entries(self, own_events: list[ev.AnyEvent], copies: list[ev.AnyEvent]) -> list[Entry]:
        events = _counting(own_events + copies)
        for event in events:
            self._events[type(event)].append(event)
        for start in sorted(self._events[ev.TurnStarted], key=_by_position):
            self.turn_starts[start.agent].append(start.position)
        copied, rewound = (
            set(map(id, copies)),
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
            key = summary_key(each.id)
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
