"""Takes the inventory of a session: what its settings, flags and plugin folders put in force.

Of a server it keeps only the name, since its arguments, address and environment hold secrets.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from ...core.errors import UserError
from ...core.server_names import spelled_in_tools
from ...events.inventory import Extension, Hook
from ...events.jsonl import as_list, as_object
from . import managed_settings, settings
from .command_line import is_json, parse_options, plugin_folders
from .hook_tables import kept_name, read_hooks
from .locations import MAX_STATE_BYTES, claude_config_dirs, state_file
from .plugin_files import (
    MANIFEST,
    Manifest,
    PluginPlace,
    PluginReader,
    Problem,
    loose_folders,
    parse_settings,
)

MAX_NAMES = 500
"""The most skills, agents, servers or hooks that are kept of one plugin or folder."""
_UNVERSIONED = "unknown"
_MANAGED, _FLAG = "managed", "flag"


class FoundPlugin(NamedTuple):
    folder: Path
    is_enabled: bool
    extension: Extension
    id: str = ""
    """`name@marketplace`, if it was installed from one."""
    servers: tuple[str, ...] = ()
    """As they are configured."""


class _Servers(Struct, rename="camel"):
    mcp_servers: dict[str, msgspec.Raw] = {}
    disabled_mcp_servers: list[str] = []
    enabled_mcpjson_servers: list[str] = []
    disabled_mcpjson_servers: list[str] = []


class _State(_Servers):
    projects: dict[str, _Servers] = {}
    auto_compact_enabled: Any = True
    claude_ai_mcp_ever_connected: Any = None


class Setup:
    """The settings of one run of the client, which started in `project` with these arguments."""

    def __init__(self, config: Path, project: Path, arguments: Iterable[str] = ()) -> None:
        self.config, self.project = config, project
        self.options = parse_options(list(arguments))
        named = self.options.get("--setting-sources")
        self.scopes = named[-1].replace(",", " ").split() if named else ["user", "project", "local"]
        self.files = [config / "plugins/installed_plugins.json"]
        """The files on which the hooks and plugins depend."""
        self.layers = list(self._read_layers())
        """Each scope with its settings, in rising order of precedence."""

    @property
    def is_headless(self) -> bool:
        """Whether its prompt was there from the start, so that it waited for nobody."""
        options = self.options
        is_printing = "-p" in options or "--print" in options
        return is_printing and "stream-json" not in options["--input-format"]

    @property
    def has_flags(self) -> bool:
        return any(self.options.get(flag) for flag in ("--settings", "--setting-sources"))

    def changed_since(self, moment: float) -> bool:
        """Return whether a file that names hooks or plugins was written after that time."""
        for file in self.files:
            with suppress(OSError, ValueError):
                if os.stat(file).st_ctime >= moment:
                    return True
        return False

    def extensions(self) -> list[Extension]:
        plugins = [each.extension for each in self.plugins() if each.is_enabled]
        denied = self.denied_servers()
        servers = {
            kept_name(spelled_in_tools(name)): scope
            for name, scope in self.servers()
            if name not in denied
        }
        found = [
            Extension("mcp_server", name, source=scope, servers=(name,))
            for name, scope in sorted(servers.items())[:MAX_NAMES]
        ]
        for scope, folder in (("user", self.config), ("project", self.project / ".claude")):
            if scope in self.scopes:
                skills, agents = _skills_and_agents(folder, [])
                found += [Extension("skill", name, source=scope) for name in skills]
                found += [Extension("agent", name, source=scope) for name in agents]
        return [*plugins, *self.hooks(), *found]

    def hooks(self) -> list[Extension]:
        """Return the hooks outside any plugin, one entry for each command."""
        by_command: dict[str, tuple[str, list[Hook]]] = {}
        for scope, values in self.layers:
            for hook in read_hooks(values.get("hooks"))[0] if self._allows_hooks(scope) else ():
                by_command.setdefault(hook.command, (scope, []))[1].append(hook)
        return [
            Extension("hook", command, source=scope, hooks=tuple(dict.fromkeys(hooks))[:MAX_NAMES])
            for command, (scope, hooks) in list(by_command.items())[:MAX_NAMES]
        ]

    def plugins(self) -> list[FoundPlugin]:
        """Return each plugin that is installed or lies where the client loads it."""
        switches: dict[str, object] = {}
        for _, values in self.layers:
            switches |= as_object(values.get("enabledPlugins"))
        reader = PluginReader()
        places = reader.installed(self.config)
        # One that is enabled but was never installed may still lie in a local marketplace.
        if absent := {name for name, is_on in switches.items() if is_on} - {p.id for p in places}:
            places += reader.installed(self.config, absent)
        copies: dict[str, list[PluginPlace]] = {}
        for place in places:
            copies.setdefault(place.id, []).append(place)
        found: list[FoundPlugin] = []
        for plugin in dict.fromkeys((*switches, *copies)):
            if used := self._copy_in_use(copies.get(plugin, [])):
                one = _describe(used, bool(switches.get(plugin)))
                # Of two that share a name, the client loads the first that the settings list.
                taken = (each.extension.name for each in found if each.is_enabled)
                found.append(one._replace(is_enabled=False) if one.extension.name in taken else one)
        for folder in loose_folders(self.config, self.project, plugin_folders(self.options)):
            loose = _describe(PluginPlace(folder=folder), is_enabled=True)
            if _is_plugin(loose):
                # It takes the place of an installed plugin of its name.
                found = [*(f for f in found if f.extension.name != loose.extension.name), loose]
        return found

    def _copy_in_use(self, copies: list[PluginPlace]) -> PluginPlace | None:
        def rank(place: PluginPlace) -> tuple[bool, bool, bool]:
            is_for_here = bool(place.project) and self.project.is_relative_to(place.project)
            return place.is_live_source, is_for_here, not place.project

        usable = (each for each in copies if each.is_installed_copy or each.is_live_source)
        return max(usable, key=rank, default=None)

    def _allows_hooks(self, scope: str) -> bool:
        managed = (values for each, values in self.layers if each == _MANAGED)
        return scope == _MANAGED or not any(v.get("allowManagedHooksOnly") for v in managed)

    def _read_layers(self) -> Iterator[tuple[str, dict[str, Any]]]:
        folders = dict.fromkeys((self.project, settings.settings_project(self.project)))
        own = [
            ("user", self.config / "settings.json"),
            ("project", settings.shared_settings(self.project)),
            *(("local", settings.local_settings(folder)) for folder in folders),
        ]
        for scope, file in own:
            if scope in self.scopes:
                yield scope, self._values(file)
        for given in self.options["--settings"][-1:]:
            yield _FLAG, self._values(given)
        for file in (*managed_settings.managed_files(), self.config / managed_settings.REMOTE):
            yield _MANAGED, self._values(file)

    def _values(self, source: Path | str) -> dict[str, Any]:
        """Return what a file, or a flag's JSON, holds. The client ignores one that is broken."""
        with suppress(ValueError):
            if isinstance(source, str) and is_json(source):
                return parse_settings(source)
            self.files.append(self.project / source)
            return parse_settings(settings.read(self.project / source))
        return {}

    def _listed(self, key: str) -> list[Any]:
        lists = (values.get(key) for _, values in self.layers)
        return [item for each in lists if isinstance(each, list) for item in each]

    def denied_servers(self) -> list[object]:
        rules = self._listed("deniedMcpServers")
        return [rule.get("serverName") for rule in rules if isinstance(rule, dict)]

    def servers(self) -> Iterator[tuple[str, str]]:
        """Yield the name and scope of each server outside any plugin."""
        if "--strict-mcp-config" not in self.options:
            state = self.state()
            local = state.projects.get(str(settings.settings_project(self.project)), _Servers())
            shared = [n for n in self._declared(Path(".mcp.json")) if self._is_approved(n, local)]
            scopes: dict[str, Iterable[str]] = {
                "user": state.mcp_servers,
                "project": shared,
                "local": local.mcp_servers,
            }
            for scope in filter(scopes.__contains__, self.scopes):
                yield from (
                    (n, scope) for n in scopes[scope] if n not in local.disabled_mcp_servers
                )
        for given in self.options["--mcp-config"]:
            yield from ((name, _FLAG) for name in self._declared(given))

    def _declared(self, source: Path | str) -> list[str]:
        return list(as_object(self._values(source).get("mcpServers")))

    def _is_approved(self, server: str, local: _Servers) -> bool:
        """Return whether a server of the project's `.mcp.json` may start."""
        if server in (*self._listed("disabledMcpjsonServers"), *local.disabled_mcpjson_servers):
            return False
        approved = (*self._listed("enabledMcpjsonServers"), *local.enabled_mcpjson_servers)
        takes_all = any(values.get("enableAllProjectMcpServers") for _, values in self.layers)
        return server in approved or takes_all or self.is_headless

    def state(self) -> _State:
        with suppress(ValueError, RecursionError):
            text = settings.read(state_file(self.config), MAX_STATE_BYTES) or "{}"
            return msgspec.json.decode(text.removeprefix("\ufeff"), type=_State)
        return _State()


def installed_plugins(project: Path) -> list[FoundPlugin]:
    """Return the plugins that this user has, and whether each is on in this project."""
    return Setup(claude_config_dirs()[0], project).plugins()


def plugin_named(name: str, installed: list[FoundPlugin], advice: str) -> FoundPlugin:
    """Return the plugin `NAME` or `NAME@MARKETPLACE`. Of two with one name, the enabled one."""
    found = [
        each
        for each in installed
        if name in (each.extension.name, each.id, f"{each.extension.name}@{each.extension.source}")
    ]
    if not found:
        names = ", ".join(sorted({each.extension.name for each in installed})) or "none"
        raise UserError(f"No plugin {name!r} is installed. You have: {names}.", advice)
    return max(found, key=lambda each: each.is_enabled)


def plugin_at(folder: Path) -> FoundPlugin:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name the one that holds {MANIFEST}.")
    if not _is_plugin(found := _describe(PluginPlace(folder=folder), is_enabled=True)):
        raise UserError(f"{folder} is no plugin. Name the folder that holds {MANIFEST}.")
    return found


def _is_plugin(found: FoundPlugin) -> bool:
    own = found.extension
    has_parts = own.hooks or own.servers or own.skills or own.agents or own.problem
    return bool(has_parts) or os.path.exists(found.folder / MANIFEST)


def _describe(place: PluginPlace, is_enabled: bool) -> FoundPlugin:
    reader, folder = PluginReader(), place.folder
    manifests = reader.manifests(place)
    installed_as, _, marketplace = place.id.partition("@")
    names = (
        *(each.name for _, each in manifests),
        installed_as,
        Path(os.path.abspath(folder)).name,
    )
    versions = (*(each.version for _, each in manifests), place.version)
    name = kept_name(next(filter(None, names), str(folder)))
    version = next((v for v in versions if v and isinstance(v, str) and v != _UNVERSIONED), "")
    hooks: list[Hook] = []
    servers: list[str] = []
    skills = agents = tuple[str, ...]()
    # With a broken manifest, the client loads none of the plugin.
    if not reader.problems:
        for file, values in reader.hook_tables(folder, manifests):
            sound, error = read_hooks(values.get("hooks", values))
            hooks += sound
            reader.problems += [Problem(file, error)] if error else []
        for file, values in reader.server_tables(folder, manifests):
            with reader.noting(file):
                servers += msgspec.convert(values.get("mcpServers", values), dict[str, Any])
        skills, agents = _skills_and_agents(folder, [each for _, each in manifests])
    problems = [_worded(problem, folder) for problem in reader.problems]
    if place.id and not os.path.isdir(folder):
        problems = ["its folder is missing"]
    extension = Extension(
        kind="plugin",
        name=name,
        version=kept_name(version),
        source=kept_name(marketplace),
        hooks=tuple(dict.fromkeys(hooks))[:MAX_NAMES],
        servers=_names(spelled_in_tools(f"plugin_{name}_{server}") for server in servers),
        skills=skills,
        agents=agents,
        problem=kept_name("; ".join(problems)),
    )
    return FoundPlugin(folder, is_enabled, extension, place.id, tuple(servers[:MAX_NAMES]))


def _worded(problem: Problem, folder: Path) -> str:
    file, error = problem
    name = file.relative_to(folder) if file.is_relative_to(folder) else file.name
    is_worded = isinstance(error, settings.InvalidSettingsError)
    return f"{name} {error}" if is_worded else f"{name} has a wrong value ({error})"


def _skills_and_agents(
    folder: Path, manifests: list[Manifest]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the names of the skills, commands among them, and of the agents."""

    def found(kind: str, pattern: str) -> Iterator[Path]:
        declared = [getattr(manifest, kind) for manifest in manifests]
        paths = [p for each in declared for p in as_list(each)]
        for path in (folder / each for each in [kind, *paths] if isinstance(each, str)):
            with suppress(OSError, ValueError):
                yield from [path] if path.is_file() else path.glob(pattern)

    skills = [
        f.parent.name for pattern in ("SKILL.md", "*/SKILL.md") for f in found("skills", pattern)
    ]
    commands, agents = (
        [file.stem for pattern in ("*.md", "*/*.md") for file in found(kind, pattern)]
        for kind in ("commands", "agents")
    )
    return _names(skills + commands), _names(agents)


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(kept_name(name) for name in sorted(set(names))[:MAX_NAMES])
