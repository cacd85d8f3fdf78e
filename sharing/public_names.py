"""Maps names to those that anyone may see. A name that is not known to be public is replaced."""

from functools import cache

from ..clients.registry import CLIENTS
from ..core import server_names
from ..events.plain_text import word_set
from ..events.profile import Profiles
from ..events.types import Purpose
from ..signals.price_list import listed_name

OTHER_MODEL, OTHER_TOOL, OTHER_MCP_TOOL = "other model", "other tool", "other MCP tool"
OTHER_PLUGIN, OTHER_SERVER, OTHER_AGENT = "other plugin", "other server", "custom"

_OWN_TOOLS = word_set(
    "session_report signal_evidence list_sessions usage_totals usage_limits search_history"
)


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
    if name == server_names.RECORDER:
        return name
    profile = _shipped().for_server(name, ())
    return profile.name if profile else OTHER_SERVER


@cache
def tool(name: str) -> str:
    if not name.startswith("mcp__"):
        is_public = any(name in client.public_tools for client in CLIENTS.values())
        return name if is_public else OTHER_TOOL
    host, _, own = name.removeprefix("mcp__").rpartition("__")
    if host == server_names.RECORDER and own in _OWN_TOOLS:
        return own
    profile = _shipped().for_server(host, ())
    return own if profile and own in profile.tools else OTHER_MCP_TOOL


def agent_type(name: str) -> str:
    is_public = any(name in client.public_agent_types for client in CLIENTS.values())
    return name if is_public or name in ("subagent", Purpose.UNLOGGED) else OTHER_AGENT


class Labels:
    """Gives names neutral labels, in order of first use. A hash would let a guess be confirmed."""

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._numbers: dict[str, int] = {}

    def __call__(self, name: str) -> str:
        return f"{self._noun}-{self._numbers.setdefault(name, len(self._numbers) + 1)}"
