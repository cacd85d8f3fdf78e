"""Reads how a background task starts, and the notifications and polls that tell how it ended.

The client answers a backgrounded call at once, with a task's id. Each later line names that id, so
a reader keeps no state: the session joins each `TaskUpdate` to its call.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ...events.calls import reports_failure
from ...events.collector import Collector, TextKind
from ...events.jsonl import as_object
from ...events.types import CallInput, Lifecycle, Outcome, TaskUpdate
from .wire import ResultDetails

POLL_TOOLS = ("TaskOutput", "BashOutput", "AgentOutputTool")
STOP_TOOLS = ("TaskStop", "KillShell", "KillBash")
TASK_ID = r"[\w-]{1,64}"

_OUTCOMES = {
    "completed": Outcome.OK,
    "failed": Outcome.FAILED,
    "killed": Outcome.INTERRUPTED,
    "stopped": Outcome.INTERRUPTED,
}
_EDGE = 3_000
"""How many characters at a result's start or end can hold the client's own words."""

_COMMAND_STARTED = re.compile(
    r"^Command (?:running in background with|was manually backgrounded by user with"
    rf"|[^\n]{{0,120}}?was moved to the background (?:with|\()) ?ID: ({TASK_ID})",
    re.MULTILINE,
)
_TASK_STARTED = re.compile(
    r"(?:Monitor started \(task|Workflow launched in background\. Task ID:"
    rf"|Async agent launched[^\n]*\nagentId:) ({TASK_ID})"
)
_OUTPUT_FILE = re.compile(rf"[/\\]tasks[/\\]({TASK_ID})\.output$")
_LINE_NUMBER = re.compile(r"^ {0,8}\d{1,9}[\t→]", re.MULTILINE)
_EXITED = re.compile(r"^\[exited with code (\d{1,9})\]\s*\Z", re.MULTILINE)
_STATUS = re.compile(r"(?:<status>|\(status: )(\w+)")

# Older clients name the tags after a command's shell or an agent.
_NOTIFICATION = re.compile(r"<(?:task|bash|agent)-notification>")
_HOLDS_NOTIFICATIONS = re.compile(
    rf"\s*(?:{_NOTIFICATION.pattern}|<system-reminder>|\[SYSTEM NOTIFICATION|A background agent )"
)
_NOTIFIED_TASK = re.compile(rf"<(?:task|shell|agent)-id>({TASK_ID})</")
_FAILING_EXIT = re.compile(r"\(exit code -?[1-9]\d{0,9}\)\Z")
_START_OF_BODY = re.compile(r"<(?:summary|result|event)>")
_MONITOR_EXPIRED = re.compile(r"<event>\[Monitor (?:expired|timed out|stopped)")


class TaskStatus(NamedTuple):
    """What one result or notification says of a task."""

    task: str
    outcome: Outcome
    text: str
    is_output: bool = False

    @property
    def text_kind(self) -> TextKind:
        failed = self.outcome is Outcome.FAILED or self.reports_failure
        return TextKind.ERROR if failed else TextKind.RESULT

    @property
    def reports_failure(self) -> bool:
        return self.is_output and reports_failure(self.text)

    def update(self, name: str, at: float, agent: str, position: int | None) -> TaskUpdate:
        """Return the event, whose text is stored under `name`. A hook gives no `position`."""
        return TaskUpdate(
            id=f"{self.task}:{name}:{'hook' if position is None else 'log'}",
            at=at,
            position=position or 0,
            agent=agent,
            task=self.task,
            outcome=self.outcome,
            result=name,
            is_output=self.is_output,
            reports_failure=self.reports_failure,
        )


def may_go_to_background(call: CallInput) -> bool:
    return bool(call.command or call.spawns) or call.tool in ("Monitor", "Workflow")


def started_task(call: CallInput, text: str, details: ResultDetails) -> str:
    """Return the id of the task that a call left running, or "" if the call is over."""
    if not may_go_to_background(call):
        return ""
    agent = details.agent_id if details.status == "async_launched" else None
    if task := details.background_task_id or details.task_id or agent:
        return task if re.fullmatch(TASK_ID, task) else ""
    # A subagent's log has no details, so there the wording decides.
    if call.command and call.tool != "Monitor":
        # A command that is over may merely have printed these words.
        found = None if details.interrupted is not None else _COMMAND_STARTED.search(text[-_EDGE:])
    else:
        found = _TASK_STARTED.match(text, 0, _EDGE)
    return found[1] if found else ""


def with_running_tasks(stop: Lifecycle, listed: object) -> Lifecycle:
    """Return a stop with the tasks that its payload lists, if the client lists any."""
    if not isinstance(listed, list):
        return stop
    kinds = {str(task.get("id")): task.get("type") for task in map(as_object, listed)}
    tasks = tuple(task for task in kinds if re.fullmatch(TASK_ID, task))
    subagents = tuple(task for task in tasks if kinds[task] in ("subagent", "workflow"))
    return replace(stop, tasks=tasks, subagents=subagents)


def polled_status(
    call: CallInput, text: str, details: ResultDetails, *, failed: bool
) -> TaskStatus | None:
    """Return what a call learnt by polling or stopping a task, or by reading its output file."""
    if not call.polls:
        return None if failed else _from_output_file(call, text)
    status = _STATUS.search(text, 0, _EDGE)
    status_name = (details.task or details).status or (status[1] if status else "")
    if call.tool in STOP_TOOLS and not failed:
        status_name = "killed"
    is_output = call.tool in POLL_TOOLS and not failed
    return TaskStatus(call.polls, _OUTCOMES.get(status_name, Outcome.RUNNING), text, is_output)


def _from_output_file(call: CallInput, text: str) -> TaskStatus | None:
    paths = {read.path for read in call.reads}
    file = _OUTPUT_FILE.search(paths.pop()) if len(paths) == 1 and not call.verifies else None
    if not file or not text:
        return None
    text = _LINE_NUMBER.sub("", text) if call.tool == "Read" else text
    outcome = Outcome.RUNNING
    if exited := _EXITED.search(text[-_EDGE:]):
        outcome = Outcome.FAILED if int(exited[1]) else Outcome.OK
    return TaskStatus(file[1], outcome, text, is_output=True)


def add_notifications(
    text: str, collector: Collector, session: str, at: float, agent: str, position: int | None
) -> None:
    """Record each task that a message of the client's says has ended."""
    for status in _notifications(text) if _HOLDS_NOTIFICATIONS.match(text) else ():
        name = f"task-{status.task}"
        collector.add(session, status.update(name, at, agent, position))
        collector.add_text(session, status.text_kind, name, at, status.text)


def _notifications(text: str) -> Iterator[TaskStatus]:
    for notification in _NOTIFICATION.split(text)[1:]:
        # The body quotes a command or an agent's answer, which may hold any tags.
        head = _START_OF_BODY.split(notification, maxsplit=1)[0]
        if status := _STATUS.search(head):
            outcome = _OUTCOMES.get(status[1])
        else:
            outcome = Outcome.INTERRUPTED if _MONITOR_EXPIRED.search(notification) else None
        summary = _tag_content("summary", notification)
        if outcome is Outcome.OK and _FAILING_EXIT.search(summary.rstrip(". \n")):
            outcome = Outcome.FAILED
        if outcome:
            words = "\n".join(filter(None, (summary, _tag_content("result", notification))))
            yield from (TaskStatus(task, outcome, words) for task in _NOTIFIED_TASK.findall(head))


def _tag_content(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]
