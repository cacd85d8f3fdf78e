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

from ctxstats.clients.claude import settings
from ctxstats.core import server_names
from ctxstats.core.checkout import find_checkout
from ctxstats.core.errors import UserError
from ctxstats.core.paths import claude_config_dirs
from ctxstats.hooks.install import jsontext
from ctxstats.hooks.install.registration import as_user_errors

KeyPath = tuple[str, ...]
"""The keys that lead to an entry. The last is the server's name."""

_MOST_BYTES = 256_000_000
"""Some clients keep every pasted image in this file."""

_COMMANDS = {server_names.RECORDER: ["mcp"], server_names.RUNTIME: ["runtime", "serve"]}
_MOVES_OUR_FILES = ("CTX_STATS_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME")


def client_file() -> Path:
    folder = claude_config_dirs()[0]
    # Early clients kept it under this name, which still wins where it exists.
    if os.path.exists(early := folder / ".config.json"):
        return early
    moved = os.environ.get("CLAUDE_CONFIG_DIR", "").strip()
    return (folder if moved else Path.home()) / ".claude.json"


def known_files(settings_files: Iterable[Path]) -> list[Path]:
    """Today's file, and those of the other config folders that we put hooks in."""
    beside = [file.with_name(".claude.json") for file in settings_files]
    return list(dict.fromkeys([client_file(), Path.home() / ".claude.json", *beside]))


def key_path(project: Path | None, name: str = server_names.RECORDER) -> KeyPath:
    """The client files a project under its repository's main work tree."""
    if project is None:
        return ("mcpServers", name)
    real = os.path.realpath(project)
    checkout = find_checkout(real)
    return ("projects", checkout.project if checkout else real, "mcpServers", name)


def entry(name: str = server_names.RECORDER) -> dict[str, Any]:
    """The interpreter is named unresolved: install.sh reaches it by a link that upgrades move."""
    variables = {name: os.environ[name] for name in _MOVES_OUR_FILES if os.environ.get(name)}
    if home := variables.get("CTX_STATS_HOME"):
        variables = {"CTX_STATS_HOME": os.path.abspath(os.path.expanduser(home))}
    # Even if empty: the client would hand on a value that a project's settings give it.
    variables.setdefault("CTX_STATS_HOME", "")
    # -E and -P shut out the project's own Python.
    arguments = ["-E", "-P", "-m", "ctxstats", *_COMMANDS[name]]
    return {"type": "stdio", "command": sys.executable, "args": arguments, "env": variables}


def is_registered(file: Path, place: KeyPath) -> bool:
    return place in our_key_paths(file)


def would_change(file: Path, place: KeyPath) -> bool:
    """Raises what `register` would."""
    with as_user_errors(file):
        before = settings.read(file, _MOST_BYTES)
        changes = _added(before, place) != before
    if changes and not settings.is_writable(file):
        scope, name = "local" if place[0] == "projects" else "user", place[-1]
        wanted = shlex.quote(json.dumps(entry(name)))
        raise UserError(
            f"{file} is read-only, so it was left as it is. Once it can be written, run:\n"
            f"  claude mcp add-json --scope {scope} {name} {wanted}"
        )
    return changes


def register(file: Path, place: KeyPath) -> bool:
    """Add or repair the entry. False if it was in order."""
    if not would_change(file, place):
        return False
    with as_user_errors(file):
        settings.rewrite(file, lambda text: _added(text, place), max_bytes=_MOST_BYTES)
    return True


def unregister(file: Path, only: KeyPath | None = None) -> bool:
    """Take out every entry of ours, or one. False if there was none."""
    settings.remove_stale_drafts(file)
    places = [place for place in our_key_paths(file) if only in (None, place)]
    if not places:
        return False
    if not settings.is_writable(file):
        name = places[0][-1]
        raise UserError(f"{file} is read-only. Remove its MCP server `{name}` where it is made.")

    def edit(text: str | None) -> str | None:
        for place in places:
            if text and _is_ours(_at(settings.parse(text), place), place[-1]):
                text = _removed(text, place)
        return text

    with as_user_errors(file):
        settings.rewrite(file, edit, max_bytes=_MOST_BYTES)
    return True


def client_projects() -> list[str]:
    """Return the folders in which the client remembers having run."""
    return _projects(_content(client_file()))


def our_key_paths(file: Path) -> list[KeyPath]:
    content = _content(file)
    scopes: list[KeyPath] = [(), *(("projects", folder) for folder in _projects(content))]
    places = [(*scope, "mcpServers", name) for scope in scopes for name in _COMMANDS]
    return [place for place in places if _is_ours(_at(content, place), place[-1])]


def _content(file: Path) -> dict[str, Any]:
    try:
        return settings.parse(settings.read(file, _MOST_BYTES))
    except settings.InvalidSettingsError:
        return {}  # The client starts no server from it either.


def _projects(content: dict[str, Any]) -> list[str]:
    projects = content.get("projects")
    return list(projects) if isinstance(projects, dict) else []


def _is_ours(found: object, name: str) -> bool:
    """As we write it, or as someone would by hand."""
    if not isinstance(found, dict) or not isinstance(arguments := found.get("args"), list):
        return False
    words = _COMMANDS[name]
    by_hand = arguments == words and os.path.basename(str(found.get("command"))) == "ctx-stats"
    return by_hand or arguments[-2 - len(words) :] == ["-m", "ctxstats", *words]


def _at(content: object, place: KeyPath) -> object:
    for key in place:
        content = content.get(key) if isinstance(content, dict) else None
    return content


def _added(before: str | None, place: KeyPath) -> str:
    text = "{}\n" if before is None or settings.is_blank(before) else before
    inside = settings.parse(text)
    for depth, key in enumerate(place):
        if key not in inside:
            value = entry(place[-1])
            for outer in reversed(place[depth + 1 :]):
                value = {outer: value}
            return jsontext.append(text, place[:depth], value, key)
        if not isinstance(inside := inside[key], dict):
            raise settings.InvalidSettingsError(f"has a `{key}` that is not an object")
    return _repaired(text, place, inside)


def _repaired(text: str, place: KeyPath, found: dict[str, Any]) -> str:
    """Variables and keys that the user added stay."""
    if not _is_ours(found, place[-1]):
        raise settings.InvalidSettingsError(f"has another MCP server called `{place[-1]}`")
    wanted, variables = entry(place[-1]), found.get("env")
    if isinstance(variables, dict):
        wanted["env"] |= {k: v for k, v in variables.items() if k not in _MOVES_OUR_FILES}
    for key, value in wanted.items():
        if key not in found:
            text = jsontext.append(text, place, value, key)
        elif found[key] != value:
            text = jsontext.replace(text, (*place, key), json.dumps(value))
    return text


def _removed(text: str, place: KeyPath) -> str | None:
    """With whatever held nothing else, up to the file itself."""
    content = settings.parse(text)
    for depth in range(len(place), 0, -1):
        holder = _at(content, place[: depth - 1])
        if isinstance(holder, dict) and len(holder) > 1:
            return jsontext.remove(text, place[:depth])
    return None
