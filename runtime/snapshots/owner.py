"""Whose compaction it is, given that a subagent's can come under its parent's ids."""

import os
from pathlib import Path

from ctxstats.clients.claude.transcript import TranscriptReader, TranscriptState
from ctxstats.events.collector import Collector, Rules
from ctxstats.events.hook_messages import HookRequest
from ctxstats.events.jsonl import read_lines
from ctxstats.events.profile import Profiles
from ctxstats.events.types import MAIN, AnyEvent, Prompt, Reply, ToolResult, ToolUse
from ctxstats.runtime.site import Site
from ctxstats.runtime.snapshots.transcripts import subagent_logs

_TAIL_BYTES = 1_000_000


def owner(question: HookRequest, site: Site) -> tuple[str, Path] | None:
    """The agent and its log, or None if it could be any of several."""
    transcript = Path(question.transcript)
    if transcript.name.startswith("agent-"):
        return transcript.stem.removeprefix("agent-"), transcript
    logs = subagent_logs(transcript)
    if question.agent != MAIN:
        return (question.agent, logs[question.agent]) if question.agent in logs else None
    rules = Rules(Profiles([]), site.config)
    since = _waits_since(_last_steps(transcript, rules)) if logs else None
    if since is None:
        return MAIN, transcript
    # The log lags behind the hook, so the subagent that is waited for may be done already.
    recent = {agent: log for agent, log in logs.items() if log.stat().st_mtime >= since}
    working = [each for each in recent.items() if _is_working(_last_steps(each[1], rules))]
    if len(working) > 1:
        return None
    return working[0] if working else (MAIN, transcript)


def _waits_since(steps: list[AnyEvent]) -> float | None:
    """An agent that waits for a subagent makes no request, so it can't be compacting."""
    answered = set()
    for step in reversed(steps):
        if isinstance(step, Prompt):
            break
        if isinstance(step, ToolResult):
            answered.add(step.id)
        elif isinstance(step, ToolUse) and step.input.spawns and step.id not in answered:
            return step.at
    return None


def _is_working(steps: list[AnyEvent]) -> bool:
    return not (steps and isinstance(steps[-1], Reply))


def _last_steps(log: Path, rules: Rules) -> list[AnyEvent]:
    harvest = Collector(rules)
    with log.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        reader = TranscriptReader(log, harvest, TranscriptState())
        read_lines(reader, harvest, file.read())
    steps = [e for _, e in harvest.events if isinstance(e, Prompt | Reply | ToolUse | ToolResult)]
    return [step for step in steps if reader.is_agent_log or step.agent == MAIN]
