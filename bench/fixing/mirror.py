"""A throw-away copy of as much of the user's set-up as decides whether a fix works.

Folders keep their whole paths below the scratch folder, so that they lie as the real ones do.
"""

import json
import os
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from ...clients.claude import definition_files, managed_settings, scripted_settings, settings
from ...clients.claude.inventory import FoundPlugin, Setup
from ...clients.claude.plugin_files import MANIFEST
from ...clients.claude.scripted_model import SUBAGENT_MARK
from ...clients.claude.scripted_session import Launch
from ...core.checkout import find_checkout
from ...core.userfiles import deep_merge
from ...events.changes import Lever
from ...events.jsonl import as_object
from ..weighing import throwaway
from . import edits
from .edits import Values
from .targets import KINDS, Target, claude_folders

AGENT = "ctx-stats-check"
MAX_COPIED_FILES = 5_000

_TIMEOUT_SECONDS = 30
_STUB = {
    "command": sys.executable,
    "args": ["-I", "-S", str(Path(__file__).with_name("stub_server.py"))],
}
_MEMORY_FILES = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md")
_LOADED_FROM_ABOVE = (*_MEMORY_FILES, ".claude/rules", ".mcp.json")
_SYSTEM_TEMPORARY = ("/tmp", "/var/tmp")
_IMPORT = re.compile(r"(?<!\S)@([^\s\0]{0,1000}\w)")
_PUBLIC_REPOSITORY = re.compile(
    r"(https://github\.com/|git@github\.com:)?([\w.-]+/[\w.-]+?)(\.git)?"
)


def temporary_folder() -> Path:
    """Return a folder for a mirror, above which the client finds nothing to load. Raises OSError.

    With TMPDIR in the user's home, it would start the servers of their own `.mcp.json`.
    """
    found = []
    for folder in (Path(name).resolve() for name in (tempfile.gettempdir(), *_SYSTEM_TEMPORARY)):
        files = (each / name for each in (folder, *folder.parents) for name in _LOADED_FROM_ABOVE)
        if loaded := next(filter(os.path.exists, files), None):
            found.append(loaded)
        elif os.access(folder, os.W_OK):
            return folder
    raise OSError(f"it would load {found[0]}. Set TMPDIR to a folder elsewhere")


class Mirror:
    """The set-up of `setup`, in which a fix would go into the settings of `scope`."""

    def __init__(self, scratch: Path, setup: Setup, scope: str) -> None:
        self._scratch, self._setup, self._scope = scratch, setup, scope
        self._home = self._at(Path.home())
        self._config = self._home / ".claude"
        checkout = find_checkout(str(setup.project))
        self._repository = Path(checkout.top) if checkout else setup.project
        self._top = self._at(self._repository)
        self._start = self._at(setup.project)
        self._plugin: Path | None = None
        self._state: Values = {"autoCompactEnabled": setup.state().auto_compact_enabled}
        self._copied: set[Path] = set()
        self._layers: dict[str, Values] = {}
        for name, values in setup.layers:
            self._layers[name] = deep_merge(
                self._layers.get(name, {}), scripted_settings.harmless(values), join_lists=True
            )
        self.is_loaded_on_demand = False
        """Whether the memory file in question is in only some of the user's requests."""
        throwaway.make_home(self._home, self._top)
        # Requests hold git's status, which must not show what an earlier session left.
        _write(self._top / ".git/info/exclude", "*\n")

    def add(self, target: Target) -> None:
        """Add what a change would turn off. Raises OSError and `throwaway.CopyError`."""
        lever, name = target.change
        # One project's copy of a fix must not hide its effect on all others.
        for scope in {"project", "local"} - {self._scope}:
            values = self._layers.get(scope, {})
            present = [each for each in edits.entries_of(target.setting) if each.is_in(values)]
            self._layers[scope] = edits.without(values, present)
        for values in self._layers.values():
            switches = as_object(values.pop("enabledPlugins", None))
            if lever is Lever.NO_PLUGIN and name in switches:
                values["enabledPlugins"] = {name: switches[name]}
        if target.plugin:
            self._add_plugin(target.plugin, lever, name)
        elif lever is Lever.NO_SERVER:
            self._state["mcpServers"] = {name: _STUB}
        elif lever in KINDS:
            # All of them, since the client fits their list to a budget.
            for folder in claude_folders(self._setup):
                for file in definition_files.files_of(KINDS[lever], folder):
                    self._copy(file)
        elif lever is Lever.NO_MEMORY:
            self._add_memory(Path(name))

    def add_agent(self, model: str) -> None:
        """Add the agent `AGENT`, which names a model of its own."""
        head = f"name: {AGENT}\ndescription: Looks around.\nmodel: {model}"
        _write(self._config / f"agents/{AGENT}.md", f"---\n{head}\n---\n{SUBAGENT_MARK}\n")

    def launch(self, program: str, isolated: bool, setting: Values) -> Launch:
        """Write the settings, with this one added, and return how to start the client on them."""
        files = {
            "project": self._start / ".claude/settings.json",
            "user": self._config / "settings.json",  # The same file, in a project that is the home.
            "local": settings.local_settings(self._top),
            # What an organisation's server sent is not read without a login. A flag ranks as high.
            "managed": self._scratch / "managed.json",
        }
        for scope, file in files.items():
            added = setting if scope == self._scope else {}
            values = deep_merge(self._layers.get(scope, {}), added, join_lists=True)
            if isinstance(excluded := values.get("claudeMdExcludes"), list):
                values["claudeMdExcludes"] = [*excluded, *map(self._pattern, excluded)]
            _write(file, json.dumps(values))
        _write(self._config / ".claude.json", json.dumps(self._state))
        env = throwaway.environment(self._home) | scripted_settings.switch_variables(self._home)
        options = ("--settings", str(files["managed"]))
        return Launch(
            program, self._start, env, self._plugin, isolated, _TIMEOUT_SECONDS, options=options
        )

    def _at(self, real: Path) -> Path:
        """Return where a file of the user's is in the mirror."""
        real = Path(os.path.abspath(real))
        if real.is_relative_to(self._setup.config):
            real = Path.home() / ".claude" / real.relative_to(self._setup.config)
        return self._scratch / "root" / real.relative_to("/")

    def _pattern(self, pattern: object) -> object:
        is_path = isinstance(pattern, str) and pattern.startswith("/")
        return str(self._at(Path(str(pattern)))) if is_path else pattern

    def _copy(self, file: Path, to: Path | None = None) -> str:
        """Copy a text file once, and return its text. One that can't be read is left out."""
        if file not in self._copied and len(self._copied) < MAX_COPIED_FILES:
            with suppress(settings.InvalidSettingsError):
                if (text := settings.read(file)) is not None:
                    self._copied.add(file)
                    _write(to or self._at(file), text)
                    return text
        return ""

    def _add_plugin(self, plugin: FoundPlugin, lever: Lever, name: str) -> None:
        """Install a copy of the plugin or, for one server or agent, load a plugin of that alone."""
        copy = self._config / "plugins/marketplaces/mirror/plugin"
        if lever is Lever.NO_PLUGIN:
            throwaway.copy_plugin(plugin.folder, copy, self._scratch)
            scripted_settings.add_marketplace_entry(plugin.extension, copy)
            self._install(plugin.id, copy)
            return
        self._plugin = copy
        manifest: Values = {"name": plugin.extension.name}
        if lever is Lever.NO_SERVER:
            manifest["mcpServers"] = {name.removeprefix(f"plugin:{manifest['name']}:"): _STUB}
        else:
            for file in definition_files.files_of("agent", plugin.folder):
                self._copy(file, copy / file.relative_to(plugin.folder))
        _write(copy / MANIFEST, json.dumps(manifest))

    def _install(self, plugin: str, copy: Path) -> None:
        name, _, market = plugin.partition("@")
        known = managed_settings.read_values(self._setup.config / "plugins/known_marketplaces.json")
        theirs = as_object(as_object(known.get(market)).get("source"))
        # The client takes the name of an official marketplace only with its repository.
        public = _PUBLIC_REPOSITORY.fullmatch(str(theirs.get("repo") or theirs.get("url")))
        local = {"source": "directory", "path": str(copy.parent)}
        place = {
            "source": {"source": "github", "repo": public[2]} if public else local,
            "installLocation": str(copy.parent),
            "lastUpdated": "2025-01-01T00:00:00.000Z",
        }
        listed = [{"name": name, "source": f"./{copy.name}"}]
        catalogue = {"name": market, "owner": {"name": market}, "plugins": listed}
        installed = {plugin: [{"scope": "user", "installPath": str(copy)}]}
        for file, content in {
            copy.parent / ".claude-plugin/marketplace.json": catalogue,
            self._config / "plugins/known_marketplaces.json": {market: place},
            self._config / "plugins/installed_plugins.json": {"version": 2, "plugins": installed},
        }.items():
            _write(file, json.dumps(content))

    def _add_memory(self, file: Path) -> None:
        """Copy the memory files with what they import, and have this one loaded at the start."""
        start = self._repository
        folder = file.parents[1] if file.parent.name == ".claude" else file.parent
        if (
            file.name in _MEMORY_FILES
            and start in folder.parents
            and file.parent != self._setup.config
        ):
            start, self.is_loaded_on_demand = folder, True
        self._start = self._at(start)
        folders = (self._setup.config, start, *start.parents)
        waiting = [each / name for each in folders for name in _MEMORY_FILES]
        waiting += (f for each in claude_folders(self._setup) for f in each.glob("rules/**/*.md"))
        for each in waiting:
            text = self._copy(each)
            names = map(os.path.expanduser, _IMPORT.findall(text))
            imported = (Path(os.path.normpath(each.parent / name)) for name in names)
            waiting += (f for f in imported if f.suffix == ".md" or (f == file and _is_inert(f)))
            head = definition_files.FRONT_MATTER.match(text) if each == file else None
            if head and re.search(r"^paths:", head[1], re.MULTILINE):  # A rule for some files only.
                _write(self._at(file), text[head.end() :])
                self.is_loaded_on_demand = True


def _is_inert(file: Path) -> bool:
    """Return whether a copy can't act as settings, as `.mcp.json` or `.git/config` would."""
    return not any(name.startswith(".") for name in (file.name, file.parent.name))


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, "utf-8", "surrogateescape")
