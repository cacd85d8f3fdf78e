"""Where a session stands: what was asked, what is done and open, what fails and what changed."""

import re

from ctxstats.events.collector import TextKind, text_key
from ctxstats.events.plans import plan_step
from ctxstats.runtime.snapshots.checks import Failure, failing
from ctxstats.runtime.snapshots.requests import Request, requests
from ctxstats.signals.analysis.plan_history import DONE, plan_history
from ctxstats.signals.analysis.task_files import edits_of
from ctxstats.signals.analysis.timeline import main_thread, threads
from ctxstats.signals.declare import Analysis
from ctxstats.signals.records import Call
from msgspec import Struct

_LABEL = re.compile(r"^(\w+ )?(content|subject|plan|step|text): ")
_SCRATCH = re.compile(r"(/private)?/(tmp|var/folders)/|[/~].*/\.claude/plans/")
_LIST_MARK = re.compile(r"^((#{2,4} )?(Step |Phase )?\d{1,3}[.):]|[-*]( +\[[ x]\])?) +")


class Task(Struct, frozen=True):
    text: str
    """Empty where its words were not stored."""
    started: bool


class Standing(Struct, frozen=True):
    requests: list[Request]
    done: list[Task]
    open: list[Task]
    failing: list[Failure]
    """The latest first, as are the files."""
    files: list[str]


def standing(analysis: Analysis) -> Standing:
    """For any session of any client. Its text is as redacted as the sheet's."""
    calls = [call for thread in analysis.get(threads).values() for call in thread.calls]
    if len(analysis.get(threads)) > 1:
        calls.sort(key=lambda call: call.at)
    done, still_open = _tasks(analysis)
    return Standing(
        requests(analysis), done, still_open, failing(analysis, calls), _files(analysis, calls)
    )


def _tasks(analysis: Analysis) -> tuple[list[Task], list[Task]]:
    versions = analysis.get(plan_history).versions
    steps = versions[-1].steps if versions else ()
    texts = wordings(analysis, {step.wording for step in steps})
    tasks = [(s.status, Task(texts.get(s.wording, ""), bool(s.status))) for s in steps]
    return [t for s, t in tasks if s == DONE], [t for s, t in tasks if s != DONE]


def wordings(analysis: Analysis, wanted: set[str]) -> dict[str, str]:
    """An event has only a digest of a step, so find the line of the call that gives it."""
    found: dict[str, str] = {}
    for call in reversed(analysis.get(main_thread).calls):
        steps = call.input.plan.steps if call.input.plan else ()
        if any(step.wording in wanted and step.wording not in found for step in steps):
            lines = (analysis.text(text_key(TextKind.COMMAND, call.id)) or "").splitlines()
            texts = [_LABEL.sub("", line) for line in lines]
            texts += ["\n".join(texts), *(_LIST_MARK.sub("", text) for text in texts)]
            found |= {plan_step(text).wording: text for text in texts}
            # Redaction changes a step's digest, but not its place in the list.
            items = [_LABEL.sub("", line) for line in lines if _LABEL.match(line)]
            if len(items) == len(steps):
                found = dict(zip((step.wording for step in steps), items, strict=True)) | found
    return found


def _files(analysis: Analysis, calls: list[Call]) -> list[str]:
    """Those in the project first, and no scratch files."""
    paths = dict.fromkeys(
        p for call in reversed(calls) if call.edited for p in edits_of(analysis, call)
    )
    kept = [path for path in paths if not _SCRATCH.match(path)]
    return sorted(kept, key=lambda path: path.startswith(("/", "~")))
