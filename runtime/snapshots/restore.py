"""The text that goes back to the agent after a compaction."""

import re
from functools import cache
from pathlib import Path

from ctxstats.core.userfiles import read_toml
from ctxstats.runtime.snapshots.budget import tokens
from ctxstats.runtime.snapshots.checks import Failure
from ctxstats.runtime.snapshots.extracts import extracts
from ctxstats.runtime.snapshots.quoting import quoted, quoted_path
from ctxstats.runtime.snapshots.standing import Standing

MOST_TOKENS = 990

_PLAN, _FAILING, _FILES, _HANDLES = 150, 130, 120, 70
_SCALES = (5, 3, 2, 1.5, 1)
_OWN_TAG = re.compile(r"<(?=/?(ctx-stats|system-reminder))", re.IGNORECASE)


def restore(standing: Standing, handles: list[tuple[str, str]], is_subagent: bool = False) -> str:
    """Empty if there is nothing to say. The lists grow only into room that the words leave."""
    record = _record(standing, handles, 1)
    if not record and not standing.requests:
        return ""
    head = [_say("opening"), _say("brief" if is_subagent else "requests")]
    head = head if standing.requests else head[:1]
    end = _say("closing")
    words = _words(standing, [*head, *record, end])
    for scale in _SCALES:
        text = "\n".join([*head, *words, *_record(standing, handles, scale), end])
        if tokens(text) <= MOST_TOKENS:
            break
    return text


def _words(standing: Standing, others: list[str]) -> list[str]:
    room = MOST_TOKENS - tokens("\n".join(others))
    while True:
        words = [_OWN_TAG.sub("‹", line) for line in extracts(standing.requests, room)]
        excess = tokens("\n".join([*others, *words])) - MOST_TOKENS
        if excess <= 0 or not words:
            return words
        room -= excess


def _record(standing: Standing, handles: list[tuple[str, str]], scale: float) -> list[str]:
    saved = [f"{handle} {quoted(source, 16)}" for handle, source in handles]
    lists = [
        *_plan(standing, _PLAN * scale),
        *_listed(_say("failing"), [*map(_failure, standing.failing)], _FAILING * scale),
        *_listed(_say("files"), [*map(quoted_path, standing.files)], _FILES * scale, ", "),
        *_listed(_say("handles"), saved, _HANDLES * scale),
    ]
    return [_say("data"), *lists] if lists else []


def _plan(standing: Standing, room: float) -> list[str]:
    counts = {"done": len(standing.done), "all": len(standing.done) + len(standing.open)}
    if not standing.open:
        return [_say("finished_plan").format(**counts)] if standing.done else []
    tasks = sorted(standing.open, key=lambda task: not task.started)
    lines = [quoted(t.text) + (" (started)" if t.started else "") for t in tasks if t.text]
    # Nobody ticks off a plan that was written as prose, so its steps may well be done.
    is_tracked = standing.done or tasks[0].started
    return _listed(_say("plan" if is_tracked else "untracked_plan").format(**counts), lines, room)


def _failure(failure: Failure) -> str:
    error = f": {quoted(failure.error)}" if failure.error else ""
    return quoted(failure.command) + error + (_say("edited_since") if failure.edited_since else "")


def _listed(heading: str, items: list[str], room: float, between: str = "\n- ") -> list[str]:
    kept: list[str] = []
    for item in items:
        room -= tokens(between + item)
        if room < 0:
            kept.append(_say("more").format(count=len(items) - len(kept)))
            break
        kept.append(item)
    return [heading + between.lstrip(",") + between.join(kept)] if kept else []


def _say(key: str) -> str:
    return _wording()[key]


@cache
def _wording() -> dict[str, str]:
    return read_toml(Path(__file__).with_name("wording.toml"), dict[str, str])
