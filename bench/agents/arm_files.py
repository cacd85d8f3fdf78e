"""Reading an arm's JSON files: MCP servers, and what a plugin says that it brings."""

from pathlib import Path
from typing import Any

from ctxstats.bench.client_settings import read_json
from ctxstats.core.errors import UserError
from msgspec import Struct

_MANIFEST = ".claude-plugin/plugin.json"
_CALLED_BY_NAME = ("skills", "commands", "agents")


class Plugin(Struct, kw_only=True):
    name: str
    servers: list[str]
    hook_events: list[str]
    has_skills: bool
    """Or commands, or agents."""


def read_servers(file: str | None) -> dict[str, dict[str, Any]]:
    if file is None:
        return {}
    servers = read_json(Path(file)).get("mcpServers")
    if not (isinstance(servers, dict) and servers):
        raise UserError(f'{file} names no server. Write {{"mcpServers": {{"NAME": {{…}}}}}}.')
    for name, server in servers.items():
        if not (isinstance(server, dict) and (server.get("command") or server.get("url"))):
            raise UserError(f'In {file}, the server "{name}" needs a "command" or a "url".')
        if not isinstance(server.get("env", {}), dict):
            raise UserError(f'In {file}, the "env" of "{name}" must be an object.')
    return servers


def read_plugin(folder: Path) -> Plugin:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name the one that holds {_MANIFEST}.")
    manifest = read_json(folder / _MANIFEST) if (folder / _MANIFEST).exists() else {}
    plugin = Plugin(
        name=str(manifest.get("name") or folder.name),
        servers=_declared(folder, manifest, "mcpServers", ".mcp.json"),
        hook_events=_declared(folder, manifest, "hooks", "hooks/hooks.json"),
        has_skills=any(part in manifest or (folder / part).is_dir() for part in _CALLED_BY_NAME),
    )
    if not (manifest or plugin.servers or plugin.hook_events or plugin.has_skills):
        raise UserError(f"{folder} is no plugin. Name the folder that holds {_MANIFEST}.")
    return plugin


def _declared(folder: Path, manifest: dict[str, Any], key: str, usual_file: str) -> list[str]:
    """The names under `key`: in its usual file, in the manifest, or in files that this names."""
    named = manifest.get(key, [])
    sources = [usual_file] if (folder / usual_file).exists() else []
    names: list[str] = []
    for source in sources + (named if isinstance(named, list) else [named]):
        is_file = isinstance(source, str) and source.endswith(".json")
        content = read_json(folder / source) if is_file else source
        if isinstance(content, dict) and isinstance(table := content.get(key, content), dict):
            names += table
    return list(dict.fromkeys(names))
