"""`ctx-stats config`: each setting, its value and where that came from, and the paths in use."""

import argparse
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from ctxstats.cli import options
from ctxstats.cli.console import print_json
from ctxstats.clients.claude import settings
from ctxstats.core.config import load_config
from ctxstats.core.paths import Paths, desktop_folders, log_folders
from ctxstats.core.tomltext import statements
from ctxstats.core.userfiles import parse_toml, read_settings_text
from ctxstats.hooks.install import mcp_entry
from ctxstats.views.configuration import Place, Setting, show_configuration
from ctxstats.views.terminal import Screen
from msgspec import Struct, structs

Key = tuple[str, ...]

# People paste this screen into bug reports.
_SECRETS, _HIDDEN = {("team", "salt")}, "(hidden)"


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    paths = Paths.from_environment()
    config = load_config(paths)
    lines = _lines_of_keys(read_settings_text(paths.config)) if paths.config.exists() else {}
    found = [
        Setting(
            _dotted(key),
            _HIDDEN if key in _SECRETS else value,
            "file",
            _text(paths.config),
            lines[key],
        )
        if key in lines
        else Setting(_dotted(key), value, "default", None, None)
        for key, value in _leaves(config)
    ]
    places = _places(paths, config.summary_folder(paths))
    if args.json:
        print_json(settings=found, paths=places)
    else:
        show_configuration(Screen(), found, places)
    return 0


def _leaves(value: object, key: Key = ()) -> Iterator[tuple[Key, object]]:
    table = structs.asdict(value) if isinstance(value, Struct) else value
    if isinstance(table, dict) and table:
        for name, inner in table.items():
            yield from _leaves(inner, (*key, name))
    else:
        yield key, table


def _lines_of_keys(text: str) -> dict[Key, int]:
    found, header = dict[Key, int](), ""
    for statement in statements(text):
        own = text[statement.start : statement.end]
        if statement.is_header:
            header, own = own, ""
        for key, _ in _leaves(parse_toml(header + own)):
            found.setdefault(key, statement.line)
    return found


def _dotted(key: Key) -> str:
    """As TOML spells it."""
    return ".".join(part if re.fullmatch(r"[\w-]+", part) else json.dumps(part) for part in key)


def _places(paths: Paths, summaries: Path) -> list[Place]:
    xdg = sys.platform != "darwin"
    state = ("CTX_STATS_HOME", "XDG_DATA_HOME") if xdg else ("CTX_STATS_HOME",)
    own = ("CTX_STATS_HOME", "XDG_CONFIG_HOME") if xdg else ("CTX_STATS_HOME",)
    clients = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME")
    return [
        _place("config", paths.config, own),
        _place("profiles", paths.profiles, own),
        _place("state", paths.state, state),
        _place("store", paths.database, state),
        _place("summaries", summaries, state),
        _place("daemon log", paths.log, state),
        _place("socket", paths.socket, state),
        _place("hooks", settings.user_settings(), clients[:1]),
        _place("MCP servers", mcp_entry.client_file(), clients[:1]),
        *(
            _place("logs", folder, clients)
            for folder in log_folders() + desktop_folders()
            if os.path.isdir(folder)
        ),
    ]


def _place(name: str, path: Path, variables: tuple[str, ...]) -> Place:
    """It came from the first of `variables` that names a folder above it."""

    def holds_it(variable: str) -> bool:
        value = os.environ.get(variable, "")
        folders = [os.path.expanduser(part.strip()) for part in (value, *value.split(",")) if part]
        return any(path.resolve().is_relative_to(os.path.realpath(each)) for each in folders)

    return Place(name, _text(path), os.path.exists(path), next(filter(holds_it, variables), None))


def _text(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")
