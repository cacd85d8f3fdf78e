"""The settings by which Claude Code makes each change, and which changes are in force.

Only settings that really work are here.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...core.userfiles import deep_merge
from ...events.changes import LIFETIMES, Change, Lever, count_of_tokens
from . import settings

WINDOW_SETTING = "autoCompactWindow"
COMPACTION_RESERVE = 33_000
"""How far short of that window the client compacts, or of the model's smaller window."""
SMALLEST_WINDOW, LARGEST_WINDOW = 100_000, 1_000_000
_WINDOW_VARIABLE = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"
_SUBAGENT_VARIABLE = "CLAUDE_CODE_SUBAGENT_MODEL"
_FORCE_5M, _FORCE_SUBAGENT = "FORCE_PROMPT_CACHING_5M", "CLAUDE_CODE_SUBAGENT_MODEL_FORCE"
_LIFETIME_SETTINGS = {Lever.CACHE: "promptCacheTtl", Lever.SUBAGENT_CACHE: "subagentPromptCacheTtl"}
UNSET = (None, "", "0", "false", 0)
"""The values with which a variable does nothing."""

OVERRIDES = {
    Lever.COMPACT_AT: (
        *("--autocompact", _WINDOW_VARIABLE),
        *("DISABLE_AUTO_COMPACT", "DISABLE_COMPACT"),
    ),
    Lever.CACHE: ("CLAUDE_CODE_PROMPT_CACHE_TTL", _FORCE_5M, "DISABLE_PROMPT_CACHING"),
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
    by_lever: dict[Lever, dict[str, Any]] = {
        **{each: {key: value} for each, key in _LIFETIME_SETTINGS.items()},
        Lever.MODEL: {"model": value},
        # Alone, the first moves neither Explore nor an agent for which a model is named.
        Lever.SUBAGENT_MODEL: {"env": {_SUBAGENT_VARIABLE: value, _FORCE_SUBAGENT: "1"}},
        Lever.NO_PLUGIN: {"enabledPlugins": {value: False}},
        Lever.NO_SERVER: {"deniedMcpServers": [{"serverName": value}]},
        Lever.NO_SKILL: {"skillOverrides": {value: "off"}},
        Lever.NO_AGENT: {"permissions": {"deny": [f"Agent({value})"]}},
        Lever.NO_MEMORY: {"claudeMdExcludes": [value]},
    }
    return by_lever[lever]


def changes_in_force(projects: Collection[str]) -> dict[str | None, list[Change]]:
    """Return the changes that the user's settings make, under None, and those of each project's."""
    shared = list(changes_in(_values(settings.user_settings()), os.environ))
    found: dict[str | None, list[Change]] = {None: shared}
    for project in projects:
        files = settings.shared_settings(Path(project)), settings.local_settings(Path(project))
        own = list(changes_in(_values(*files), {}))
        # Advice for one project goes into its own settings, so can replace those.
        found.setdefault(project if len(projects) > 1 else None, []).extend(own)
    return found


def _values(*files: Path) -> dict[str, Any]:
    """Return what these settings files say together. The client ignores one that is broken."""
    merged: dict[str, Any] = {}
    for file in files:
        with suppress(ValueError):
            merged = deep_merge(merged, settings.parse(settings.read(file)), join_lists=True)
    return merged


def changes_in(values: dict[str, Any], variables: Mapping[str, str]) -> Iterator[Change]:
    """Yield the changes that these settings and variables make, but for the main model."""
    env = dict(variables) | {name: str(value) for name, value in _at(values, "env", dict).items()}
    window = count_of_tokens(env.get(_WINDOW_VARIABLE, "")) or _at(values, WINDOW_SETTING, float)
    if SMALLEST_WINDOW <= window <= LARGEST_WINDOW:
        yield Change.compacting_at(int(window) - COMPACTION_RESERVE)
    for lever, key in _LIFETIME_SETTINGS.items():
        lifetime = _at(values, key, str) if env.get(_FORCE_5M) in UNSET else "5m"
        if lifetime in LIFETIMES:
            yield Change(lever, lifetime)
    if (model := env.get(_SUBAGENT_VARIABLE)) and env.get(_FORCE_SUBAGENT) not in UNSET:
        yield Change(Lever.SUBAGENT_MODEL, model)
    yield from _removals_in(values)


def _removals_in(values: dict[str, Any]) -> Iterator[Change]:
    plugins, skills = (_at(values, key, dict) for key in ("enabledPlugins", "skillOverrides"))
    servers = _at(values, "deniedMcpServers", list)
    rules = map(str, _at(values.get("permissions"), "deny", list))
    named = {
        Lever.NO_PLUGIN: [name for name, is_on in plugins.items() if is_on is False],
        Lever.NO_SERVER: [_at(server, "serverName", str) for server in servers],
        Lever.NO_SKILL: [name for name, state in skills.items() if state == "off"],
        Lever.NO_AGENT: [found[1] for found in map(_DENIED_AGENT.fullmatch, rules) if found],
        Lever.NO_MEMORY: _at(values, "claudeMdExcludes", list),
    }
    for lever, names in named.items():
        yield from (Change(lever, name) for name in names if name and isinstance(name, str))


def _at(values: object, key: str, kind: type) -> Any:  # noqa: ANN401 (any JSON)
    """Return an object's value for a key, or an empty one if it has none of this kind."""
    found = values.get(key) if isinstance(values, dict) else None
    return found if isinstance(found, kind) else kind()
