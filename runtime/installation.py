"""Making the client's files agree with the runtime's switches."""

import argparse
import os
from pathlib import Path

from ctxstats.cli.options import check_folder
from ctxstats.clients.claude import hook_support, settings
from ctxstats.clients.claude.hook_protocol import HOOK_EVENTS
from ctxstats.core import server_names
from ctxstats.core.config import Config, load_config
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths, make_private_folder
from ctxstats.events.hook_messages import HookPoint
from ctxstats.hooks.install import answering, mcp_entry, registration
from ctxstats.hooks.install.answering import Gate, Hook
from ctxstats.hooks.install.hook_entries import Handler
from ctxstats.hooks.install.installed_projects import chosen_scope, is_first_install
from ctxstats.hooks.install.script_files import is_runtime_hook
from ctxstats.runtime import switches
from ctxstats.runtime.dispatch import FREQUENT_EVENTS, SUBSCRIPTIONS, Subscription
from ctxstats.runtime.parts import SERVER, TOOLS, Part
from ctxstats.runtime.switches import Switches
from ctxstats.runtime.workspace import Workspace

_NOTED_TOOLS = frozenset({"Skill", *(f"mcp__{SERVER}__{tool}" for tool in TOOLS)})


def add_arguments(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "parts", nargs="*", type=_part, metavar="PART", help=f"{', '.join(Part)} ({default})"
    )
    parser.add_argument(
        "--project", nargs="?", const=".", metavar="FOLDER", help="for this project alone"
    )


def project_of(folder: str | Path, paths: Paths) -> Path:
    whole = os.path.abspath(os.path.expanduser(folder))
    if not os.path.isdir(whole):
        hint = "Name parts before --project" if folder in tuple(Part) else "Give a project's folder"
        raise UserError(f"{whole} is not a folder. {hint}.")
    check_folder(os.fspath(folder), paths)
    return Workspace.at(whole, paths, Config()).project


def target_projects(folder: str | None, paths: Paths) -> list[Path | None]:
    """Return the project that --project names, or else those that are recorded. None is all."""
    if folder is not None:
        return [project_of(folder, paths)]
    chosen = chosen_scope(paths)
    if chosen.everywhere or is_first_install(paths, chosen):
        return [None]
    # The runtime serves a whole repository, which is more than a chosen folder inside it.
    folders = map(os.path.realpath, filter(os.path.isdir, chosen.projects))
    return [project for each in folders if str(project := project_of(each, paths)) == each]


def settings_file(project: Path | None) -> Path:
    return settings.user_settings() if project is None else settings.local_settings(project)


class ClientSetup:
    """That of the user, or of one project."""

    def __init__(
        self,
        paths: Paths,
        state: Switches,
        project: Path | None,
        version: hook_support.Version | None,
    ) -> None:
        self._paths, self._state, self._version = paths, state, version
        self._parts = state.user if project is None else state.projects.get(str(project))
        self._server = mcp_entry.key_path(project, server_names.RUNTIME)
        self.file = settings_file(project)

    def check(self) -> None:
        """Raises what `connect` would for a file that can't be read, and changes nothing."""
        self.hooks_are_current()
        self.server_is_current()

    def hooks_are_current(self) -> bool:
        wanted = self._handlers()
        before, after = registration.preview(self.file, wanted, is_ours=is_runtime_hook)
        return before == after if wanted else not registration.has_runtime_hook(self.file)

    def server_is_current(self) -> bool:
        file = mcp_entry.client_file()
        if self._wants_server:
            return not mcp_entry.would_change(file, self._server)
        return not mcp_entry.is_registered(file, self._server)

    def connect(self) -> bool:
        """Whether any of the client's files changed."""
        paths, file = self._paths, mcp_entry.client_file()
        install_script(self._state.anywhere, paths, self._config())
        changed = registration.set_runtime_hooks(paths, self.file, self._handlers())
        change = mcp_entry.register if self._wants_server else mcp_entry.unregister
        return change(file, self._server) or changed

    @property
    def _wants_server(self) -> bool:
        return Part.TOOLS in (self._parts or ())

    def _config(self) -> Config:
        """Turning everything off must work while the configuration is broken."""
        return load_config(self._paths) if self._state.anywhere else Config()

    def _handlers(self) -> dict[str, Handler]:
        hooks = hooks_for(self._parts or frozenset(), self._config())
        return answering.handlers(self._paths, hooks, self._version)


def repair(paths: Paths, version: hook_support.Version | None) -> None:
    """After an upgrade, wherever the runtime is on."""
    try:
        state = switches.load(paths)
    except UserError as error:
        print(f"Note: {error}")
        return
    projects = [Path(name) for name, parts in state.projects.items() if parts]
    for project in [*([None] if state.user else []), *filter(Path.is_dir, projects)]:
        wiring = ClientSetup(paths, state, project, version)
        try:
            if wiring.connect():
                print(f"Repaired the runtime's set-up for {project or 'every project'}.")
        except UserError as error:
            print(f"Note: the runtime was not repaired. {error}")


def remove_project(paths: Paths, folder: Path) -> None:
    """Its own switches go, so the user's hold there again."""
    state = switches.load(paths)
    project = Workspace.at(folder, paths, Config()).project
    if str(project) in state.projects:
        others = {name: parts for name, parts in state.projects.items() if name != str(project)}
        state = Switches(state.user, others)
        switches.save(paths, state)
        ClientSetup(paths, state, project, None).connect()
        print(f"Removed the runtime's set-up for {project}")


def _part(name: str) -> Part:
    try:
        return Part(name.strip().lower())
    except ValueError:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(Part)}") from None


def hooks_for(parts: frozenset[Part], config: Config) -> list[Hook]:
    # A session's start is always answered, which shows the recorder that the hooks run.
    rows: dict[str, list[Subscription]] = {HOOK_EVENTS[HookPoint.STARTED]: []} if parts else {}
    for row in SUBSCRIPTIONS:
        for moment in row.moments if row.part in parts else ():
            rows.setdefault(HOOK_EVENTS[moment], []).append(row)
    hooks = {event: _hook(event, its_rows, config) for event, its_rows in rows.items()}
    if Part.TOOLS in parts:
        # The script itself notes who calls our tools, and which skills are used.
        before = HOOK_EVENTS[HookPoint.BEFORE_CALL]
        hooks[before] = hooks.get(before, Hook(before, None, ()))._replace(noted=_NOTED_TOOLS)
        hooks[answering.SKILL_TYPED] = Hook(answering.SKILL_TYPED, None, ())
    return list(hooks.values())


def install_script(parts: frozenset[Part], paths: Paths, config: Config) -> None:
    if parts:
        paths.create()
        make_private_folder(paths.runtime)
        answering.install(paths, hooks_for(parts, config))
    else:
        answering.remove(paths)


def _hook(event: str, rows: list[Subscription], config: Config) -> Hook:
    if event not in FREQUENT_EVENTS:
        return Hook(event, patience_ms=None)
    patience = config.runtime.patience_ms
    if event == HOOK_EVENTS[HookPoint.PROMPTED]:
        patience = max(patience, *(row.prompt_timeout_ms for row in rows))
    return Hook(event, patience, tuple(_gate(event, row) for row in rows))


def _gate(event: str, row: Subscription) -> Gate:
    if event == HOOK_EVENTS[HookPoint.PROMPTED]:
        return Gate()
    tools = None if row.tools is None else frozenset(row.tools)
    # Only the shipped rules give clues: the user's can change while the script stays as it is.
    clues = frozenset(row.module.payload_keywords()) if row.has_keywords else None
    return Gate(tools, clues, row.min_payload_chars, row.part is Part.ROUTING)
