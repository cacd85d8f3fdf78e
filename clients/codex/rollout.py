"""Reads a Codex rollout, line by line."""

from collections.abc import Callable
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from ...events.collector import READER_VERSION, TextKind, prompt_name
from ...events.jsonl import ABSENT, UUID, Typed, as_object, parse_time
from ...events.log_entry import Envelope, LogEntry
from ...events.measures import content_hash, count_hedges, estimate_tokens
from ...events.precedence import FULL_LOG_ID, corrected
from ...events.redaction import redact
from ...events.remotes import stored_remote
from ...events.session_facts import add_folder, add_window
from ...events.types import (
    AgentNamed,
    Compacted,
    Context,
    ContextKind,
    LogRank,
    Outcome,
    RolledBack,
    SessionMetadata,
    Setting,
    TurnEnded,
    TurnStarted,
)
from ..log_format import LogSource
from . import CLIENT_ID, endings, wire
from .billing import Charge, Meter, Prose, Requests, ServiceTier, read_limits
from .call_tracking import HOSTED, Calls
from .messages import add_api_error, add_message, add_restated, error_kind, offer_title, prompt_of
from .thread import Thread, agent_type, rename_title
from .tools import PROPOSED_PLAN

_FROM_AN_AGENT = "inter_agent_communication"

_decode_line = Decoder(wire.Line).decode
_decode_type = Decoder(Typed).decode
_decode_completed = Decoder(wire.Completed).decode


class RolloutState(Struct):
    thread: Thread = field(default_factory=Thread)
    meter: Meter = field(default_factory=Meter)
    requests: Requests = field(default_factory=Requests)
    calls: Calls = field(default_factory=Calls)
    tier: ServiceTier = field(default_factory=ServiceTier)
    opening: dict[ContextKind, int] = {}
    """The tokens that the thread starts with, held back until it has a turn of its own."""
    goal: str = ""
    """The name of the latest goal."""
    renamed: int = 0
    """The position of the thread's latest rename."""
    unmeasured: Compacted | None = None
    """A compaction, until the next count says how much it left."""
    settings: dict[str, str] = {}
    cwd: str = ""
    last_time: float = 0.0


class RolloutReader:
    def __init__(self, source: LogSource, state: RolloutState) -> None:
        self.path, self.collector = source.path, source.collector
        self.state = state
        self.thread = state.thread
        self.requests = state.requests
        self.offset = 0

    def read(self, record: bytes, offset: int) -> None:
        line = _decode_line(record)
        kind, payload = _kind_and_payload(line, record)
        if kind not in _READERS or self._is_copied(kind, line):
            return
        decode, read = _READERS[kind]
        content = decode(payload)
        self.offset = offset
        self.state.last_time = parse_time(line.timestamp) or self.state.last_time
        if not self.thread.id and kind != "session_meta":
            self._read_meta(wire.SessionMeta(cwd=getattr(content, "cwd", None)))
        if self.state.opening and kind not in _SETUP and not self.thread.is_importing:
            self._add_opening()
        read(self, content)
        if kind in _TURN_STARTS and not (self.thread.is_importing or self._is_inherited(line)):
            entry = self._entry(self.thread.next_name("turn start"))
            entry.add(TurnStarted(id=entry.id, **entry.envelope))

    def _is_copied(self, kind: str, line: wire.Line) -> bool:
        """Return whether the line is a copy from another client's session, or from a parent."""
        if kind in _SETUP:
            return False
        if self.thread.is_importing:
            return kind not in ("message", "thread_name_updated")
        # Before its first turn, a fork can be given a name or a goal, and a subagent its task.
        return self._is_inherited(line, may_be_task=kind == "message") and kind not in _COUNTS

    def _is_inherited(self, line: wire.Line, may_be_task: bool = False) -> bool:
        """Return whether a subagent was handed the line as part of its parent's conversation."""
        if line.ordinal is not None and line.ordinal < self.thread.inherited_lines:
            return True
        return self.thread.in_partial_replay and bool(self.thread.agent) and not may_be_task

    def _entry(self, name: str) -> LogEntry:
        thread = self.thread
        envelope = Envelope(
            at=self.state.last_time,
            position=thread.position(self.offset),
            agent=thread.agent,
            line=name,
            origin=thread.origin,
        )
        return LogEntry(self.collector, thread.session, name, self.state.cwd, envelope)

    def _model_entry(self) -> LogEntry:
        """Return the entry of a line that the model wrote. A request is named by its first."""
        return self._entry(self.thread.next_name("model", self.thread.last_request))

    def _read_meta(self, meta: wire.SessionMeta) -> None:
        if not meta.id:
            named = UUID.search(self.path.name)
            meta.id = named[0] if named else content_hash(str(self.path))
        self.thread.set_ancestor(meta)
        self.state.tier.choose(meta.service_tier)
        if not self.thread.id:
            self.thread.begin(meta, self.state.last_time)
            self.state.cwd = meta.cwd or ""
            self.state.calls.scripts.records_commands = meta.history_mode == "paginated"
            self.requests.may_bill_ahead = not meta.forked_from_id
            self.state.meter.inherits = meta.history_base is not None
            self._add_metadata(meta, self._entry(content_hash(meta.id)))

    def _add_metadata(self, meta: wire.SessionMeta, entry: LogEntry) -> None:
        agent = self.thread.agent
        git = as_object(meta.git)
        remote = git.get("repository_url")
        metadata = SessionMetadata(
            id="agent" if agent else FULL_LOG_ID,
            at=entry.at,
            position=entry.position,
            client=CLIENT_ID,
            version=meta.cli_version or "",
            cwd=redact(entry.cwd),
            reader=READER_VERSION,
            log="" if agent else str(self.path),
            remote=stored_remote(remote) if isinstance(remote, str) else "",
            in_repository=any(git.values()),
        )
        entry.add(metadata)
        entry.add_setting(self.state.settings, Setting.BRANCH, git.get("branch"))
        if agent:
            kind = agent_type(meta)
            entry.add(AgentNamed(id=agent, agent=agent, agent_type=kind))
            offer_title(f"Subagent: {meta.agent_path or kind}", LogRank.RELAYED.position(0), entry)
        prompt = meta.base_instructions
        text = prompt.text if isinstance(prompt, wire.Text) else prompt or ""
        self.state.opening[ContextKind.SYSTEM_PROMPT] = estimate_tokens(text)

    def _add_opening(self) -> None:
        entry = self._entry(content_hash(self.thread.id))
        entry.envelope["position"] = self.thread.position(0)
        for material, tokens in self.state.opening.items():
            entry.add_context(material, tokens)
        self.state.opening.clear()

    def _read_settings(self, applied: wire.SettingsApplied) -> None:
        self.state.tier.choose(applied.thread_settings.service_tier)

    def _read_turn_context(self, turn: wire.Turn) -> None:
        self.thread.enter_turn(turn.turn_id)
        if turn.cwd and self.state.cwd and turn.cwd != self.state.cwd and self.thread.session:
            add_folder(self.collector, self.thread.session, turn.cwd)
        self.state.cwd = turn.cwd or self.state.cwd
        self.requests.model = turn.model or self.requests.model
        self.state.tier.between_turns()
        self.state.tier.choose(turn.service_tier)
        # Old clients write this line before every request.
        self.requests.billed_ahead = ""
        entry, mode = (
            self._entry(f"at:{self.thread.id}:{self.offset}"),
            as_object(turn.collaboration_mode),
        )
        entry.add_setting(self.state.settings, Setting.EFFORT, turn.effort)
        entry.add_setting(self.state.settings, Setting.MODE, mode.get("mode"))
        entry.add_setting(self.state.settings, Setting.APPROVER, turn.approvals_reviewer)

    def _read_roll_back(self, back: wire.RollBack) -> None:
        entry, turns = self._entry(self.thread.next_name("roll back")), back.num_turns or 0
        entry.add(
            RolledBack(id=entry.id, position=entry.position, agent=entry.agent, prompts=turns)
        )

    def _read_turn_start(self, turn: wire.Turn) -> None:
        self.thread.enter_turn(turn.turn_id)
        self._end_turn()
        self.state.meter.begin_turn()

    def _end_turn(self) -> None:
        self.requests.end_turn()
        self.state.calls.end_turn(self._entry(""))
        self.state.tier.between_turns()

    def _read_turn_end(self, turn: wire.Turn) -> None:
        self._end_turn()
        if error := turn.error:
            failure = wire.Failure(error) if isinstance(error, str) else error
            self._read_error(failure)
            self._add_turn_end(Outcome.FAILED, error_kind(failure))
        else:
            self._add_turn_end(Outcome.OK)

    def _add_turn_end(self, outcome: Outcome, error: str = "") -> None:
        entry = self._entry(self.thread.next_name("turn end"))
        entry.add(TurnEnded(id=entry.id, outcome=outcome, error=error, **entry.envelope))

    def _read_abort(self, turn: wire.Turn) -> None:
        self._end_turn()
        self._add_turn_end(Outcome.INTERRUPTED)
        if turn.reason in (None, "interrupted"):
            entry = self._entry(self.thread.next_name("interrupt"))
            kind = ContextKind.INTERRUPT
            entry.add(Context(id=entry.id, material=kind, tokens=0, **entry.envelope))

    def _read_error(self, error: wire.Failure) -> None:
        # The end of the turn repeats the error that ended it, and gets the same name.
        message = error.message or ""
        add_api_error(message, self._entry(self.thread.name(f"error {message}")))

    def _read_message(self, message: wire.Message) -> None:
        text = wire.text_of(message.content)
        if self.thread.is_importing:
            self._read_imported(message, text)
        elif message.role == "assistant":
            entry = self._model_entry()
            self.requests.wrote(entry, Prose(estimate_tokens(text), *count_hedges(text)))
            entry.add_text(TextKind.REPLY, self.thread.name(f"reply {text}"), text)
        else:
            kind = "user" if message.role == "user" else "developer"
            if add_message(message, self._entry(self.thread.next_name(kind, text))) is not None:
                self.requests.end_turn()

    def _read_imported(self, message: wire.Message, text: str) -> None:
        """Take a message from another client's session as context. It counts in that session."""
        opening, entry = self.state.opening, self._entry("")
        opening[ContextKind.NOTICE] = opening.get(ContextKind.NOTICE, 0) + estimate_tokens(text)
        self.collector.scan(entry.session, text)
        if prompt := prompt_of(message):
            offer_title(prompt, entry.position, entry)

    def _read_review(self, review: wire.Review) -> None:
        text = f"/review {review.user_facing_hint or ''}".strip()
        self._add_command(self.thread.next_name("review", text), text)

    def _read_goal(self, updated: wire.GoalUpdated) -> None:
        """Add a new goal as a prompt, unless the model set it: then the line names a turn."""
        goal = updated.goal
        name = self.thread.thread_wide_name(f"goal {goal.created_at} {goal.objective}")
        if name != self.state.goal and not updated.turn_id:
            self._add_command(name, f"/goal {goal.objective}")
        self.state.goal = name

    def _add_command(self, name: str, text: str) -> None:
        """Add a slash command's task as a prompt, since Codex logs no message for it."""
        if not self.thread.agent:
            self._entry(name).add_prompt(text, estimate_tokens(text))

    def _read_agent_message(self, message: wire.Message) -> None:
        """Add what another agent sent. An encrypted part has no size that we can know."""
        text = wire.text_of(message.content)
        entry = self._entry(self.thread.next_name("agent", text))
        entry.add_context(ContextKind.NOTICE, estimate_tokens(text))

    def _read_reasoning(self, reasoning: wire.Reasoning) -> None:
        text = wire.text_of(reasoning.content) or wire.text_of(reasoning.summary)
        tokens = estimate_tokens(text)
        entry = self._model_entry()
        self.requests.wrote(entry, Prose(tokens, thinking=tokens))
        entry.add_thinking(text)

    def _read_call(self, call: wire.Call) -> None:
        # Opening a page and finding text in it have no fee.
        searches = call.type == "web_search_call" and (call.action or {}).get("type") == "search"
        is_billed = searches and call.status != "failed"
        entry = self._model_entry()
        request = self.requests.wrote(entry, call=True, searches=int(is_billed))
        self.state.calls.add_call(call, request, entry)

    def _read_plan(self, plan: wire.Text) -> None:
        entry = self._entry(self.thread.next_name("plan", plan.text))
        call = wire.Call(type=PROPOSED_PLAN, arguments={"plan": plan.text})
        self.state.calls.add_call(call, self.requests.wrote(entry), entry)

    def _read_output(self, output: wire.Output) -> None:
        entry = self._entry(self.thread.name(f"output {output.call_id}"))
        self.state.calls.add_result(output, entry)

    def _read_ending(self, ending: wire.Ending) -> None:
        if ending.source not in endings.NO_CALLS:
            call_id = ending.call_id or ending.id or ""
            self.state.calls.end(call_id, ending, self._entry(self.thread.name(f"end {call_id}")))

    def _read_count(self, count: wire.TokenCount) -> None:
        charge = self.state.meter.count(count.info, answered=bool(self.requests.unbilled))
        self._bill(charge, count.info and count.info.service_tier)
        session, at = self.thread.session, self.state.last_time
        if count.info and not self.thread.agent:
            add_window(self.collector, session, at, count.info.model_context_window)
        forked = bool(self.thread.forked_from) or self.thread.in_partial_replay
        self.collector.extend(session, read_limits(count.rate_limits, at, may_be_replayed=forked))
        compacted, self.state.unmeasured = self.state.unmeasured, None
        last = count.info.last_token_usage if count.info else None
        if compacted and last and last.total_tokens and not last.input_tokens:
            self.collector.add(session, corrected(compacted, tokens_after=last.total_tokens))

    def _read_usage_record(self, record: wire.UsageRecord) -> None:
        self.requests.model = record.model or self.requests.model
        self.requests.may_bill_ahead = False
        self._bill(self.state.meter.record(record), record.service_tier)

    def _bill(self, charge: Charge | None, tier: object) -> None:
        if charge and not self.thread.in_partial_replay:
            entry = self._entry(self.thread.request_name(charge.totals))
            usage = self.state.tier.apply(charge.usage, tier)
            self.requests.bill(entry, usage, is_lower_bound=charge.follows_gap)

    def _read_compaction(self, compaction: wire.Compaction) -> None:
        summary = compaction.message or ""
        entry = self._entry(self.thread.next_name("compacted", summary))
        kept = map(prompt_of, compaction.replacement_history or ())
        compacted = Compacted(
            id=entry.id,
            tokens_before=self.requests.compact(entry, summarised=bool(summary)),
            preserved=tuple(prompt_name(prompt) for prompt in kept if prompt),
            **entry.envelope,
        )
        entry.add(compacted)
        self.state.unmeasured = compacted
        # The summary belongs to what follows.
        entry.envelope["position"] += 1
        # An encrypted summary has no size here, but the next bill gives it one.
        kind, tokens = ContextKind.SUMMARY, estimate_tokens(summary)
        entry.add(Context(id=f"{entry.id}:{kind}", material=kind, tokens=tokens, **entry.envelope))
        entry.add_text(TextKind.SUMMARY, entry.id, summary)
        add_restated(compaction.replacement_history or (), entry)

    def _read_name(self, named: wire.Named) -> None:
        if named.thread_name and not self.thread.agent:
            title = rename_title(named.thread_name, self.state.last_time, self.state.renamed)
            self.state.renamed = title.position
            self.collector.add_title(self.thread.session, title)


def _kind_and_payload(line: wire.Line, record: bytes) -> tuple[str, Raw | bytes]:
    is_wrapper = line.type in ("response_item", "event_msg")
    if line.payload is ABSENT:
        # The first clients wrote a header and then bare items.
        if is_wrapper or not (line.type or line.id or line.record_type):
            raise ValueError("not a rollout line: it has no payload")
        return line.type or ("session_meta" if line.id else ""), record
    if is_wrapper:
        kind = str(_decode_type(line.payload).type)
        if kind == "item_completed":
            item = _decode_completed(line.payload).item
            return str(_decode_type(item).type), item
        # An event of this name only restates the model's own reply.
        is_from_an_agent = (line.type, kind) == ("response_item", "agent_message")
        return _FROM_AN_AGENT if is_from_an_agent else kind, line.payload
    return line.type, line.payload


_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call", *HOSTED)
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_COUNTS = ("token_count", "token_usage_record")
_TURN_STARTS = ("task_started", "turn_started")
_SETUP = ("session_meta", "turn_context", "thread_settings_applied", *_TURN_STARTS)

_Read = Callable[[RolloutReader, Any], None]

# The kinds of line that matter, each with its shape and its reader. The rest restate these.
_KINDS: list[tuple[tuple[str, ...], type, _Read]] = [
    (("session_meta",), wire.SessionMeta, RolloutReader._read_meta),
    (("turn_context",), wire.Turn, RolloutReader._read_turn_context),
    (_TURN_STARTS, wire.Turn, RolloutReader._read_turn_start),
    (("task_complete", "turn_complete"), wire.Turn, RolloutReader._read_turn_end),
    (("thread_rolled_back",), wire.RollBack, RolloutReader._read_roll_back),
    (("turn_aborted",), wire.Turn, RolloutReader._read_abort),
    (("error", "stream_error"), wire.Failure, RolloutReader._read_error),
    (("message",), wire.Message, RolloutReader._read_message),
    ((_FROM_AN_AGENT,), wire.Message, RolloutReader._read_agent_message),
    (("reasoning",), wire.Reasoning, RolloutReader._read_reasoning),
    (_CALLS, wire.Call, RolloutReader._read_call),
    (_OUTPUTS, wire.Output, RolloutReader._read_output),
    ((*endings.ITEMS, *endings.EVENTS), wire.Ending, RolloutReader._read_ending),
    (("Plan",), wire.Text, RolloutReader._read_plan),
    (("EnteredReviewMode", "entered_review_mode"), wire.Review, RolloutReader._read_review),
    (("thread_goal_updated",), wire.GoalUpdated, RolloutReader._read_goal),
    (("thread_settings_applied",), wire.SettingsApplied, RolloutReader._read_settings),
    (("token_count",), wire.TokenCount, RolloutReader._read_count),
    (("token_usage_record",), wire.UsageRecord, RolloutReader._read_usage_record),
    (("compacted",), wire.Compaction, RolloutReader._read_compaction),
    (("thread_name_updated",), wire.Named, RolloutReader._read_name),
]
_READERS: dict[str, tuple[Callable[[Raw | bytes], Any], _Read]] = {
    kind: (Decoder(shape).decode, read) for kinds, shape, read in _KINDS for kind in kinds
}
