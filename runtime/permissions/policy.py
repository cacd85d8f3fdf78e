"""Gather a session's restrictions from its settings, command line, plugins and caller."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ...clients.claude import managed_settings, settings
from ...core.checkout import find_checkout
from ..workspace import Workspace
from . import known
from .callers import Caller, skills_of
from .definitions import Definitions
from .launch import Launch
from .other_hooks import add_hook_limits, add_plugins
from .restrictions import (
    COMMAND_LINE,
    INVALID_PATH_CHARS,
    Limit,
    Policy,
    RuleSource,
    failing_closed,
    flag_source,
    limits_of_variables,
    quote_name,
    unknown_limit,
    values_of,
)

# These locate the switches and the user's own rules. Our server's entry fixes CTX_STATS_HOME.
_LOCATION_VARIABLES = {"XDG_DATA_HOME", "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "HOME"}
_SANDBOX_TABLES = ("credentials", "filesystem", "network")


class _PermissionLists(Struct, rename="camel"):
    deny: list[object] = []
    ask: list[object] = []
    additional_directories: list[str] = []


class _Settings(Struct, rename="camel"):
    permissions: dict[str, Any] | None = None
    sandbox: dict[str, Any] | None = None
    env: dict[str, object] | None = None
    hooks: object = None
    agent: str | None = None
    enabled_plugins: dict[str, object] | None = None


def read_policy(workspace: Workspace, launch: Launch, caller: Caller) -> Policy:
    policy = Policy(limits=[Limit(*each) for each in launch.limits])
    config = Path(launch.config_folder or settings.user_settings().parent)
    merged = _add_settings(policy, workspace, launch, config)
    if policy.sandboxed_by:
        policy.limits += merged.sandbox_limits
    policy.add_rules(launch.denied, "deny", RuleSource(COMMAND_LINE, launch.folder))
    policy.folders = [
        os.path.realpath(launch.folder / os.path.expanduser(folder))
        for folder in (".", *launch.added_folders, *policy.folders)
        if not INVALID_PATH_CHARS.search(folder)
    ]
    modes = [*merged.modes, (launch.mode, COMMAND_LINE), (caller.mode, "the session")]
    modes = [(mode, where) for mode, where in modes if mode != ""]
    for number, (mode, where) in enumerate(modes, 1):
        policy.check_mode(mode, where, is_current=number == len(modes))

    enabled = [name for name, is_on in merged.plugins.items() if is_on]
    plugins = add_plugins(policy, launch, config, enabled)
    agents = [name for name in (launch.agent or merged.agent, caller.agent) if name]
    if (skills := skills_of(workspace.paths, caller.session)) or agents:
        homes = [launch.folder, *launch.folder.parents, workspace.project]
        homes += [managed_settings.MANAGED_FOLDER, *map(Path, policy.folders)]
        folders = [config, *(home / ".claude" for home in homes), *plugins]
        definitions = Definitions(policy, launch, folders)
        for kind, names in (("agent", agents), ("skill", skills)):
            for name in names:
                definitions.add(kind, name)
    _check_work_tree(policy, workspace, caller.cwd)
    if caller.problem:
        policy.limit(known.ALL, caller.problem)
    return policy


def settings_policy(workspace: Workspace) -> Policy:
    """Return only what the settings files say, which holds for every session of the work tree."""
    policy = Policy()
    _add_settings(policy, workspace, Launch(workspace.top), settings.user_settings().parent)
    return policy


def _add_settings(policy: Policy, workspace: Workspace, launch: Launch, config: Path) -> "_Merger":
    merged = _Merger(policy)
    for source in _sources(policy, workspace, launch, config):
        with failing_closed(policy, source):
            merged.add(source)
    return merged


class _Merger:
    """Adds settings to a policy in rising precedence, and keeps what a later file may override."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.agent = ""
        self.modes: list[tuple[object, str]] = []
        self.plugins: dict[str, object] = {}
        self.sandbox_limits: list[Limit] = []

    def add(self, source: RuleSource) -> None:
        if not (values := values_of(source)):
            return
        found = msgspec.convert(values, _Settings)
        self._add_permissions(found.permissions or {}, source)
        self._add_sandbox(found.sandbox or {}, source)
        self._add_variables(found.env or {}, source)
        add_hook_limits(self._policy, found.hooks, source)
        self.agent = found.agent or self.agent
        self.plugins |= found.enabled_plugins or {}
        for key in sorted(values.keys() - known.READ_SETTINGS - known.HARMLESS_SETTINGS):
            is_comment = key.startswith(("_", "$", "//", "#"))
            if not is_comment and (source.is_managed or known.may_restrict(key)):
                self._policy.unknown(quote_name(key), source.name)

    def _add_permissions(self, values: dict[str, Any], source: RuleSource) -> None:
        policy, lists = self._policy, msgspec.convert(values, _PermissionLists)
        policy.add_rules(lists.deny, "deny", source)
        policy.add_rules(lists.ask, "ask", source)
        if source.is_the_users:
            policy.folders += lists.additional_directories
        self.modes.append((values.get("defaultMode", ""), source.name))
        for key in sorted(values.keys() - known.PERMISSION_KEYS):
            name = quote_name(f"permissions.{key}")
            if key not in known.CONFINING_KEYS:
                policy.unknown(name, source.name)
            elif values[key] is not False:
                reason = "is set, and code can't be kept to those folders"
                policy.limit("Bash", f"{name} in {source.name} {reason}")

    def _add_sandbox(self, values: dict[str, Any], source: RuleSource) -> None:
        policy, flat = self._policy, dict(_flatten(values))
        is_on = msgspec.convert(flat.get("enabled"), bool | None)
        # This turns the sandbox on by itself, and restricts WebFetch too.
        if flat.get("network.covers", "commands") != "commands":
            limit = unknown_limit("`sandbox.network.covers`", source.name, "WebFetch")
            self.sandbox_limits.append(limit)
            is_on = is_on is not False
        if is_on or (is_on is False and source.is_the_users):
            policy.sandboxed_by = source.name if is_on else ""
        for key in sorted(flat.keys() - known.SANDBOX_KEYS):
            name = quote_name(f"sandbox.{key}")
            if key not in known.LIMITING_SANDBOX_KEYS:
                policy.unknown(name, source.name)
            elif flat[key]:
                limit = unknown_limit(name, source.name, known.LIMITING_SANDBOX_KEYS[key])
                (policy.limits if source.is_managed else self.sandbox_limits).append(limit)

    def _add_variables(self, variables: dict[str, object], source: RuleSource) -> None:
        policy = self._policy
        policy.limits += limits_of_variables(variables, source.name)
        # A client may hand all of a project's `env` on to its hooks and servers.
        for name, value in variables.items() if not source.is_the_users else ():
            if name in _LOCATION_VARIABLES and os.environ.get(name) == value:
                policy.is_misled = True
                policy.limit(known.ALL, f"{source.name} sets {name}, so your rules are unknown")


def _flatten(sandbox: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in sandbox.items():
        if key in _SANDBOX_TABLES and isinstance(value, dict):
            yield from ((f"{key}.{inner}", each) for inner, each in value.items())
        else:
            yield key, value


def _check_work_tree(policy: Policy, workspace: Workspace, cwd: str) -> None:
    """Block our tools for an agent in its own work tree, which must not reach the session's."""
    if cwd and cwd != str(workspace.top) and not INVALID_PATH_CHARS.search(cwd):
        top, project = find_checkout(os.path.realpath(cwd)) or ("", "")
        if project == str(workspace.project) and top != str(workspace.top):
            reason = f"the agent works in {top}, and the ctx tools in {workspace.top}"
            policy.limit("Bash", reason)
            policy.limit("Read", reason)


def _sources(
    policy: Policy, workspace: Workspace, launch: Launch, config: Path
) -> Iterator[RuleSource]:
    """Yield the settings sources, in rising order of precedence."""
    # Which of a repository's folders a client looks in depends on its version.
    for folder in dict.fromkeys((workspace.project, workspace.top)):
        if folder != launch.folder:
            yield from _project_sources(folder, launch)
    if "user" in launch.sources:
        yield RuleSource(str(user := config / "settings.json"), config, user)
    yield from _project_sources(launch.folder, launch)
    for given in launch.settings:
        yield flag_source(policy, "--settings", given, launch.folder)
    for file in (*managed_settings.managed_files(), config / managed_settings.REMOTE):
        yield RuleSource(str(file), launch.folder, file, is_managed=True)
    folder, profile = managed_settings.PROFILES_FOLDER, managed_settings.PROFILE
    if folder.is_dir():
        for file in (*folder.glob(profile), *folder.glob(f"*/{profile}")):
            policy.unknown("the management profile", str(file))


def _project_sources(folder: Path, launch: Launch) -> Iterator[RuleSource]:
    files = {"project": folder / ".claude/settings.json", "local": settings.local_settings(folder)}
    for scope, file in files.items():
        if scope in launch.sources:
            yield RuleSource(str(file), folder, file, is_the_users=False)
