"""The settings by which Claude Code makes each change. Only ones that really work are here."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...events.changes import LIFETIMES, Change, Lever, count_of_tokens

WINDOW_SETTING = "autoCompactWindow"
COMPACTION_RESERVE = 33_000
"""How far short of that window the client compacts, or of the model's smaller window."""
SMALLEST_WINDOW, LARGEST_WINDOW = 100_000, 1_000_000
_WINDOW_VARIABLE, _SUBAGENT_VARIABLE = (
    "CLAUDE_CODE_AUTO_COMPACT_WINDOW",
    "CLAUDE_CODE_SUBAGENT_MODEL",
)
_FORCE_5M = "FORCE_PROMPT_CACHING_5M"
UNSET = (None, "", "0", "false", 0)
"""The values with which a variable does nothing."""

OVERRIDES = {
    Lever.COMPACT_AT: (
        *("--autocompact", _WINDOW_VARIABLE),
        *("DISABLE_AUTO_COMPACT", "DISABLE_COMPACT"),
    ),
    Lever.CACHE: (*("CLAUDE_CODE_PROMPT_CACHE_TTL", _FORCE_5M, "DISABLE_PROMPT_CACHING"),),
    Lever.SUBAGENT_CACHE: (
        "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL",
        *(_FORCE_5M, "DISABLE_PROMPT_CACHING"),
    ),
    Lever.MODEL: ("--model", "ANTHROPIC_MODEL"),
}
"""The flags and variables that win over a lever's setting."""

# A rule or an exclusion with these signs would match more than the one thing that is named.
_NO_AGENT = re.compile(r"[*(),\\]")
_DENIED_AGENT = re.compile(r"Agent\((.+)\)")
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
            "env": {_SUBAGENT_VARIABLE: value, f"{_SUBAGENT_VARIABLE}_FORCE": "1"}
        },
        Lever.NO_PLUGIN: {"enabledPlugins": {value: False}},
        Lever.NO_SERVER: {"deniedMcpServers": [{"serverName": value}]},
        Lever.NO_SKILL: {"skillOverrides": {value: "off"}},
        Lever.NO_AGENT: {"permissions": {"deny": [f"Agent({value})"]}},
        Lever.NO_MEMORY: {"claudeMdExcludes": [value]},
    }
    return settings[lever]


def changes_in(values: dict[str, Any], variables: Mapping[str, str]) -> Iterator[Change]:
    """Yield the changes that these settings and variables make, but for the main model."""

    def under(kind: type, key: str, within: object = values) -> Any:  # noqa: ANN401 (any JSON)
        found = within.get(key) if isinstance(within, dict) else None
        return found if isinstance(found, kind) else kind()

    env = dict(variables) | {name: str(value) for name, value in under(dict, "env").items()}
    window = count_of_tokens(env.get(_WINDOW_VARIABLE, "")) or under(float, WINDOW_SETTING)
    if SMALLEST_WINDOW <= window <= LARGEST_WINDOW:
        yield Change.compacting_at(int(window) - COMPACTION_RESERVE)
    forced = "5m" * (env.get(_FORCE_5M) not in UNSET)
    rules = map(str, under(list, "deny", values.get("permissions")))
    named = {
        Lever.CACHE: LIFETIMES.keys() & {forced or under(str, "promptCacheTtl")},
        Lever.SUBAGENT_CACHE: LIFETIMES.keys() & {forced or under(str, "subagentPromptCacheTtl")},
        Lever.SUBAGENT_MODEL: [
            env.get(f"{_SUBAGENT_VARIABLE}_FORCE") and env.get(_SUBAGENT_VARIABLE)
        ],
        Lever.NO_PLUGIN: [
            name for name, on in under(dict, "enabledPlugins").items() if on is False
        ],
        Lever.NO_SERVER: [
            under(str, "serverName", each) for each in under(list, "deniedMcpServers")
        ],
        Lever.NO_SKILL: [name for name, to in under(dict, "skillOverrides").items() if to == "off"],
        Lever.NO_AGENT: [found[1] for found in map(_DENIED_AGENT.fullmatch, rules) if found],
        Lever.NO_MEMORY: under(list, "claudeMdExcludes"),
    }
    for lever, names in named.items():
        yield from (Change(lever, name) for name in names if name and isinstance(name, str))
