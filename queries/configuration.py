"""The settings and paths in force, and where each came from."""

import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from ..clients import registry
from ..clients.claude import settings
from ..core.config import Config
from ..core.paths import Paths
from ..core.tomltext import statements
from ..core.userfiles import parse_toml, read_settings_text
from ..hooks.install import mcp_entry

_Key = tuple[str, ...]

# These are hidden, since people paste the output into bug reports.
_SECRET_KEYS = {("team", "salt")}


class Setting(Struct):
    key: str
    value: object
    source: Literal["default", "file"]
    file: str | None
    line: int | None


class PathInUse(Struct):
    name: str
    path: str
    exists: bool
    variable: str | None
    """The environment variable that chose this path, if any."""


def list_settings(paths: Paths, config: Config) -> list[Setting]:
    """Return every setting, with its line in the config file if it is set there."""
    lines = _lines_of_keys(read_settings_text(paths.config)) if paths.config.exists() else {}
    found = []
    for key, value in _leaves(config):
        if key in lines:
            shown = "(hidden)" if key in _SECRET_KEYS else value
            found.append(Setting(_dotted(key), shown, "file", _text(paths.config), lines[key]))
        else:
            found.append(Setting(_dotted(key), value, "default", None, None))
    return found


def list_paths(paths: Paths, config: Config) -> list[PathInUse]:
    """Return our own files and folders, and those of the clients that we use."""
    xdg = sys.platform != "darwin"
    state = ("CTX_STATS_HOME", "XDG_DATA_HOME") if xdg else ("CTX_STATS_HOME",)
    own = ("CTX_STATS_HOME", "XDG_CONFIG_HOME") if xdg else ("CTX_STATS_HOME",)
    clients = (*registry.folder_variables(), "XDG_CONFIG_HOME")
    return [
        _describe("config", paths.config, own),
        _describe("profiles", paths.profiles, own),
        _describe("state", paths.state, state),
        _describe("store", paths.database, state),
        _describe("summaries", config.summary_folder(paths), state),
        _describe("daemon log", paths.log, state),
        _describe("socket", paths.socket, state),
        _describe("hooks", settings.user_settings(), registry.CLAUDE_CODE.folder_variables),
        _describe("MCP servers", mcp_entry.client_file(), registry.CLAUDE_CODE.folder_variables),
        *(
            _describe("logs", folder, clients)
            for folder in registry.log_folders()
            if os.path.isdir(folder)
        ),
    ]


def _describe(name: str, path: Path, variables: tuple[str, ...]) -> PathInUse:
    """Describe a path, crediting it to the first of `variables` that names a folder above it."""

    def holds_it(variable: str) -> bool:
        value = os.environ.get(variable, "")
        folders = [os.path.expanduser(part.strip()) for part in (value, *value.split(",")) if part]
        return any(path.resolve().is_relative_to(os.path.realpath(each)) for each in folders)

    return PathInUse(
        name, _text(path), os.path.exists(path), next(filter(holds_it, variables), None)
    )


def _leaves(value: object, key: _Key = ()) -> Iterator[tuple[_Key, object]]:
    """Yield each value in nested tables, with the keys that lead to it."""
    table = structs.asdict(value) if isinstance(value, Struct) else value
    if isinstance(table, dict) and table:
        for name, inner in table.items():
            yield from _leaves(inner, (*key, name))
    else:
        yield key, table


def _lines_of_keys(text: str) -> dict[_Key, int]:
    """Return the line on which each key is set. The TOML parser keeps no positions."""
    found, header = dict[_Key, int](), ""
    for statement in statements(text):
        own = text[statement.start : statement.end]
        if statement.is_header:
            header, own = own, ""
        for key, _ in _leaves(parse_toml(header + own)):
            found.setdefault(key, statement.line)
    return found


def _dotted(key: _Key) -> str:
    """Return the key as TOML spells it."""
    return ".".join(part if re.fullmatch(r"[\w-]+", part) else json.dumps(part) for part in key)


def _text(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")
