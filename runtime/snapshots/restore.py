"""The text that goes back to the agent after a compaction."""

import json
import re
import tomllib
from functools import cache
from pathlib import Path

from .budget import shortened, tokens
from .checks import Failure
from .extracts import extracts
from .standing import Standing

MOST_TOKENS = 990

_PLAN, _FAILING, _FILES, _HANDLES = 150, 130, 120, 70
_ITEM = 36
_TAG = re.compile(r"<(?=/?[A-Za-z])")
_OWN_TAG = re.compile(r"<(?=/?(ctx-stats|system-reminder))", re.IGNORECASE)
_PLAIN_PATH = re.compile(r"[\w./~@+-]+")


def restore(standing: Standing, handles: list[tuple[str, str]], is_subagent: bool = False) -> str:
    """Empty if there is nothing to say. The user's words get all the room that the rest leaves."""
    record = [
        *_plan(standing),
        *_listed(_say("failing"), [_failure(each) for each in standing.failing], _FAILING),
        *_listed(_say("files"), [_path(each) for each in standing.files], _FILES, ", "),
        *_listed(
            _say("handles"), [f"{h} {_quoted(source, 16)}" for h, source in handles], _HANDLES
        ),
    ]
    if not record and not standing.requests:
        return ""
    head = [_say("opening"), _say("brief" if is_subagent else "requests")]
    head = head if standing.requests else head[:1]
    tail = [*([_say("data"), *record] if record else []), _say("closing")]
    room = MOST_TOKENS - tokens("\n".join([*head, *tail]))
    while True:
        words = [_OWN_TAG.sub("‹", line) for line in extracts(standing.requests, room)]
        text = "\n".join([*head, *words, *tail])
        excess = tokens(text) - MOST_TOKENS
        if excess <= 0 or not words:
            return text
        room -= excess


def _plan(standing: Standing) -> list[str]:
    counts = {"done": len(standing.done), "all": len(standing.done) + len(standing.open)}
    if not standing.open:
        return [_say("finished_plan").format(**counts)] if standing.done else []
    tasks = sorted(standing.open, key=lambda task: not task.started)
    lines = [_quoted(t.text) + (" (started)" if t.started else "") for t in tasks if t.text]
    # Nobody ticks off a plan that was written as prose, so its steps may well be done.
    is_tracked = standing.done or tasks[0].started
    return _listed(_say("plan" if is_tracked else "untracked_plan").format(**counts), lines, _PLAN)


def _failure(failure: Failure) -> str:
    error = f": {_quoted(failure.error)}" if failure.error else ""
    return _quoted(failure.command) + error + (_say("edited_since") if failure.edited_since else "")


def _path(path: str) -> str:
    return path if _PLAIN_PATH.fullmatch(path) and tokens(path) <= _ITEM else _quoted(path)


def _listed(heading: str, items: list[str], room: int, between: str = "\n- ") -> list[str]:
    kept: list[str] = []
    for item in items:
        room -= tokens(between + item)
        if room < 0:
            kept.append(_say("more").format(count=len(items) - len(kept)))
            break
        kept.append(item)
    return [heading + between.lstrip(",") + between.join(kept)] if kept else []


def _quoted(text: str, most: int = _ITEM) -> str:
    """On one line, and able to close neither its quotes nor a tag."""
    line = shortened(" ".join(text.split()), most)
    return json.dumps(_TAG.sub("‹", line), ensure_ascii=False)


def _say(key: str) -> str:
    return _wording()[key]


@cache
def _wording() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name("wording.toml").read_text("utf-8"))
