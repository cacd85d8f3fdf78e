"""Finds Claude Code's plugins, and reads what each declares.

A file that can't be read is noted as a problem, and costs only what it would have declared.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from ...events.jsonl import as_list
from . import settings

T = TypeVar("T")

MANIFEST = ".claude-plugin/plugin.json"
_Declared = str | dict[str, Any] | list[str | dict[str, Any]] | None

# Cached by the text, so that a change applies at once. No caller changes the result.
parse_settings = lru_cache(maxsize=128)(settings.parse)


class Problem(NamedTuple):
    file: Path
    error: ValueError | msgspec.ValidationError


class Manifest(Struct, rename="camel"):
    """A plugin's own manifest, or its entry in a marketplace."""

    name: str = ""
    version: Any = None
    source: Any = None
    hooks: _Declared = None
    mcp_servers: Any = None
    skills: Any = None
    commands: Any = None
    agents: Any = None


class PluginPlace(Struct, kw_only=True):
    """One copy of a plugin."""

    folder: Path
    id: str = ""
    """`name@marketplace`, if it was installed from one."""
    version: str = ""
    project: str = ""
    """The only project that it was installed for, if any."""
    entries: list[tuple[Path, Manifest]] = []
    """The marketplace's file, and what that says of the plugin."""
    is_live_source: bool = False
    """Whether it lies in a local marketplace. The client then runs it, and not its own copy."""
    is_installed_copy: bool = False


class Table(NamedTuple):
    """Hooks or servers as one file declares them."""

    file: Path
    values: dict[str, Any]


class _Install(Struct, rename="camel"):
    install_path: str
    version: Any = None
    project_path: str | None = None


class _Installed(Struct):
    plugins: dict[str, list[_Install] | _Install] = {}


class _Location(Struct, rename="camel"):
    install_location: str = ""
    source: Any = None


class _Marketplace(Struct):
    plugins: list[dict[str, Any]] = []


class PluginReader:
    def __init__(self) -> None:
        self.problems: list[Problem] = []

    @contextmanager
    def noting(self, file: Path) -> Iterator[None]:
        """Note an error in reading this file, and go on."""
        try:
            yield
        except ValueError as error:
            self.problems.append(Problem(file, error))

    def read(self, file: Path, shape: type[T]) -> T | None:
        with self.noting(file):
            return msgspec.convert(parse_settings(settings.read(file)), shape)
        return None

    def installed(self, config: Path, ids: Collection[str] | None = None) -> list[PluginPlace]:
        """Return every copy of these plugins, or of all that are installed."""
        store = config / "plugins"
        known = (self.read(store / "installed_plugins.json", _Installed) or _Installed()).plugins
        markets = self.read(store / "known_marketplaces.json", dict[str, _Location]) or {}
        wanted: dict[str, dict[str, list[PluginPlace]]] = {}
        for plugin in known if ids is None else ids:
            found = known.get(plugin, [])
            name, _, market = plugin.partition("@")
            wanted.setdefault(market, {})[name] = [
                PluginPlace(
                    folder=Path(each.install_path),
                    id=plugin,
                    version=str(each.version or ""),
                    project=each.project_path or "",
                    is_installed_copy=True,
                )
                for each in as_list(found)
            ]
        for market in wanted.keys() & markets.keys():
            self._add_entries(market, markets[market], wanted[market])
        return [place for names in wanted.values() for places in names.values() for place in places]

    def _add_entries(
        self, market: str, location: _Location, wanted: dict[str, list[PluginPlace]]
    ) -> None:
        """Give each copy its marketplace's entry, and add the copies inside the marketplace."""
        top = Path(location.install_location)
        file = top if os.path.isfile(top) else top / ".claude-plugin/marketplace.json"
        is_local = isinstance(location.source, dict) and "path" in location.source
        is_local = is_local and location.source.get("source") in ("directory", "file")
        for values in (self.read(file, _Marketplace) or _Marketplace()).plugins:
            if str(values.get("name")) in wanted:
                with self.noting(file):
                    entry = msgspec.convert(values, Manifest)
                    places, plugin = wanted[entry.name], f"{entry.name}@{market}"
                    if isinstance(entry.source, str):
                        inside = top / entry.source
                        places.append(
                            PluginPlace(folder=inside, id=plugin, is_live_source=is_local)
                        )
                    for place in places:
                        place.entries.append((file, entry))

    def manifests(self, place: PluginPlace) -> list[tuple[Path, Manifest]]:
        """Return the plugin's own manifest, unless it is broken, and then its marketplace's."""
        own = self.read(place.folder / MANIFEST, Manifest)
        return [*([(place.folder / MANIFEST, own)] if own else []), *place.entries]

    def hook_tables(self, folder: Path, manifests: list[tuple[Path, Manifest]]) -> list[Table]:
        declared = [(file, manifest.hooks) for file, manifest in manifests]
        return self._tables(folder, [(folder, "hooks/hooks.json"), *declared])

    def server_tables(self, folder: Path, manifests: list[tuple[Path, Manifest]]) -> list[Table]:
        declared = [(file, manifest.mcp_servers) for file, manifest in manifests]
        return self._tables(folder, [(folder, ".mcp.json"), *declared], suffix=".json")

    def _tables(
        self, folder: Path, declared: list[tuple[Path, Any]], suffix: str = ""
    ) -> list[Table]:
        """Read declarations: each is a file's name, a table, or a list of those."""
        tables, files = [], set()
        for declared_in, value in declared:
            for each in as_list(value):
                if isinstance(each, dict):
                    tables.append(Table(declared_in, each))
                elif each and isinstance(each, str) and each.endswith(suffix):
                    if (file := folder / each) not in files:
                        tables.append(Table(file, self.read(file, dict[str, Any]) or {}))
                    files.add(file)
        return tables


def loose_folders(config: Path, project: Path, given: Collection[str]) -> list[Path]:
    """Return the plugins that need no installing: those of `--plugin-dir`, and among skills."""
    folders = []
    for folder in (project / each for each in given):
        folders += [folder, *_plugins_in(folder)]
    for parent in (config / "skills", project / ".claude/skills", config / "plugins/synced"):
        folders += _plugins_in(parent)
    return folders


def _plugins_in(parent: Path) -> list[Path]:
    try:
        children = sorted(os.listdir(parent))
    except (OSError, ValueError):
        return []
    return [parent / name for name in children if os.path.exists(f"{parent}/{name}/{MANIFEST}")]
