"""What can be put on trial, and how each kind is turned on and off."""

import subprocess
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from ctxstats.core.config import Config
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.runtime import switches
from ctxstats.runtime.parts import PLUGIN
from ctxstats.runtime.workspace import Workspace
from msgspec import Struct

_RUNTIME = "runtime"
_PATIENCE_SECONDS = 30


class Switch(Struct, frozen=True):
    """What one side adds to the client's settings and environment."""

    settings: dict[str, Any] = {}
    env: dict[str, str] = {}


class Subject(NamedTuple):
    name: str
    switch: Callable[[bool], Switch]


class _Listed(Struct):
    id: str


def find_subject(name: str, client: str) -> Subject:
    """The one place that knows the kinds of subject."""
    if name.strip().casefold() in (_RUNTIME, PLUGIN):
        return _runtime()
    plugin = _plugin_called(name, _installed(client))
    return Subject(plugin, lambda on: Switch(settings={"enabledPlugins": {plugin: on}}))


def _runtime() -> Subject:
    """It stays set up on both sides, and a variable silences it on one."""
    paths = Paths.from_environment()
    if not switches.load(paths).of(Workspace.at(".", paths, Config()).project):
        raise UserError(
            "The runtime is off here, so both sides would be the same. "
            "Run `ctx-stats runtime enable` first."
        )
    return Subject(_RUNTIME, lambda on: Switch(env={switches.OFF_VARIABLE: "" if on else "off"}))


def _plugin_called(name: str, installed: list[str]) -> str:
    wanted = name.strip().casefold()
    found = [p for p in installed if wanted in (p.casefold(), p.casefold().partition("@")[0])]
    if len(found) == 1:
        return found[0]
    if found:
        raise UserError(f"Several installed plugins are called '{name}'. Name one:{_lines(found)}")
    if own := [plugin for plugin in installed if not plugin.endswith("@builtin")]:
        raise UserError(f"No installed plugin is called '{name}'. These are:{_lines(own)}")
    raise UserError(
        f"No plugin is installed, so '{name}' can't be tried. `claude plugin install` adds one."
    )


def _installed(client: str) -> list[str]:
    command = [client, "plugin", "list", "--json"]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE_SECONDS
        )
        listed = msgspec.json.decode(done.stdout, type=list[_Listed])
    except (OSError, subprocess.TimeoutExpired, msgspec.DecodeError) as error:
        raise UserError(
            "`claude plugin list --json` gave no list of plugins. Run it to see why; an old "
            "Claude Code needs `claude update`."
        ) from error
    return sorted({plugin.id for plugin in listed})


def _lines(names: list[str]) -> str:
    return "".join(f"\n  {name}" for name in names)
