"""Turn the runtime on and off, and make the client's settings agree with its switches."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ..clients.claude import settings
from ..clients.claude.hook_protocol import HOOK_EVENTS
from ..clients.claude.hook_support import Version, installed_version
from ..core.config import Config, load_config
from ..core.errors import UserError
from ..core.paths import Paths, make_private_folder
from ..events.hook_messages import HookPoint
from ..events.reports import Scope
from ..hooks.install import (
    hook_entries,
    mcp_entry,
    registration,
    runtime_hooks,
    scope,
    script_files,
)
from ..hooks.install.hook_entries import Handler
from ..hooks.install.installed_projects import chosen_scope, is_first_install
from ..hooks.install.runtime_hooks import PayloadFilter, RuntimeHook
from ..hooks.install.script_files import is_runtime_hook
from . import switches
from .dispatch import FREQUENT_EVENTS, SUBSCRIPTIONS, Subscription
from .parts import DEFAULT_PARTS, SCOPES, SERVER, TOOLS, UNSCOPED, Part
from .server_control import server_command
from .switches import Switches
from .workspace import Workspace

_NOTED_TOOLS = frozenset({"Skill", *(f"mcp__{SERVER}__{tool}" for tool in TOOLS)})


class SwitchChange(NamedTuple):
    """What `enable` or `disable` did. `parts` are those that are on now."""

    project: Path | None
    parts: frozenset[Part]
    turned_off: frozenset[Part]
    switches: Switches
    client_version: Version | None
    installed_recorder: bool = False


def enable(
    paths: Paths,
    project: Path | None,
    wanted: Collection[Part],
    part_scope: Scope | None,
    daemon_command: list[str],
) -> SwitchChange:
    """Turn on the wanted parts, or the default ones. A scope turns off the parts outside it."""
    earlier, version = switches.load(paths), installed_version()
    before = earlier.of(project)
    if part_scope:
        parts = (before & UNSCOPED) | SCOPES[part_scope] | frozenset(wanted)
    else:
        parts = before | (frozenset(wanted) or DEFAULT_PARTS)
    state = earlier.with_parts(project, parts)
    setup = ClientSetup(paths, state, project, version)
    # These raise for an unreadable settings file, before anything is changed.
    setup.hooks_are_current()
    setup.server_is_current()

    paths.create()
    installed_recorder = _ensure_recorder(paths, project, version, daemon_command)
    switches.save(paths, state)
    setup.apply()
    return SwitchChange(project, parts, before - parts, state, version, installed_recorder)


def disable(paths: Paths, project: Path | None, unwanted: Collection[Part]) -> SwitchChange:
    """Turn off the unwanted parts, or all of them if none is named."""
    earlier = switches.load(paths)
    before = earlier.of(project)
    parts = before - frozenset(unwanted or Part)
    state = earlier.with_parts(project, parts)
    # Save first, so that the parts stop even if the client's settings can't be changed.
    switches.save(paths, state)
    version = installed_version() if parts else None
    ClientSetup(paths, state, project, version).apply()
    return SwitchChange(project, parts, before - parts, state, version)


def projects_to_disable(named: Path | None, paths: Paths) -> list[Path | None]:
    """Return the target projects, and None too if the user's own switches may be on."""
    projects = target_projects(named, paths)
    if named is None and None not in projects and (switches.load(paths).user or not projects):
        projects.append(None)
    return projects


def target_projects(named: Path | None, paths: Paths) -> list[Path | None]:
    """Return the named project, or else those that are recorded. None stands for every project."""
    if named is not None:
        return [named]
    chosen = chosen_scope(paths)
    if chosen.everywhere or is_first_install(paths, chosen):
        return [None]
    # The runtime serves a whole repository, which is more than a chosen folder inside it.
    folders = map(os.path.realpath, filter(os.path.isdir, chosen.projects))
    projects = {each: Workspace.at(each, paths, Config()).project for each in folders}
    return [project for folder, project in projects.items() if str(project) == folder]


class ClientSetup:
    """The runtime's hooks and MCP server in the client's settings, for the user or one project."""

    def __init__(
        self, paths: Paths, state: Switches, project: Path | None, version: Version | None
    ) -> None:
        self._paths, self._state, self._version = paths, state, version
        self._parts = state.user if project is None else state.projects.get(str(project))
        self._server = mcp_entry.key_path(project, SERVER)
        self._wants_server = Part.TOOLS in (self._parts or ())
        self.file = settings.file_for(project)

    def hooks_are_current(self) -> bool:
        wanted = self._handlers()
        before, after = registration.preview(self.file, wanted, is_ours=is_runtime_hook)
        return before == after if wanted else not registration.has_runtime_hook(self.file)

    def server_is_current(self) -> bool:
        file = mcp_entry.client_file()
        if self._wants_server:
            return not mcp_entry.would_change(file, self._server)
        return not mcp_entry.is_registered(file, self._server)

    def apply(self) -> bool:
        """Install the script and update the settings. Return whether a client file changed."""
        paths, file = self._paths, mcp_entry.client_file()
        install_script(self._state.anywhere, paths, self._config())
        changed = registration.set_hooks(paths, self.file, self._handlers(), is_runtime_hook)
        change = mcp_entry.register if self._wants_server else mcp_entry.unregister
        return change(file, self._server) or changed

    def _config(self) -> Config:
        """Load the configuration, unless all is off: that must work while it is broken."""
        return load_config(self._paths) if self._state.anywhere else Config()

    def _handlers(self) -> dict[str, Handler]:
        hooks = hooks_for(self._parts or frozenset(), self._config())
        return runtime_hooks.handlers(self._paths, hooks, self._version)


def repair_settings(paths: Paths, version: Version | None) -> list[str]:
    """Update the client's settings wherever the runtime is on. Return messages for the user."""
    try:
        state = switches.load(paths)
    except UserError as error:
        return [f"Note: {error}"]
    messages = []
    projects = [Path(name) for name, parts in state.projects.items() if parts]
    for project in [*([None] if state.user else []), *filter(Path.is_dir, projects)]:
        setup = ClientSetup(paths, state, project, version)
        try:
            if setup.apply():
                messages.append(f"Repaired the runtime's set-up for {project or 'every project'}.")
        except UserError as error:
            messages.append(f"Note: the runtime was not repaired. {error}")
    return messages


def reset_project(paths: Paths, folder: Path) -> Path | None:
    """Remove a project's own switches, so that the user's apply. Return it, if it had any."""
    state = switches.load(paths)
    project = Workspace.at(folder, paths, Config()).project
    if str(project) not in state.projects:
        return None
    del state.projects[str(project)]
    switches.save(paths, state)
    ClientSetup(paths, state, project, None).apply()
    return project


def hooks_for(parts: frozenset[Part], config: Config) -> list[RuntimeHook]:
    # A session's start is always answered, which shows the recorder that the hooks run.
    entries: dict[str, list[Subscription]] = {HOOK_EVENTS[HookPoint.STARTED]: []} if parts else {}
    for entry in SUBSCRIPTIONS:
        for point in entry.points if entry.part in parts else ():
            entries.setdefault(HOOK_EVENTS[point], []).append(entry)
    hooks = {event: _runtime_hook(event, each, config) for event, each in entries.items()}
    if Part.TOOLS in parts:
        # The script itself notes who calls our tools, and which skills are used.
        before = HOOK_EVENTS[HookPoint.BEFORE_CALL]
        hook = hooks.get(before, RuntimeHook(before, None, ()))
        hooks[before] = hook._replace(noted_tools=_NOTED_TOOLS)
        hooks[runtime_hooks.SKILL_TYPED] = RuntimeHook(runtime_hooks.SKILL_TYPED, None, ())
    return list(hooks.values())


def install_script(parts: frozenset[Part], paths: Paths, config: Config) -> None:
    if parts:
        paths.create()
        make_private_folder(paths.runtime)
        runtime_hooks.install(paths, hooks_for(parts, config), server_command(paths, "alone"))
    else:
        runtime_hooks.remove(paths)


def script_is_current(paths: Paths, hooks: list[RuntimeHook]) -> bool:
    return runtime_hooks.is_installed(paths, hooks, server_command(paths, "alone"))


def _ensure_recorder(
    paths: Paths, project: Path | None, version: Version | None, daemon_command: list[str]
) -> bool:
    """Install the recorder, which starts the daemon. Return whether a hook was added."""
    chosen = replace(chosen_scope(paths), stopped=False)
    if not chosen.everywhere:
        chosen = chosen.with_project(project) if project else replace(chosen, everywhere=True)
    scope.save(paths, chosen)
    script_files.install_recorder(paths, daemon_command)
    if any(registration.has_hook(settings.file_for(each)) for each in (None, project)):
        return False
    wanted = hook_entries.handlers(script_files.hook_command(paths), version)
    registration.register(paths, settings.file_for(project), wanted)
    return True


def _runtime_hook(event: str, entries: list[Subscription], config: Config) -> RuntimeHook:
    if event not in FREQUENT_EVENTS:
        return RuntimeHook(event, timeout_ms=None)
    timeout_ms = config.runtime.patience_ms
    if event == HOOK_EVENTS[HookPoint.PROMPTED]:
        timeout_ms = max(timeout_ms, *(entry.prompt_timeout_ms for entry in entries))
    return RuntimeHook(event, timeout_ms, tuple(_payload_filter(event, entry) for entry in entries))


def _payload_filter(event: str, entry: Subscription) -> PayloadFilter:
    if event == HOOK_EVENTS[HookPoint.PROMPTED]:
        return PayloadFilter()
    tools = None if entry.tools is None else frozenset(entry.tools)
    # Only the shipped rules give keywords: the user's can change without a new script.
    keywords = frozenset(entry.load().payload_keywords()) if entry.has_keywords else None
    return PayloadFilter(tools, keywords, entry.min_payload_chars, entry.part is Part.ROUTING)
