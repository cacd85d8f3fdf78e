"""The `plans` part: store each version of the agent's plan, and remind it of skips and loops.

Only the main agent is reminded. The part sees only planning tools and failed Bash calls, so it
misses a failure behind a pipe or in `ctx_execute`. Without `store.text` it stores only hashes.
"""

import re
from pathlib import Path
from sqlite3 import Connection
from typing import get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..clients.claude.transcript import TranscriptReader, TranscriptState
from ..events.collector import Collector, Rules
from ..events.excerpt import clip
from ..events.hook_messages import HookPoint, HookResponse, RawPlan, RawPlanStep
from ..events.jsonl import read_lines
from ..events.measures import content_hash, estimate_tokens
from ..events.plan_steps import MAX_STEPS, markdown_steps, plan_step
from ..events.profile import Profiles
from ..events.redaction import redact
from ..events.reports import (
    AnyReport,
    BlockerReport,
    MilestoneReport,
    PlanReport,
    ReminderReport,
    ReportedStep,
    Status,
)
from ..events.types import MAIN, Outcome, Prompt, TaskUpdate, ToolResult, ToolUse
from ..signals.display_names import shortened
from .hook_context import HookContext
from .parts import PLUGIN
from .storage.transactions import transaction

_LATEST_PLAN = "SELECT version, steps FROM plans WHERE session = ? ORDER BY version DESC LIMIT 1"
_REMINDERS = "SELECT subject, tokens FROM reminded WHERE session = ?"
_SELECT_FAILURES = """
SELECT error, times, at, log_bytes FROM failing WHERE session = ? AND agent = ? AND command = ?
"""
_SAVE_FAILURES = "INSERT OR REPLACE INTO failing VALUES (?, ?, ?, ?, ?, ?, ?)"

_STATUSES: dict[str, Status] = {status: status for status in get_args(Status)}
_MAX_STEP_CHARS = 900
_MAX_GAP_BYTES = 2_000_000
_MAX_ERROR_CHARS = 20_000
# Durations, times, addresses and process ids differ from run to run. A count of failures
# is short, and a change in it is progress.
_INCIDENTAL = re.compile(r"0x[0-9a-f]+|\d+(?:[.:]\d+)+|\d+ ?m?s\b|\d{4,}")

_MAX_REMINDERS = 3
_MAX_QUOTE_CHARS = 80
_LOOP_FAILURES = 3
_LOOP_REMINDER = (
    f"this command has failed {_LOOP_FAILURES} times with the same error. "
    "Try another approach, or tell the user what blocks you."
)


class Step(Struct, frozen=True, omit_defaults=True):
    wording: str  # The hash of its text, by which the recorder knows it.
    text: str = ""
    status: Status = "pending"
    task: str = ""  # The client's id for it, if it has one.

    @property
    def key(self) -> str:
        return self.task or self.wording

    @property
    def is_done(self) -> bool:
        return self.status == "completed"


Plan = tuple[Step, ...]

_decode_plan = msgspec.json.Decoder(Plan).decode


def answer(hook: HookContext) -> HookResponse:
    request = hook.request
    is_main = request.agent == MAIN
    if request.point is HookPoint.CALL_FAILED:
        if is_main and request.command and not request.interrupted:
            with hook.workspace.db() as db:
                return _after_failure(db, hook)
    # A subagent's to-do list is its own, but all agents share the session's tasks.
    elif request.plan and (is_main or request.plan.how != "replace"):
        with hook.workspace.db() as db:
            return _after_planning(db, hook, request.plan)
    return HookResponse()


def _after_failure(db: Connection, hook: HookContext) -> HookResponse:
    if _count_failure(db, hook) != _LOOP_FAILURES:
        return HookResponse()
    session, command = hook.request.session, hook.request.command
    blocker = BlockerReport(
        session_id=session, plugin=PLUGIN, id=content_hash(command), note=redact(command)
    )
    return _remind(db, hook, command, _LOOP_REMINDER, (blocker,))


def _after_planning(db: Connection, hook: HookContext, change: RawPlan) -> HookResponse:
    before, after = _save_version(db, hook, change)
    if after == before:
        return HookResponse()
    reports = _plan_reports(hook, before, after)
    skipped = _skipped_steps(before, after) if hook.request.agent == MAIN else []
    if not skipped:
        return HookResponse(reports=reports)
    step = skipped[0]
    name = f"task #{step.task}" if step.task else f"step {after.index(step) + 1}"
    quote = f' ("{shortened(step.text, _MAX_QUOTE_CHARS)}")' if step.text else ""
    words = f"{name}{quote} is not begun, and later ones are done. Do it, or update the plan."
    return _remind(db, hook, step.key, words, reports)


def _plan_reports(hook: HookContext, before: Plan, after: Plan) -> tuple[AnyReport, ...]:
    session = hook.request.session
    milestones = tuple(
        MilestoneReport(session_id=session, plugin=PLUGIN, id=step.wording, note=step.text)
        for step in _newly_done(before, after)
    )
    if not hook.workspace.config.store.text:
        # Without the steps' text, the recorder's own reading of the calls is better.
        return milestones
    steps = tuple(ReportedStep(text=step.text, status=step.status) for step in after)
    # The call's id lets the recorder recognise a list that is still being written.
    call = hook.request.call or None
    return PlanReport(session_id=session, plugin=PLUGIN, id=call, steps=steps), *milestones


def _save_version(db: Connection, hook: HookContext, change: RawPlan) -> tuple[Plan, Plan]:
    """Apply the call, and return the plan before and after. An unchanged plan is not stored."""
    session = hook.request.session
    with transaction(db):
        version, stored = db.execute(_LATEST_PLAN, (session,)).fetchone() or (0, b"[]")
        before = _decode_plan(stored)
        after = _apply_change(before, change)
        if not hook.workspace.config.store.text:
            after = tuple(replace(step, text="") for step in after)
        if after != before:
            row = (session, version + 1, hook.now, msgspec.json.encode(after))
            db.execute("INSERT INTO plans VALUES (?, ?, ?, ?)", row)
    return before, after


def stored_step_texts(db: Connection, session: str) -> dict[str, str]:
    """Return the text of every step that the session ever had, by hash."""
    rows = db.execute("SELECT steps FROM plans WHERE session = ?", (session,))
    return {step.wording: step.text for (plan,) in rows for step in _decode_plan(plan) if step.text}


def _apply_change(plan: Plan, change: RawPlan) -> Plan:
    if change.how == "replace":
        raw = change.steps or tuple(map(RawPlanStep, markdown_steps(change.markdown)))
        return tuple(map(_step, raw[:MAX_STEPS]))
    [given] = change.steps
    if change.how == "add":
        # A task list takes over from a written plan, whose steps it restates.
        tasks = [step for step in plan if step.task and step.task != given.task]
        tasks.append(_step(replace(given, task=given.task or str(len(tasks) + 1))))
        # Parallel calls arrive in any order, so sort by task id.
        return tuple(sorted(tasks, key=lambda step: (len(step.task), step.task))[-MAX_STEPS:])
    if given.status == "deleted":
        return tuple(step for step in plan if step.key != given.task)
    return tuple(_updated(step, given) if step.key == given.task else step for step in plan)


def _updated(step: Step, given: RawPlanStep) -> Step:
    renamed = _step(given) if given.text else step
    return replace(renamed, status=_STATUSES.get(given.status, step.status))


def _newly_done(before: Plan, after: Plan) -> list[Step]:
    done = {step.key for step in before if step.is_done}
    return [step for step in after if step.is_done and step.key not in done]


def _skipped_steps(before: Plan, after: Plan) -> list[Step]:
    """Return the unstarted steps that now have two later steps done, or the last one."""
    known, finished = {step.key for step in before}, _newly_done(before, after)
    found = []
    for index, step in enumerate(after):
        later = [each for each in after[index + 1 :] if each.is_done]
        is_passed = len(later) > 1 or after[-1].is_done
        is_just_passed = is_passed and any(each in finished for each in later)
        if step.status == "pending" and step.key in known and is_just_passed:
            found.append(step)
    return found


def _step(raw: RawPlanStep) -> Step:
    text = clip(raw.text, _MAX_STEP_CHARS)
    return Step(plan_step(text).wording, text, _STATUSES.get(raw.status, "pending"), raw.task)


def _count_failure(db: Connection, hook: HookContext) -> int:
    """Record a failure, and return how many times in a row the command failed this way."""
    request, log = hook.request, Path(hook.request.transcript)
    key = request.session, request.agent, content_hash(request.command)
    error = content_hash(_INCIDENTAL.sub("", request.output[-_MAX_ERROR_CHARS:]))
    size = log.stat().st_size if log.is_file() else 0
    earlier_error, times, at, start = db.execute(_SELECT_FAILURES, key).fetchone() or ("", 0, 0, 0)
    # A different error, a success or a new prompt starts the count again.
    continues = error == earlier_error and not _streak_was_broken(hook, at, start, size)
    times = times + 1 if continues else 1
    db.execute(_SAVE_FAILURES, (*key, hook.now, error, times, size))
    return int(times)


def _streak_was_broken(hook: HookContext, since: float, start: int, end: int) -> bool:
    """Return whether the command succeeded, or the user prompted, since its last failure."""
    if not 0 <= end - start <= _MAX_GAP_BYTES:
        return True
    if start == end:
        return False
    # Read the log, since a hook on every successful call would slow them all.
    log = Path(hook.request.transcript)
    with log.open("rb") as file:
        file.seek(start)
        lines = file.read(end - start).split(b"\n")
    collector = Collector(Rules(Profiles([]), hook.workspace.config))
    reader = TranscriptReader(log, collector, TranscriptState())
    for line in lines:
        if b'"tool_use"' in line or b'"user"' in line or b"<task-notification>" in line:
            read_lines(reader, collector, line + b"\n", start)
        start += len(line) + 1
    # The client writes late, so these lines may begin before the last failure.
    events = [event for _, event in collector.events if event.at > since]
    command = content_hash(hook.request.command)
    runs = {e.id for e in events if isinstance(e, ToolUse) and e.input.command == command}
    outputs = [e.output for e in events if isinstance(e, ToolResult) and e.id in runs]
    tasks = {output.background for output in outputs}
    return any(output.outcome is Outcome.OK for output in outputs) or any(
        isinstance(e, Prompt)
        or (isinstance(e, TaskUpdate) and e.task in tasks and e.outcome is Outcome.OK)
        for e in events
    )


def _remind(
    db: Connection, hook: HookContext, subject: str, words: str, reports: tuple[AnyReport, ...]
) -> HookResponse:
    """Add a reminder to the reports, unless the subject has had one or a limit is reached."""
    session, subject = hook.request.session, content_hash(subject)
    text = f"ctx-stats reminder: {words}"
    tokens = estimate_tokens(text)
    with transaction(db):
        given = dict(db.execute(_REMINDERS, (session,)))
        room = hook.workspace.config.runtime.reminder_tokens - sum(given.values())
        if subject in given or len(given) >= _MAX_REMINDERS or tokens > room:
            return HookResponse(reports=reports)
        db.execute("INSERT INTO reminded VALUES (?, ?, ?, ?)", (session, subject, hook.now, tokens))
    report = ReminderReport(session_id=session, plugin=PLUGIN, id=subject, note=words)
    return HookResponse(context=text, reports=(*reports, report))
