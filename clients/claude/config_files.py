"""Reading the JSON files that an experiment gives Claude Code: settings, servers and plugins."""

from pathlib import Path
from typing import Any, cast

from msgspec import Struct

from ...core.errors import UserError
from ...core.userfiles import MAX_SETTINGS_BYTES, parse_json, read_user_text
from .settings import InvalidSettingsError, is_blank, parse

_MANIFEST = ".claude-plugin/plugin.json"
_CALLED_BY_NAME = ("skills", "commands", "agents")


def read_strict_json(file: Path) -> dict[str, Any]:
    return parse_strict_json(read_user_text(file, MAX_SETTINGS_BYTES), str(file))


def parse_strict_json(text: str, name: str) -> dict[str, Any]:
    """Parse JSON as strictly as Claude Code, which would silently ignore a bad file."""
    try:
        parse(text)
        # Parse again, since `parse` gives every number as a float.
        return {} if is_blank(text) else cast(dict[str, Any], parse_json(text))
    except InvalidSettingsError as error:
        raise UserError(f"{name} {error}.") from error
    except ValueError as error:
        raise UserError(f"{name} is not valid JSON: {error}.") from error


def check_hooks(settings: dict[str, Any], name: str) -> None:
    """Refuse `hooks` of the wrong shape, since ours could not be added to them."""
    hooks = settings.get("hooks", {})
    if not (isinstance(hooks, dict) and all(isinstance(each, list) for each in hooks.values())):
        raise UserError(f"In {name}, `hooks` must be an object with a list for each event.")


class Plugin(Struct, kw_only=True):
    name: str
    servers: list[str]
    hook_events: list[str]
    has_skills: bool
    """Whether it has skills, commands or agents."""


def read_servers(file: str | None) -> dict[str, dict[str, Any]]:
    if file is None:
        return {}
    servers = read_strict_json(Path(file)).get("mcpServers")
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
    manifest = read_strict_json(folder / _MANIFEST) if (folder / _MANIFEST).exists() else {}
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
    """Return the names under `key`, from its usual file, the manifest and files named there."""
    named = manifest.get(key, [])
    sources = [usual_file] if (folder / usual_file).exists() else []
    names: list[str] = []
    for source in sources + (named if isinstance(named, list) else [named]):
        is_file = isinstance(source, str) and source.endswith(".json")
        content = read_strict_json(folder / source) if is_file else source
        if isinstance(content, dict) and isinstance(table := content.get(key, content), dict):
            names += table
    return list(dict.fromkeys(names))
