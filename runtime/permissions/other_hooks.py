"""Find other people's PreToolUse hooks, in settings and plugins.

Such a hook may refuse a call of the client's tools but not see ours, so it blocks ours.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct, field

from ...hooks.install.script_files import is_recorder_hook, is_runtime_hook
from ..parts import SERVER
from . import known
from .launch import Launch
from .restrictions import (
    COMMAND_LINE,
    Policy,
    Rule,
    RuleSource,
    failing_closed,
    is_rule,
    quote_name,
    values_of,
)

_OUR_PREFIX = f"mcp__{SERVER}"
_LIST_OF_NAMES = re.compile(r"[\w|, -]+")

T = TypeVar("T")

_MANIFEST = ".claude-plugin/plugin.json"
_DeclaredHooks = str | dict[str, Any] | list[str | dict[str, Any]] | None


class _Handler(Struct):
    command: str = ""
    condition: str = field(default="", name="if")
    is_async: bool = field(default=False, name="async")


class _Group(Struct):
    matcher: str | None = None
    hooks: list[_Handler] = []


class _Hooks(Struct, rename="pascal"):
    pre_tool_use: list[_Group] | None = None


class BlockingHook(NamedTuple):
    matcher: str
    condition: str  # A permission rule, if the hook runs only for the calls that fit one.


class _Install(Struct, rename="camel"):
    install_path: str


class _Installed(Struct):
    plugins: dict[str, list[_Install] | _Install] = {}


class _Location(Struct, rename="camel"):
    install_location: str = ""


class _Manifest(Struct):
    """A plugin's own manifest, or its entry in a marketplace."""

    name: str = ""
    source: Any = None
    hooks: _DeclaredHooks = None


class _Marketplace(Struct):
    plugins: list[dict[str, Any]] = []


def blocking_hooks(hooks: object, plugin_folder: str = "") -> list[BlockingHook]:
    """Return the hooks that can refuse a call. Raises `msgspec.ValidationError`."""
    return [
        BlockingHook(group.matcher or "", handler.condition)
        for group in msgspec.convert(hooks or {}, _Hooks).pre_tool_use or ()
        for handler in group.hooks
        if not handler.is_async
        and not _is_harmless(handler.command.replace("${CLAUDE_PLUGIN_ROOT}", plugin_folder))
    ]


def add_hook_limits(
    policy: Policy, hooks: object, source: RuleSource, plugin_folder: str = ""
) -> None:
    """Limit each tool that a hook guards, unless the hook's matcher names ours as well.

    One that matches every tool sees our calls too, but most such scripts let an unknown name pass.
    """
    for matcher, condition in blocking_hooks(hooks, plugin_folder):
        unseen = dict.fromkeys(
            tool
            for ours, theirs in known.COUNTERPARTS.items()
            if condition
            or not (_OUR_PREFIX in matcher and _matches(matcher, f"{_OUR_PREFIX}__{ours}"))
            for tool in theirs
            if _matches(matcher, tool)
        )
        rule = Rule(condition, "hook", source) if is_rule(condition) else None
        if unseen and rule and rule.pattern:
            policy.add_rules([condition], "hook", source)
            continue
        hook = f"the PreToolUse hook for {quote_name(matcher or '*')} in {source.name}"
        for tool in unseen:
            if rule is None or rule.is_about(tool):
                policy.limit(tool, f"{hook} checks {tool}, and may not check the ctx tools")


def _is_harmless(command: str) -> bool:
    is_ours = is_recorder_hook(command) or is_runtime_hook(command)
    return is_ours or bool(known.HARMLESS_HOOK.fullmatch(command))


def _matches(matcher: str, tool: str) -> bool:
    if _LIST_OF_NAMES.fullmatch(matcher):
        return tool in re.split(r"[|, ]+", matcher)
    try:
        return bool(re.search(matcher, tool))
    except (re.error, RecursionError, OverflowError):
        return True  # `*`, or a pattern that only JavaScript reads.


def add_plugins(policy: Policy, launch: Launch, config: Path, enabled: list[str]) -> list[Path]:
    """Add the limits of the plugins' hooks, and return the plugins' folders."""
    folders = _installed_folders(policy, config / "plugins", enabled) if enabled else []
    for given in launch.plugins:
        folder = launch.folder / given
        if not folder.is_dir():
            policy.unknown(f"the plugin {quote_name(given)}", COMMAND_LINE)
        folders += [folder, *_plugins_in(folder)]
    for parent in (config / "skills", launch.folder / ".claude/skills", config / "plugins/synced"):
        folders += _plugins_in(parent)
    for folder in (folders := list(dict.fromkeys(folders))):
        manifest = _read_json(policy, folder / _MANIFEST, _Manifest) or _Manifest()
        _add_hooks(policy, "hooks/hooks.json", folder, folder)
        _add_hooks(policy, manifest.hooks, folder, folder / _MANIFEST)
    return folders


def _plugins_in(parent: Path) -> list[Path]:
    try:
        children = sorted(os.listdir(parent))
    except OSError:
        return []
    return [parent / name for name in children if os.path.exists(f"{parent}/{name}/{_MANIFEST}")]


def _installed_folders(policy: Policy, store: Path, enabled: Iterable[str]) -> list[Path]:
    installed = _read_json(policy, store / "installed_plugins.json", _Installed) or _Installed()
    places = _read_json(policy, store / "known_marketplaces.json", dict[str, _Location]) or {}
    folders, wanted = [], dict[str, dict[str, list[Path]]]()
    for plugin in enabled:
        found = installed.plugins.get(plugin, [])
        own = [Path(each.install_path) for each in (found if isinstance(found, list) else [found])]
        name, _, marketplace = plugin.partition("@")
        wanted.setdefault(marketplace, {})[name] = own
        folders += own
    for marketplace in wanted.keys() & places.keys():
        place = Path(places[marketplace].install_location)
        folders += _add_marketplace(policy, place, wanted[marketplace])
    return folders


def _add_marketplace(policy: Policy, place: Path, wanted: dict[str, list[Path]]) -> list[Path]:
    """Add the hooks that a marketplace declares, and return the plugins that lie inside it."""
    file = place if place.is_file() else place / ".claude-plugin/marketplace.json"
    folders = []
    for values in (_read_json(policy, file, _Marketplace) or _Marketplace()).plugins:
        if str(values.get("name")) in wanted:
            with failing_closed(policy, RuleSource(str(file), place)):
                entry = msgspec.convert(values, _Manifest)
                inside = [place / entry.source] if isinstance(entry.source, str) else []
                for folder in [*wanted[entry.name], *inside]:
                    _add_hooks(policy, entry.hooks, folder, file)
                folders += inside
    return folders


def _add_hooks(policy: Policy, hooks: _DeclaredHooks, folder: Path, declared_in: Path) -> None:
    """Add the limits of `hooks`: a file's name, a table of events, or a list of those."""
    for each in hooks if isinstance(hooks, list) else [hooks] if hooks else []:
        file = folder / each if isinstance(each, str) else declared_in
        with failing_closed(policy, source := RuleSource(str(file), folder, file)):
            values = values_of(source) if isinstance(each, str) else each
            # Hooks written as JavaScript modules name no tools.
            if values.get("modules"):
                policy.unknown("`modules`", source.name)
            add_hook_limits(policy, values.get("hooks", values), source, str(folder))


def _read_json(policy: Policy, file: Path, shape: type[T]) -> T | None:
    with failing_closed(policy, source := RuleSource(str(file), file.parent, file)):
        return msgspec.convert(values_of(source), shape)
    return None
