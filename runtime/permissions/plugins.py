"""The plugins that a session loads: where they are, and their hooks."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from ctxstats.runtime.permissions.guards import add_guards
from ctxstats.runtime.permissions.launch import COMMAND_LINE, Launch
from ctxstats.runtime.permissions.rules import Policy, Source, shown
from ctxstats.runtime.permissions.sources import reading, values_of
from msgspec import Struct

T = TypeVar("T")

_MANIFEST = ".claude-plugin/plugin.json"
_Hooks = str | dict[str, Any] | list[str | dict[str, Any]] | None


class _Install(Struct, rename="camel"):
    install_path: str


class _Installed(Struct):
    plugins: dict[str, list[_Install] | _Install] = {}


class _Place(Struct, rename="camel"):
    install_location: str = ""


class _Manifest(Struct):
    """A plugin's own, or its entry in a marketplace."""

    name: str = ""
    source: Any = None
    hooks: _Hooks = None


class _Marketplace(Struct):
    plugins: list[dict[str, Any]] = []


def add_plugins(policy: Policy, launch: Launch, config: Path, enabled: list[str]) -> list[Path]:
    """Add the limits of the plugins' hooks, and return the plugins' folders."""
    folders = _installed(policy, config / "plugins", enabled) if enabled else []
    for given in launch.plugins:
        folder = launch.folder / given
        if not folder.is_dir():
            policy.unknown(f"the plugin {shown(given)}", COMMAND_LINE)
        folders += [folder, *_plugins_in(folder)]
    for parent in (config / "skills", launch.folder / ".claude/skills", config / "plugins/synced"):
        folders += _plugins_in(parent)
    for folder in (folders := list(dict.fromkeys(folders))):
        manifest = _read(policy, folder / _MANIFEST, _Manifest) or _Manifest()
        _add_hooks(policy, "hooks/hooks.json", folder, folder)
        _add_hooks(policy, manifest.hooks, folder, folder / _MANIFEST)
    return folders


def _plugins_in(parent: Path) -> list[Path]:
    try:
        children = sorted(os.listdir(parent))
    except OSError:
        return []
    return [parent / name for name in children if os.path.exists(f"{parent}/{name}/{_MANIFEST}")]


def _installed(policy: Policy, store: Path, enabled: Iterable[str]) -> list[Path]:
    installed = _read(policy, store / "installed_plugins.json", _Installed) or _Installed()
    places = _read(policy, store / "known_marketplaces.json", dict[str, _Place]) or {}
    folders, wanted = [], dict[str, dict[str, list[Path]]]()
    for plugin in enabled:
        found = installed.plugins.get(plugin, [])
        own = [Path(each.install_path) for each in (found if isinstance(found, list) else [found])]
        name, _, marketplace = plugin.partition("@")
        wanted.setdefault(marketplace, {})[name] = own
        folders += own
    for marketplace in wanted.keys() & places.keys():
        folders += _listed(policy, Path(places[marketplace].install_location), wanted[marketplace])
    return folders


def _listed(policy: Policy, place: Path, wanted: dict[str, list[Path]]) -> list[Path]:
    """Add the hooks that a marketplace declares, and return the plugins that lie inside it."""
    file = place if place.is_file() else place / ".claude-plugin/marketplace.json"
    folders = []
    for values in (_read(policy, file, _Marketplace) or _Marketplace()).plugins:
        if str(values.get("name")) in wanted:
            with reading(policy, Source(str(file), place)):
                entry = msgspec.convert(values, _Manifest)
                inside = [place / entry.source] if isinstance(entry.source, str) else []
                for folder in [*wanted[entry.name], *inside]:
                    _add_hooks(policy, entry.hooks, folder, file)
                folders += inside
    return folders


def _add_hooks(policy: Policy, hooks: _Hooks, folder: Path, declared_in: Path) -> None:
    """`hooks` is a file's name, a table of events, or a list of such."""
    for each in hooks if isinstance(hooks, list) else [hooks] if hooks else []:
        file = folder / each if isinstance(each, str) else declared_in
        with reading(policy, source := Source(str(file), folder, file)):
            values = values_of(source) if isinstance(each, str) else each
            # Hooks written as JavaScript modules name no tools.
            if values.get("modules"):
                policy.unknown("`modules`", source.name)
            add_guards(policy, values.get("hooks", values), source, str(folder))


def _read(policy: Policy, file: Path, shape: type[T]) -> T | None:
    with reading(policy, source := Source(str(file), file.parent, file)):
        return msgspec.convert(values_of(source), shape)
    return None
