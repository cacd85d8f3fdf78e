"""Our MCP servers' entries in Claude Code's `.claude.json`, where `claude mcp add` would put them.

The client keeps its login and its state there too, so every other byte stays, and no copy is kept.
"""

import json
import os
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...clients.claude import settings
from ...clients.claude.locations import MAX_STATE_BYTES, claude_config_dirs, state_file
from ...core import server_names
from ...core.checkout import find_checkout
from ...core.errors import UserError
from ...core.install_info import own_folders
from . import jsontext
from .registration import as_user_errors

KeyPath = tuple[str, ...]  # The keys that lead to an entry. The last is the server's name.

_COMMANDS = {server_names.RECORDER: ["mcp"], server_names.RUNTIME: ["runtime", "serve"]}
_PATH_VARIABLES = ("CTX_STATS_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME")


def client_file() -> Path:
    """Return the file in which the client keeps its MCP servers."""
    return state_file(claude_config_dirs()[0])


def known_files(settings_files: Iterable[Path]) -> list[Path]:
    """Return the current file, and those of the other config folders that we put hooks in."""
    beside = [file.with_name(".claude.json") for file in settings_files]
    return list(dict.fromkeys([client_file(), Path.home() / ".claude.json", *beside]))


def key_path(project: Path | None, name: str = server_names.RECORDER) -> KeyPath:
    """Return where a server's entry goes. A project is listed by its main work tree."""
    if project is None:
        return ("mcpServers", name)
    real = os.path.realpath(project)
    checkout = find_checkout(real)
    return ("projects", checkout.project if checkout else real, "mcpServers", name)


def entry(name: str = server_names.RECORDER) -> dict[str, Any]:
    """Return a server's entry. Python's path keeps its links, since upgrades repoint them."""
    variables = {name: os.environ[name] for name in _PATH_VARIABLES if os.environ.get(name)}
    if "CTX_STATS_HOME" in variables:
        variables = {"CTX_STATS_HOME": own_folders()[0]}
    # Set it even if empty, or the client would pass on a value from a project's settings.
    variables.setdefault("CTX_STATS_HOME", "")
    # -E and -P shut out the project's own Python.
    arguments = ["-E", "-P", "-m", "ctxstats", *_COMMANDS[name]]
    return {"type": "stdio", "command": sys.executable, "args": arguments, "env": variables}


def is_registered(file: Path, keys: KeyPath) -> bool:
    return keys in our_key_paths(file)


def would_change(file: Path, keys: KeyPath) -> bool:
    """Return whether `register` would change the file, or raise what it would raise."""
    with as_user_errors(file):
        before = settings.read(file, MAX_STATE_BYTES)
        changes = _with_entry(before, keys) != before
    if changes and not settings.is_writable(file):
        scope, name = "local" if keys[0] == "projects" else "user", keys[-1]
        wanted = shlex.quote(json.dumps(entry(name)))
        raise UserError(
            f"{file} is read-only, so it was left as it is. Once it can be written, run:\n"
            f"  claude mcp add-json --scope {scope} {name} {wanted}"
        )
    return changes


def register(file: Path, keys: KeyPath) -> bool:
    """Add or repair the entry, and return whether the file changed."""
    if not would_change(file, keys):
        return False
    with as_user_errors(file):
        settings.rewrite(file, lambda text: _with_entry(text, keys), max_bytes=MAX_STATE_BYTES)
    return True


def unregister(file: Path, only: KeyPath | None = None) -> bool:
    """Remove every entry of ours, or only one, and return whether there was any."""
    settings.remove_stale_drafts(file)
    key_paths = [keys for keys in our_key_paths(file) if only in (None, keys)]
    if not key_paths:
        return False
    if not settings.is_writable(file):
        name = key_paths[0][-1]
        raise UserError(f"{file} is read-only. Remove its MCP server `{name}` where it is made.")

    def edit(text: str | None) -> str | None:
        for keys in key_paths:
            if text and _is_ours(_value_at(settings.parse(text), keys), keys[-1]):
                text = _without_entry(text, keys)
        return text

    with as_user_errors(file):
        settings.rewrite(file, edit, max_bytes=MAX_STATE_BYTES)
    return True


def client_projects() -> list[str]:
    """Return the folders in which the client remembers having run."""
    return _projects(_content(client_file()))


def our_key_paths(file: Path) -> list[KeyPath]:
    content = _content(file)
    scopes: list[KeyPath] = [(), *(("projects", folder) for folder in _projects(content))]
    key_paths = [(*scope, "mcpServers", name) for scope in scopes for name in _COMMANDS]
    return [keys for keys in key_paths if _is_ours(_value_at(content, keys), keys[-1])]


def _content(file: Path) -> dict[str, Any]:
    try:
        return settings.parse(settings.read(file, MAX_STATE_BYTES))
    except settings.InvalidSettingsError:
        return {}  # The client starts no server from it either.


def _projects(content: dict[str, Any]) -> list[str]:
    projects = content.get("projects")
    return list(projects) if isinstance(projects, dict) else []


def _is_ours(found: object, name: str) -> bool:
    """Return whether an entry starts our server, as we write it or as a user would by hand."""
    if not isinstance(found, dict) or not isinstance(arguments := found.get("args"), list):
        return False
    words = _COMMANDS[name]
    by_hand = arguments == words and os.path.basename(str(found.get("command"))) == "ctx-stats"
    return by_hand or arguments[-2 - len(words) :] == ["-m", "ctxstats", *words]


def _value_at(content: object, keys: KeyPath) -> object:
    for key in keys:
        content = content.get(key) if isinstance(content, dict) else None
    return content


def _with_entry(before: str | None, keys: KeyPath) -> str:
    text = "{}\n" if before is None or settings.is_blank(before) else before
    inside = settings.parse(text)
    for depth, key in enumerate(keys):
        if key not in inside:
            value = entry(keys[-1])
            for outer in reversed(keys[depth + 1 :]):
                value = {outer: value}
            return jsontext.append(text, keys[:depth], value, key)
        if not isinstance(inside := inside[key], dict):
            raise settings.InvalidSettingsError(f"has a `{key}` that is not an object")
    return _with_repaired_entry(text, keys, inside)


def _with_repaired_entry(text: str, keys: KeyPath, found: dict[str, Any]) -> str:
    """Return the text with our entry updated, keeping variables and keys that the user added."""
    if not _is_ours(found, keys[-1]):
        raise settings.InvalidSettingsError(f"has another MCP server called `{keys[-1]}`")
    wanted, variables = entry(keys[-1]), found.get("env")
    if isinstance(variables, dict):
        wanted["env"] |= {k: v for k, v in variables.items() if k not in _PATH_VARIABLES}
    for key, value in wanted.items():
        if key not in found:
            text = jsontext.append(text, keys, value, key)
        elif found[key] != value:
            text = jsontext.replace(text, (*keys, key), json.dumps(value))
    return text


def _without_entry(text: str, keys: KeyPath) -> str | None:
    """Return the text without the entry and any object left empty, or None if nothing is left."""
    content = settings.parse(text)
    for depth in range(len(keys), 0, -1):
        holder = _value_at(content, keys[: depth - 1])
        if isinstance(holder, dict) and len(holder) > 1:
            return jsontext.remove(text, keys[:depth])
    return None
