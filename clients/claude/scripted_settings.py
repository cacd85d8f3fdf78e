"""What a scripted session takes from the user's Claude Code, and what would make it unsafe."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from ...events.inventory import Extension
from ...events.jsonl import as_list, as_object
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
