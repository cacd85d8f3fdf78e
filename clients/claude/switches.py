"""The settings by which Claude Code makes each change. Only ones that really work are here."""

from typing import Any

from ...events.changes import Change, Lever

COMPACTION_RESERVE = 33_000
"""How far short of `autoCompactWindow` the client compacts."""
SMALLEST_WINDOW, LARGEST_WINDOW = 100_000, 1_000_000


def settings_for(change: Change) -> dict[str, Any] | None:
    """Return what to merge into the settings, or None if the client has no such setting.

    A plugin is named as `NAME@MARKETPLACE` here, and a server as it is configured.
    """
    value = change.value
    if change.lever is Lever.COMPACT_AT:
        window = change.tokens + COMPACTION_RESERVE
        return (
            {"autoCompactWindow": window} if SMALLEST_WINDOW <= window <= LARGEST_WINDOW else None
        )
    settings: dict[Lever, dict[str, Any]] = {
        Lever.CACHE: {"promptCacheTtl": value},
        Lever.SUBAGENT_CACHE: {"subagentPromptCacheTtl": value},
        Lever.MODEL: {"model": value},
        Lever.SUBAGENT_MODEL: {"env": {"CLAUDE_CODE_SUBAGENT_MODEL": value}},
        Lever.NO_PLUGIN: {"enabledPlugins": {value: False}},
        Lever.NO_SERVER: {"deniedMcpServers": [{"serverName": value}]},
        Lever.NO_SKILL: {"skillOverrides": {value: "off"}},
        Lever.NO_AGENT: {"permissions": {"deny": [f"Agent({value})"]}},
        Lever.NO_MEMORY: {"claudeMdExcludes": [value]},
    }
    return settings[change.lever]
