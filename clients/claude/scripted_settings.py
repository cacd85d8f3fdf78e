"""What a scripted session takes from the user's Claude Code, and what would make it unsafe."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from ...events.inventory import Extension
from ...events.jsonl import as_list, as_object
from ...events.plain_text import word_set
from . import login, managed_settings, settings
from .locations import claude_config_dirs
from .plugin_files import MANIFEST, PluginReader

TOOL_SEARCH = "ENABLE_TOOL_SEARCH"

_OWN_VARIABLES = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
}
# They change what a request holds of a plugin.
_SHAPING_VARIABLES = (
    *(TOOL_SEARCH, "ANTHROPIC_MODEL", "SLASH_COMMAND_TOOL_CHAR_BUDGET"),
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
)
# These decide whether a switch works. None of them holds a key, an address or a command.
_SWITCH_VARIABLES = re.compile(
    "|".join(_SHAPING_VARIABLES)
    + r"|(CLAUDE|DISABLE|ENABLE|FORCE)\w*_(PROMPT_CACH|(AUTO)?COMPACT)\w*"
    r"|ANTHROPIC_DEFAULT_(\w+_)?MODEL|CLAUDE_CODE_SUBAGENT_MODEL(_FORCE)?"
    r"|CLAUDE_CODE_(MAX_(OUTPUT|CONTEXT)_TOKENS|DISABLE_(1M_CONTEXT|CLAUDE_MDS|EXPLORE_PLAN_AGENTS))"
)
_SWITCH_KEYS = word_set(
    "model availableModels modelSettings autoCompactWindow promptCacheTtl subagentPromptCacheTtl"
    " enabledPlugins skillOverrides claudeMdExcludes"
)
_SWITCH_RULE = re.compile(r"(Agent|Task|Skill)(\(.*\))?")
_REDIRECTING = re.compile(
    r"ANTHROPIC_(\w*BASE_URL|UNIX_SOCKET|API_KEY|AUTH_TOKEN)|CLAUDE_CODE_OAUTH_TOKEN"
    r"|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_\w+|GATEWAY)|CLAUDE_CONFIG_DIR|HOME"
)
_PROXY = re.compile(r"(?i)\w+_PROXY")
_COMPONENTS = ("hooks", "mcpServers", "skills", "commands", "agents")


def client_variables(home: Path) -> dict[str, str]:
    """Return the client's variables for a throw-away home, with the user's model and tool search.

    The client defers MCP tools' schemas only when it talks to Anthropic's own address. So unless
    the user has a gateway, it is told to defer them here too.
    """
    values = managed_settings.read_values(settings.user_settings())
    theirs = {
        **os.environ,
        **{k: login.as_text(v) for k, v in as_object(values.get("env")).items()},
    }
    usual = {TOOL_SEARCH: "false" if _is_gateway(theirs.get("ANTHROPIC_BASE_URL")) else "true"}
    if isinstance(model := values.get("model"), str):
        usual["ANTHROPIC_MODEL"] = model
    chosen = usual | {name: theirs[name] for name in _SHAPING_VARIABLES if theirs.get(name)}
    usable = {name: value for name, value in chosen.items() if value.isprintable()}
    return usable | _OWN_VARIABLES | {"CLAUDE_CONFIG_DIR": str(home / ".claude")}


def switch_variables(home: Path) -> dict[str, str]:
    """Return `client_variables` for a home with what `harmless` keeps of the user's settings."""
    # The settings bring their own model, which a variable would override.
    usual = {k: v for k, v in client_variables(home).items() if k != "ANTHROPIC_MODEL"}
    return usual | _switch_variables(os.environ)


def harmless(values: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that bear on a switch, and never a key, an address or a command."""
    kept = {
        key: value
        for key, value in values.items()
        if key in _SWITCH_KEYS or isinstance(value, bool | float)
    }
    rules = as_list(as_object(values.get("permissions")).get("deny"))
    servers = (
        as_object(rule).get("serverName") for rule in as_list(values.get("deniedMcpServers"))
    )
    return kept | {
        "env": _switch_variables(as_object(values.get("env"))),
        "permissions": {"deny": [rule for rule in rules if _SWITCH_RULE.fullmatch(str(rule))]},
        "deniedMcpServers": [{"serverName": name} for name in servers if name],
    }


def _switch_variables(variables: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in variables.items() if _SWITCH_VARIABLES.fullmatch(name)}


def _is_gateway(url: str | None) -> bool:
    try:
        return bool(url) and urlsplit(url or "").hostname != "api.anthropic.com"
    except ValueError:
        return True


def machine_settings() -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the managed settings that hold in any home. They win over all that we can set."""
    yield from (
        (file, managed_settings.read_values(file)) for file in managed_settings.managed_files()
    )
    delivered = managed_settings.read_delivered()
    yield from (each for each in delivered if each[0].name != managed_settings.REMOTE)


def redirecting_keys(values: dict[str, Any], *, isolated: bool) -> list[str]:
    """Return the keys by which these settings would give a session a real provider or login."""
    names = [
        name
        for name, value in as_object(values.get("env")).items()
        if value not in ("", "0", False)
    ]
    found = [
        n for n in names if _REDIRECTING.fullmatch(n) or (_PROXY.fullmatch(n) and not isolated)
    ]
    return found + [key for key in ("apiKeyHelper", "forceLoginOrgUUID") if values.get(key)]


def add_marketplace_entry(plugin: Extension, copy: Path) -> None:
    """Add to a copy's manifest what its marketplace declares for it: `--plugin-dir` reads none."""
    places = PluginReader().installed(claude_config_dirs()[0], [f"{plugin.name}@{plugin.source}"])
    entry = next((entry for place in places for _, entry in place.entries), None)
    declared = msgspec.to_builtins(entry) if entry else {}
    manifest = managed_settings.read_values(copy / MANIFEST) or {"name": plugin.name}
    added = {key: declared[key] for key in _COMPONENTS if declared.get(key)}
    for key, value in added.items():
        if manifest.setdefault(key, value) != value:
            own = as_list(manifest[key])
            manifest[key] = own + [each for each in as_list(value) if each not in own]
    if added or not (copy / MANIFEST).exists():
        (copy / MANIFEST).parent.mkdir(exist_ok=True)
        (copy / MANIFEST).unlink(missing_ok=True)  # It may be a link.
        (copy / MANIFEST).write_text(json.dumps(manifest))
