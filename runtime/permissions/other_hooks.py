"""Find other people's PreToolUse hooks, in settings and plugins.

Such a hook may refuse a call of the client's tools but not see ours, so it blocks ours.
"""

from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ...clients.claude.hook_tables import HookGroup
from ...clients.claude.plugin_files import Manifest, PluginPlace, PluginReader, loose_folders
from ...events.inventory import matcher_takes
from ...hooks.install.script_files import is_our_hook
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
)

_OUR_PREFIX = f"mcp__{SERVER}"


class _Hooks(Struct, rename="pascal"):
    pre_tool_use: list[HookGroup] | None = None


class BlockingHook(NamedTuple):
    matcher: str
    condition: str  # A permission rule, if the hook runs only for the calls that fit one.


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
            or not (_OUR_PREFIX in matcher and matcher_takes(matcher, f"{_OUR_PREFIX}__{ours}"))
            for tool in theirs
            if matcher_takes(matcher, tool)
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
    return is_our_hook(command) or bool(known.HARMLESS_HOOK.fullmatch(command))


def add_plugins(policy: Policy, launch: Launch, config: Path, enabled: list[str]) -> list[Path]:
    """Add the limits of the hooks of every copy of the plugins, and return their folders."""
    reader = PluginReader()
    for given in launch.plugins:
        if not (launch.folder / given).is_dir():
            policy.unknown(f"the plugin {quote_name(given)}", COMMAND_LINE)
    places = reader.installed(config, enabled) if enabled else []
    places += [PluginPlace(folder=f) for f in loose_folders(config, launch.folder, launch.plugins)]
    manifests: dict[Path, list[tuple[Path, Manifest]]] = {}
    for place in places:
        known_ones = manifests.setdefault(place.folder, [])
        known_ones += [each for each in reader.manifests(place) if each not in known_ones]
    for folder, its_manifests in manifests.items():
        for file, values in reader.hook_tables(folder, its_manifests):
            with failing_closed(policy, source := RuleSource(str(file), folder, file)):
                # Hooks written as JavaScript modules name no tools.
                if values.get("modules"):
                    policy.unknown("`modules`", source.name)
                add_hook_limits(policy, values.get("hooks", values), source, str(folder))
    for file, error in reader.problems:
        with failing_closed(policy, RuleSource(str(file), file.parent, file)):
            raise error
    return list(manifests)
