"""Maps names to those that anyone may see. A name that is not known to be public is replaced."""

from functools import cache

from ctxstats.events.profile import Profiles
from ctxstats.events.types import Purpose
from ctxstats.signals.price_list import listed_name

OTHER_MODEL, OTHER_TOOL, OTHER_MCP_TOOL = "other model", "other tool", "other MCP tool"
OTHER_PLUGIN, OTHER_SERVER, OTHER_AGENT = "other plugin", "other server", "custom"

_CLAUDE_TOOLS = """
    Agent AskUserQuestion Bash BashOutput Edit EnterPlanMode EnterWorktree ExitPlanMode
    ExitWorktree Glob Grep KillShell LS LSP ListMcpResourcesTool Monitor MultiEdit NotebookEdit
    NotebookRead Read ReadMcpResourceTool SendMessage Skill SlashCommand Task TaskCreate TaskGet
    TaskList TaskOutput TaskStop TaskUpdate TeamCreate TeamDelete TodoRead TodoWrite ToolSearch
    WebFetch WebSearch Write exit_plan_mode
"""
_CODEX_TOOLS = """
    apply_patch close_agent exec exec_command grep_files list_dir local_shell read_file
    request_user_input send_input shell shell_command spawn_agent update_plan view_image wait
    wait_agent web_search write_stdin
"""
_TOOLS = frozenset((_CLAUDE_TOOLS + _CODEX_TOOLS).split())
OWN_SERVER = "ctx-stats"
_OWN_TOOLS = (
    "session_report",
    "signal_evidence",
    "list_sessions",
    "usage_totals",
    "search_history",
)
_AGENTS = ("general-purpose", "Explore", "Plan", "default", "explorer", "worker", "subagent")


@cache
def _shipped() -> Profiles:
    """Return the bundled profiles. The names in the user's own profiles are private."""
    return Profiles.load()


@cache
def model(name: str) -> str:
    return listed_name(name) or OTHER_MODEL


def plugins() -> list[str]:
    return sorted(_shipped().by_name)


def plugin(name: str) -> str:
    return name if name in _shipped().by_name else OTHER_PLUGIN


@cache
def server(name: str) -> str:
    if name == OWN_SERVER:
        return OWN_SERVER
    profile = _shipped().for_server(name, ())
    return profile.name if profile else OTHER_SERVER


@cache
def tool(name: str) -> str:
    if not name.startswith("mcp__"):
        return name if name in _TOOLS else OTHER_TOOL
    host, _, own = name.removeprefix("mcp__").rpartition("__")
    if host == OWN_SERVER and own in _OWN_TOOLS:
        return own
    profile = _shipped().for_server(host, ())
    return own if profile and own in profile.tools else OTHER_MCP_TOOL


def agent_type(name: str) -> str:
    return name if name in (*_AGENTS, Purpose.UNLOGGED) else OTHER_AGENT


class Labels:
    """Gives names neutral labels, in order of first use. A hash would let a guess be confirmed."""

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._numbers: dict[str, int] = {}

    def __call__(self, name: str) -> str:
        return f"{self._noun}-{self._numbers.setdefault(name, len(self._numbers) + 1)}"
