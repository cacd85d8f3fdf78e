"""Inspecting the client's settings: where our hook is, and what keeps it from running."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ...clients.claude import hook_support, managed_settings, settings
from ...core.paths import Paths
from . import hook_entries, registration
from .script_files import hook_command

_USER_SWITCH = "disableAllHooks"  # It works in any settings file, the others only in managed ones.
_SWITCHES = {
    _USER_SWITCH: "turns our hooks off",
    "allowManagedHooksOnly": "permits only managed hooks",
    "strictPluginOnlyCustomization": "permits only managed and plugins' hooks",
}


class Registration(msgspec.Struct, frozen=True):
    """One command of ours in one settings file. `install` repairs each fault listed here."""

    file: Path
    command: str
    missing_events: tuple[str, ...]
    unsupported_events: tuple[str, ...]  # The client may then ignore every hook in the file.
    is_current: bool  # False if the command runs the script of another state folder.
    applies_here: bool  # False for the file of another project or another config folder.


class Obstacle(msgspec.Struct, frozen=True):
    """Something in a settings file that keeps our hooks from running."""

    file: Path
    problem: str  # Worded to follow the file's name.
    fix: str


def registered_commands(
    paths: Paths, project: Path, others: Iterable[Path] = ()
) -> list[Registration]:
    """Return our commands in the settings of `project`, of the `others`, and that we changed."""
    version = hook_support.installed_version()
    expected = hook_support.supported_events(version)
    here = settings_files(project)
    files = [*here, *map(settings.local_settings, others), *registration.registered_files(paths)]
    return [
        Registration(
            file,
            command,
            missing_events=tuple(e for e in expected if e not in events),
            unsupported_events=tuple(e for e in events if version and e not in expected),
            is_current=command == hook_command(paths),
            applies_here=file in here,
        )
        for file in _distinct(files)
        for command, events in _events_by_command(file).items()
    ]


def obstacles(project: Path) -> list[Obstacle]:
    """Return the settings that keep hooks from running in `project`."""
    found = []
    sources: list[tuple[Path, dict[str, Any]]] = []
    for file in _distinct(settings_files(project)):
        try:
            sources.append((file, settings.parse(settings.read(file))))
        except settings.InvalidSettingsError as error:
            fix = "Correct the file: until then Claude Code ignores all of it."
            found.append(Obstacle(file, str(error), fix))
    sources += managed_settings.read_delivered()
    own = _unmanaged_files(project)
    policies = [(file, values) for file, values in sources if file not in own]
    for switch, effect in _SWITCHES.items():
        for file in _switched_on(switch, sources if switch == _USER_SWITCH else policies):
            fix = f'Ask your administrator to remove "{switch}" from the managed settings.'
            if file in own:
                fix = f'Remove "{switch}" from that file.'
            found.append(Obstacle(file, f"sets {switch}, which {effect}", fix))
    return found


def _switched_on(switch: str, sources: list[tuple[Path, dict[str, Any]]]) -> list[Path]:
    """Return the files that turn the switch on, unless a later one turns it off."""
    files = []
    for file, values in sources:
        value = values.get(switch)
        if value is True or (isinstance(value, list) and "hooks" in value):
            files.append(file)
        elif value is False:
            files.clear()
    return files


def obstacles_in(projects: Iterable[Path]) -> list[Obstacle]:
    """Return the obstacles of several projects, each once."""
    return list(dict.fromkeys(each for project in projects for each in obstacles(project)))


def settings_files(project: Path) -> list[Path]:
    """Return every settings file that a session in `project` reads."""
    return [*_unmanaged_files(project), *managed_settings.managed_files()]


def _unmanaged_files(project: Path) -> list[Path]:
    """Return the files that are not managed, in rising order of precedence."""
    shared = project / ".claude/settings.json"
    return [settings.user_settings(), shared, settings.local_settings(project)]


def _distinct(files: list[Path]) -> Iterable[Path]:
    """Return each file once. In the home folder, the project's settings are the user's."""
    first: dict[str, Path] = {}
    for file in files:
        first.setdefault(os.path.realpath(file), file)
    return first.values()


def _events_by_command(file: Path) -> dict[str, list[str]]:
    events: dict[str, list[str]] = {}
    with suppress(settings.InvalidSettingsError):
        for entry in hook_entries.find(settings.read(file)):
            events.setdefault(entry.command, []).append(entry.event)
    return events
