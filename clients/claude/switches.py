"""The settings by which Claude Code makes each change. Only ones that really work are here."""

import re
from typing import Any

from ...events.changes import Change, Lever

WINDOW_SETTING = "autoCompactWindow"
COMPACTION_RESERVE = 33_000
"""How far short of that window the client compacts, or of the model's smaller window."""
SMALLEST_WINDOW, LARGEST_WINDOW = 100_000, 1_000_000

OVERRIDES = {
    Lever.COMPACT_AT: (
        *("--autocompact", "CLAUDE_CODE_AUTO_COMPACT_WINDOW"),
        *("DISABLE_AUTO_COMPACT", "DISABLE_COMPACT"),
    ),
    Lever.CACHE: (
        *("CLAUDE_CODE_PROMPT_CACHE_TTL", "FORCE_PROMPT_CACHING_5M", "DISABLE_PROMPT_CACHING"),
    ),
    Lever.SUBAGENT_CACHE: (
        "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL",
        *("FORCE_PROMPT_CACHING_5M", "DISABLE_PROMPT_CACHING"),
    ),
    Lever.MODEL: ("--model", "ANTHROPIC_MODEL"),
}
"""The flags and variables that win over a lever's setting."""

# A rule or an exclusion with these signs would match more than the one thing that is named.
_NO_AGENT = re.compile(r"[*(),\\]")
# The exclusions don't reach the memory that the client writes by itself.
_NO_MEMORY = re.compile(r"^[^/]|[*?{}]|/memory/MEMORY\.md$")


def settings_for(change: Change) -> dict[str, Any] | None:
    """Return what to merge into the settings, or None if the client has no such setting.

    A plugin is named as `NAME@MARKETPLACE` here, and a server as it is configured.
    """
    lever, value = change
    if lever is Lever.COMPACT_AT:
        window = change.tokens + COMPACTION_RESERVE
        is_taken = SMALLEST_WINDOW <= window <= LARGEST_WINDOW
        return {WINDOW_SETTING: window} if is_taken else None
    refused = {Lever.NO_AGENT: _NO_AGENT, Lever.NO_MEMORY: _NO_MEMORY}.get(lever)
    if refused and refused.search(value):
        return None
    settings: dict[Lever, dict[str, Any]] = {
        Lever.CACHE: {"promptCacheTtl": value},
        Lever.SUBAGENT_CACHE: {"subagentPromptCacheTtl": value},
        Lever.MODEL: {"model": value},
        # Alone, the first moves neither Explore nor an agent for which a model is named.
        Lever.SUBAGENT_MODEL: {
            "env": {"CLAUDE_CODE_SUBAGENT_MODEL": value, "CLAUDE_CODE_SUBAGENT_MODEL_FORCE": "1"}
        },
        Lever.NO_PLUGIN: {"enabledPlugins": {value: False}},
        Lever.NO_SERVER: {"deniedMcpServers": [{"serverName": value}]},
        Lever.NO_SKILL: {"skillOverrides": {value: "off"}},
        Lever.NO_AGENT: {"permissions": {"deny": [f"Agent({value})"]}},
        Lever.NO_MEMORY: {"claudeMdExcludes": [value]},
    }
    return settings[lever]
