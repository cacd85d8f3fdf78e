"""Reading the JSON files that an experiment gives Claude Code: settings and servers."""

from pathlib import Path
from typing import Any, cast

from ...core.errors import UserError
from ...core.userfiles import MAX_SETTINGS_BYTES, parse_json, read_user_text
from .settings import InvalidSettingsError, is_blank, parse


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
