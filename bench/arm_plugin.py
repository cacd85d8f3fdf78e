"""An arm's `plugin`: finding it, and giving each run a copy that works like the original."""

import os
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..clients.claude.inventory import (
    FoundPlugin,
    Setup,
    installed_plugins,
    plugin_at,
    plugin_named,
)
from ..clients.claude.locations import claude_config_dirs
from ..clients.claude.scripted_settings import add_marketplace_entry
from ..core.errors import UserError
from ..events.inventory import Extension
from ..events.jsonl import as_object
from .dependencies import replace_path
from .suite import Arm, is_path
from .weighing.throwaway import CopyError, copy_plugin

_DECLARATIONS = ("*.json", ".claude-plugin/*.json", "hooks/*.json")


def find_plugin(given: str, project: Path) -> FoundPlugin:
    """Return the plugin in this folder or with this name. Raises UserError if it is broken."""
    if is_path(given):
        found = plugin_at(Path(os.path.realpath(os.path.expanduser(given))))
    else:
        advice = "For a plugin in a folder, give its path, such as ./my-plugin."
        found = plugin_named(given, installed_plugins(project), advice)
    if problem := found.extension.problem:
        raise UserError(f"The plugin in {found.folder} is broken: {problem}.")
    return found


def with_plugin_found(arm: Arm, project: Path) -> Arm:
    """Return the arm with its plugin's id in `plugin`, and its folder in `plugin_dir`."""
    if not arm.plugin:
        return arm
    found = find_plugin(arm.plugin, project)
    folder = os.path.realpath(found.folder)
    return replace(arm, plugin=found.id or found.extension.name, plugin_dir=folder)


def copy_for_run(plugin: str, folder: Path, copy: Path) -> None:
    """Copy a plugin, with what its marketplace declares for it, unless an earlier attempt has."""
    if copy.exists():
        return
    name, _, marketplace = plugin.partition("@")
    try:
        copy_plugin(folder, copy, copy.parent)
        add_marketplace_entry(Extension("plugin", name, source=marketplace), copy)
        # Some plugins write their own path into these when they first run.
        replace_path((file for each in _DECLARATIONS for file in copy.glob(each)), folder, copy)
    except CopyError as error:
        raise UserError(f"The plugin {plugin} {error}.") from error


def option_settings(plugin: str, copy: Path) -> dict[str, Any]:
    """Return the settings that give the copy the options that the user chose for the plugin."""
    user = dict(Setup(claude_config_dirs()[0], copy).layers)["user"]
    options = as_object(user.get("pluginConfigs")).get(plugin)
    name = plugin_at(copy).extension.name
    return {"pluginConfigs": {f"{name}@inline": options}} if options else {}
