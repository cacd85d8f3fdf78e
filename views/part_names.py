"""The words for the parts of a bill."""

from ..signals.display_names import server_name
from ..signals.origins import Origin
from ..signals.report import PartKind
from .cost_text import UNLOGGED
from .labels import tool_name

ROUGH_SPLIT = (
    "recorded by an earlier ctx-stats, and the log is gone or not yet read again. Rewinds, cleared "
    "results and thinking are inferred from the bill alone."
)

KIND_NAMES: dict[PartKind, str] = {
    "system": "start-up: system prompt and tools",
    "memory_file": "start-up: memory files",
    "skills": "start-up: skills",
    "mcp_server": "start-up: MCP servers",
    "inherited": "start-up and earlier conversation",
    "prompts": "prompts",
    "replies": "earlier replies",
    "thinking": "earlier thinking",
    "tool_inputs": "tool inputs",
    "tool": "tool results",
    "skill": "skills that were used",
    "injection": "injections by hooks",
    "summaries": "compaction summaries",
    "notices": "reminders and notices",
    "cache_breaks": "cache breaks",
    "side_requests": "compaction and side requests",
    "unattributed": "not attributed",
    "output": "output",
    "search_fees": "web search fees",
    "unlogged": UNLOGGED,
}
ORIGIN_NAMES = {
    Origin.START_UP: "start-up",
    Origin.SUMMARIES: "summaries",
    Origin.PROMPTS: "prompts",
    Origin.ADDED: "hooks, skills, notices",
    Origin.REPLIES: "replies, thinking",
    Origin.INPUTS: "tool inputs",
    Origin.RESULTS: "tool results",
    Origin.OTHER: "not attributed",
}
_ITEM_WORDS: dict[PartKind, str] = {
    "tool": "result",
    "tool_inputs": "call",
    "prompts": "prompt",
    "replies": "reply",
    "thinking": "thinking",
}
_NOTICES = {
    "task": "reports of background tasks",
    "file": "files that the client attached",
    "changed_file": "notices of changed files",
    "tools": "tools loaded on demand",
}


def item_name(kind: PartKind, name: str | None, text: str | None) -> str:
    """Name one text in the context, given a few of its words."""
    what = _ITEM_WORDS.get(kind) or part_name(kind, name)
    return f"{what}: {text}" if text else what


def part_name(kind: PartKind, name: str | None) -> str:
    if kind == "notices":
        return _NOTICES.get(name or "", "other reminders and notices")
    if not name or (kind, name) == ("injection", "unknown"):
        return KIND_NAMES[kind]
    names: dict[PartKind, str] = {
        "system": "start-up: the list of subagents",
        "memory_file": f"start-up: {'/'.join(name.split('/')[-2:])}",
        "skills": f"start-up: skills and agents of {name}",
        "mcp_server": f"start-up: {server_name(name)} (MCP)",
        "tool": f"results of {tool_name(name)}",
        "skill": f"skill {name}",
        "injection": f"injections by {name}",
    }
    return names.get(kind, KIND_NAMES[kind])
