"""A session's handoff: its goal, what is done, open and failing, and what comes next."""

import re

from ctxstats.events.collector import TextKind, text_key
from ctxstats.runtime.snapshots.budget import shortened
from ctxstats.runtime.snapshots.checks import Failure
from ctxstats.runtime.snapshots.requests import Request
from ctxstats.runtime.snapshots.standing import Task, standing
from ctxstats.signals.analysis.timeline import by_outcome, main_thread
from ctxstats.signals.declare import Analysis
from msgspec import Struct

_LONGEST_REQUEST = 70
_LONGEST_READ = 6_000
_MOST_ITEMS = 30
_LONGEST_COMMAND = 200
_MARKUP = re.compile(r"<([\w-]{1,40}+)[^<>]{0,200}+>.*?</\1>|```.*?```", re.DOTALL)


class Handoff(Struct, frozen=True, kw_only=True):
    goal: str
    latest_request: str
    """Empty if it is the goal."""
    done: list[str]
    changed: list[str]
    passed: str
    """The last check, if it passed and nothing was edited after it."""
    open: list[str]
    """The started ones first."""
    is_tracked: bool
    """Some step was marked as started or done. Otherwise the open ones may well be done."""
    failing: list[Failure]

    @property
    def has_work(self) -> bool:
        return bool(self.done or self.changed or self.passed or self.open or self.failing)

    @property
    def next(self) -> tuple[str, str] | None:
        """What to do, and to what. It follows from the rest by rule."""
        if self.failing:
            first = self.failing[0]
            return "rerun" if first.edited_since else "fix", first.command
        if self.open and (self.is_tracked or not self.changed):
            return "continue with", self.open[0]
        return None


def handoff_of(analysis: Analysis) -> Handoff:
    """For any session of any client. Its text is as redacted as the sheet's."""
    stands = standing(analysis)
    asked = [text for request in stands.requests if (text := _gist(request))]
    telling = [text for text in asked if len(text.split()) > 3 or not text.isascii()] or asked[:1]
    is_tracked = bool(stands.done) or any(task.started for task in stands.open)
    # Once work on a plan in prose has begun, its list items say nothing of what is left.
    still_open = [] if stands.files and _is_prose(analysis) else stands.open
    inside = [path for path in stands.files if not path.startswith(("/", "~"))]
    return Handoff(
        goal="".join(telling[:1]),
        latest_request=telling[-1] if telling and telling[-1] != telling[0] else "",
        done=_texts(stands.done),
        changed=(inside or stands.files)[:_MOST_ITEMS],
        passed=_passed(analysis),
        open=_texts(sorted(still_open, key=lambda task: not task.started)),
        is_tracked=is_tracked,
        failing=[
            Failure(_tidy(analysis, each.command)[:_LONGEST_COMMAND], each.error, each.edited_since)
            for each in stands.failing[:_MOST_ITEMS]
        ],
    )


def _gist(request: Request) -> str:
    """Its opening, less any block that was pasted or that a program added."""
    words = _MARKUP.sub(" ", request.text[:_LONGEST_READ].replace("\\\n", "\n")).split()
    return shortened(" ".join(words), _LONGEST_REQUEST)


def _is_prose(analysis: Analysis) -> bool:
    plans = [call for call in analysis.get(main_thread).calls if call.input.plan]
    return bool(plans) and plans[-1].input.tool == "ExitPlanMode"


def _tidy(analysis: Analysis, command: str) -> str:
    """The next session may be in another work tree."""
    top = analysis.session.info.checkout
    return command.replace(f"cd {top} && ", "").replace(f" {top}/", " ") if top else command


def _texts(tasks: list[Task]) -> list[str]:
    return [shortened(task.text, _LONGEST_REQUEST) for task in tasks if task.text][:_MOST_ITEMS]


def _passed(analysis: Analysis) -> str:
    for call in reversed(list(by_outcome(analysis.get(main_thread).calls))):
        if call.input.verifies and call.ran:
            command = _tidy(analysis, analysis.text(text_key(TextKind.COMMAND, call.id)) or "")
            is_brief = len(command) <= _LONGEST_COMMAND and "\n" not in command
            return command if call.passed and is_brief else ""
        if call.edited:
            break
    return ""
