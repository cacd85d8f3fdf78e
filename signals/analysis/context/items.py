"""Turns each agent's steps into the items of its context, in the order that they were added."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain

from msgspec import Struct

from ....events.measures import Texture
from ....events.types import (
    MAIN,
    Context,
    ContextKind,
    Follows,
    HookRun,
    Injection,
    LogRank,
    Prompt,
    ResultsCleared,
    RolledBack,
    SettingSeen,
)
from ...compactions import Compaction
from ...declare import Analysis
from ...records import UNKNOWN_PLUGIN, Call, Request
from ...report import AGENT_LIST, PartKind
from ..owners import Owners
from ..timeline import Step, copies, in_order, steps_of

Sign = Follows | RolledBack | ResultsCleared | SettingSeen
"""What the log says of the context, besides its texts."""

_KINDS: dict[ContextKind, PartKind] = {
    ContextKind.SYSTEM_PROMPT: "system",
    ContextKind.AGENT_LIST: "system",
    ContextKind.MEMORY_FILE: "memory_file",
    ContextKind.SKILLS: "skills",
    ContextKind.SKILL: "skill",
    ContextKind.MCP_SERVER: "mcp_server",
    ContextKind.BRIEF: "prompts",
    ContextKind.SUMMARY: "summaries",
}
# The tokens around a text of each kind, as measured on real logs.
_FRAMES: dict[PartKind, int] = {"tool_inputs": 40, "tool": 15}
_OTHER_FRAME = 3
_SHORT_NOTICE = 300
# Encrypted thinking is a header, and then a token for every five characters.
_SEALED_HEADER, _SEALED_PER_TOKEN = 300, 5


class Item(Struct, eq=False):
    """One text in the context."""

    kind: PartKind
    name: str = ""
    estimate: int = 0
    """The reader's estimate of its tokens."""
    source: Step | None = None
    line: str = ""
    texture: Texture = Texture.UNKNOWN
    inherited: bool = False
    """Whether it came with a fork's copy of its parent's conversation."""
    reply: Request | None = None
    """The request that wrote it, if the model did."""
    tokens: int = 0
    """Its size: as billed once a request has sent it, and until then the fitted estimate."""
    is_sent: bool = False

    @property
    def frame(self) -> int:
        return _FRAMES.get(self.kind, _OTHER_FRAME)

    def scaled(self, scales: Mapping[Texture, float]) -> float:
        return self.estimate * scales[self.texture]


class Conversation(Struct):
    """One agent's items, with the requests, compactions and signs between them."""

    entries: list[Item | Request | Compaction | HookRun | Sign]
    tool_schemas: list[Item]
    copied: set[Request]
    """The requests that another session paid for."""


def conversations(analysis: Analysis) -> dict[str, Conversation]:
    """Return each agent's conversation, the main thread's first. A fork's includes its copies."""
    copied = {id(step) for step in steps_of(analysis.get(copies))}
    owners = analysis.get(Owners)
    by_agent: dict[str, list[Step | Sign]] = defaultdict(list, {MAIN: []})
    for each in (analysis.session, analysis.get(copies)):
        signs: tuple[type[Sign], ...] = (Follows, RolledBack, ResultsCleared, SettingSeen)
        for step in chain(steps_of(each), *map(each.all, signs)):
            by_agent[step.agent].append(step)
    return {
        agent: _conversation(in_order(steps), copied, owners)
        for agent, steps in sorted(by_agent.items())
    }


def own_items(analysis: Analysis) -> Iterator[Item]:
    """Yield the messages of every agent, without those that a fork copied."""
    for conversation in analysis.get(conversations).values():
        yield from (e for e in conversation.entries if isinstance(e, Item) and not e.inherited)


def _conversation(steps: list[Step | Sign], copied: set[int], owners: Owners) -> Conversation:
    found = Conversation([], [], set())
    schemas: dict[str, Item] = {}
    requests = {step.id: step for step in steps if isinstance(step, Request)}
    last: Step | Sign | None = None
    is_opening = True
    for step in steps:
        if isinstance(step, Request | Compaction):
            is_opening = isinstance(step, Compaction)
        if isinstance(step, Request | Compaction | HookRun | Sign):
            found.entries.append(step)
        if isinstance(step, Request) and id(step) in copied:
            found.copied.add(step)
        if isinstance(step, Context) and step.material is ContextKind.TOOL_SCHEMAS:
            # Every request carries these, wherever the log restates them.
            schemas.setdefault(step.name, Item("mcp_server", step.name, step.tokens, step))
        elif not (is_opening and _is_system_prompt(step)):
            for item in _items(step, last, requests, owners):
                item.inherited = id(step) in copied
                found.entries.append(item)
        last = step
    found.tool_schemas = list(schemas.values())
    return found


def _is_system_prompt(step: Step | Sign) -> bool:
    """Return whether the step is part of the system prompt, which is sized as a whole."""
    return isinstance(step, Context) and step.material is ContextKind.SYSTEM_PROMPT


def _items(
    step: Step | Sign, last: object, requests: dict[str, Request], owners: Owners
) -> Iterator[Item]:
    if isinstance(step, Request):
        yield from _written(step)
    elif isinstance(step, Call):
        use, result, inputs = step.use, step.result, step.input
        reply = requests.get(use.request) if use else None
        yield Item(
            "tool_inputs",
            "",
            inputs.tokens,
            step,
            use.line if use else "",
            inputs.texture,
            reply=reply,
        )
        if step.output:
            yield Item(
                "tool",
                inputs.tool,
                step.output.tokens,
                step,
                result.line if result else "",
                step.output.texture,
            )
    elif isinstance(step, Prompt):
        yield Item("prompts", "", step.tokens, step, step.line, step.texture)
    elif isinstance(step, Injection):
        plugin = owners.plugin_of(step) or UNKNOWN_PLUGIN
        yield Item("injection", plugin, step.tokens, step, step.line, step.texture)
    elif isinstance(step, Context) and (step.tokens or step.material is ContextKind.SUMMARY):
        kind = _KINDS.get(step.material, "notices")
        # The first release stored a skill's body as a notice.
        follows_skill = isinstance(last, Call) and last.input.tool == "Skill"
        if kind == "notices" and follows_skill and not step.name and step.tokens > _SHORT_NOTICE:
            kind = "skill"
        name = step.name
        if step.material is ContextKind.AGENT_LIST:
            kind, name = ("skills", name) if name else (kind, AGENT_LIST)
        yield Item(kind, name, step.tokens, step, step.line, step.texture)


def _written(request: Request) -> Iterator[Item]:
    """Yield a reply's thinking and its text."""
    lines = [
        each for each in request.lines if LogRank.of(each.position) == LogRank.of(request.position)
    ]
    thoughts = [each for each in lines if each.thinking_tokens is not None]
    visible = sum(each.thinking_tokens or 0 for each in thoughts)
    sealed = sum(max(each.sealed_thinking - _SEALED_HEADER, 0) for each in thoughts)
    # What the log shows of thinking is at most a summary. With no sign of any, the size is 0.
    thinking = max(visible, sealed // _SEALED_PER_TOKEN, bool(thoughts))
    yield Item("thinking", "", thinking, request, (thoughts or lines)[0].line, reply=request)
    spoken = [each for each in lines if each.prose_tokens > (each.thinking_tokens or 0)]
    if spoken:
        text = request.prose_tokens - visible
        yield Item("replies", "", text, request, spoken[-1].line, spoken[-1].texture, reply=request)
