"""A client's own settings and manifests: reading them, and laying ours over them."""

from pathlib import Path
from typing import Any, cast

from ctxstats.clients.claude.settings import InvalidSettingsError, is_blank, parse
from ctxstats.core.errors import UserError
from ctxstats.core.userfiles import MAX_SETTINGS_BYTES, parse_json, read_user_text


def read_json(file: Path) -> dict[str, Any]:
    return parsed(read_user_text(file, MAX_SETTINGS_BYTES), str(file))


def parsed(text: str, name: str) -> dict[str, Any]:
    """As strictly as Claude Code, which would ignore a bad file without a word."""
    try:
        parse(text)
        # Again, since that reader gives every number as a float.
        return {} if is_blank(text) else cast(dict[str, Any], parse_json(text))
    except InvalidSettingsError as error:
        raise UserError(f"{name} {error}.") from error
    except ValueError as error:
        raise UserError(f"{name} is not valid JSON: {error}.") from error


def check_hooks(settings: dict[str, Any], name: str) -> None:
    """Ours are added to them, and would be lost with a value of another shape."""
    hooks = settings.get("hooks", {})
    if not (isinstance(hooks, dict) and all(isinstance(each, list) for each in hooks.values())):
        raise UserError(f"In {name}, `hooks` must be an object with a list for each event.")


def merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """As the clients layer their settings: tables merge, and lists join."""
    result = under | over
    for key in under.keys() & over.keys():
        if isinstance(under[key], dict) and isinstance(over[key], dict):
            result[key] = merged(under[key], over[key])
        elif isinstance(under[key], list) and isinstance(over[key], list):
            result[key] = under[key] + over[key]
    return result
