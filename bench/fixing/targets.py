"""Finding what a change names in the user's set-up, and the name that its switch takes."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ...clients.claude import definition_files, switches
from ...clients.claude.inventory import FoundPlugin, Setup
from ...clients.claude.switches import COMPACTION_RESERVE, LARGEST_WINDOW, SMALLEST_WINDOW
from ...core.checkout import find_checkout
from ...core.errors import UserError
from ...core.paths import Paths
from ...core.server_names import spelled_in_tools
from ...events.changes import Change, Lever, with_whole_path
from ...events.jsonl import as_list
from ...events.types import Usage
from ...settings.loading import Settings
from ...signals.price_list import listed_name
from .edits import Values

MODEL_ALIASES = ("haiku", "sonnet", "opus", "fable", "opusplan", "best")
KINDS = {Lever.NO_SKILL: "skill", Lever.NO_AGENT: "agent"}

_GATING_EVENTS = ("PreToolUse", "PermissionRequest")
_CONNECTOR = "claude.ai "
_MAX_LISTED = 30

BuiltIn = Callable[[str], list[str]]
"""Returns the names of the client's own skills or agents, given `skill` or `agent`."""


class Target(NamedTuple):
    change: Change
    """With the name that the settings take."""
    plugin: FoundPlugin | None = None
    """The plugin that it is, or is a part of."""
    warning: str | None = None

    @property
    def setting(self) -> Values:
        return switches.settings_for(self.change) or {}


def find(change: Change, setup: Setup, built_in: BuiltIn) -> Target:
    """Return what the change names. Raises UserError if that is nothing, or has no switch."""
    lever, name = change
    if lever in KINDS:
        target = _definition(lever, name, setup, built_in)
    elif lever is Lever.NO_PLUGIN:
        target = _plugin(name, setup)
    elif lever is Lever.NO_SERVER:
        target = _server(name, setup)
    elif lever is Lever.NO_MEMORY:
        target = Target(with_whole_path(change))
        if not os.path.isfile(file := target.change.value):
            raise UserError(f"{file} is not a file. Name a memory file, such as a CLAUDE.md.")
    else:
        target = Target(change)
        if lever in (Lever.MODEL, Lever.SUBAGENT_MODEL):
            _check_model(name)
    if not target.setting:
        raise UserError(_why_no_switch(target.change))
    return target


def claude_folders(setup: Setup) -> list[Path]:
    """Return the folders with skills and agents: the user's, and those up to the repository."""
    return [setup.config, *(folder / ".claude" for folder in _project_folders(setup))]


def _project_folders(setup: Setup) -> list[Path]:
    checkout = find_checkout(str(setup.project))
    top = checkout.top if checkout else setup.project
    return [each for each in (setup.project, *setup.project.parents) if each.is_relative_to(top)]


def _why_no_switch(change: Change) -> str:
    if change.lever is Lever.COMPACT_AT:
        low, high = (size - COMPACTION_RESERVE for size in (SMALLEST_WINDOW, LARGEST_WINDOW))
        return f"Claude Code compacts at {low:,} to {high:,} tokens, and not at {change.tokens:,}."
    if change.value.endswith("/MEMORY.md"):
        return (
            f"Claude Code writes {change.value} itself, and has no switch for that file alone. "
            "Shorten it, or turn auto memory off in /memory."
        )
    return f"{change.value} has a sign that Claude Code reads as a pattern. Rename it."


def _check_model(name: str) -> None:
    """Refuse a name that no provider may know, since the client would send it as it is."""
    plain = name.lower().removesuffix("[1m]")
    if plain in MODEL_ALIASES:
        return
    prices = Settings.load(Paths.from_environment()).signal_config.prices
    is_claude = (listed_name(plain) or plain).startswith("claude")
    is_priced = re.fullmatch(r"[\w.:/@-]+", plain) and prices.rates(plain, time.time(), Usage())
    if not (is_priced and (is_claude or prices.is_overridden(plain))):
        raise UserError(
            f"{name!r} is not a Claude model with a known price.",
            f"Give a model's id, or one of {', '.join(MODEL_ALIASES)}.",
        )


def _plugin(name: str, setup: Setup) -> Target:
    plugins = setup.plugins()
    found = [p for p in plugins if name in (p.id, p.id.partition("@")[0], p.extension.name)]
    if not found:
        raise _unknown("installed plugin", name, (p.id for p in plugins if p.id))
    if len(found := [each for each in found if each.is_enabled] or found) > 1:
        raise UserError(f"Several plugins are called {name!r}: {', '.join(p.id for p in found)}.")
    if not (plugin := found[0]).id:
        raise UserError(f"{name} is not from a marketplace. To turn it off, move {plugin.folder}.")
    events = {hook.event for hook in plugin.extension.hooks if not hook.is_async}
    warning = None
    if gates := [event for event in _GATING_EVENTS if event in events]:
        warning = (
            f"{plugin.extension.name} has {' and '.join(gates)} hooks, which can block a call. "
            "Whatever only they block will no longer be blocked. Your permission rules still hold."
        )
    return Target(Change(Lever.NO_PLUGIN, plugin.id), plugin, warning)


def _server(name: str, setup: Setup) -> Target:
    # With `-p`, a project's servers are listed even if they were never approved.
    setups = (Setup(setup.config, folder, ["-p"]) for folder in _project_folders(setup))
    connectors = as_list(setup.state().claude_ai_mcp_ever_connected)
    own = [*(server for each in setups for server, _ in each.servers()), *connectors]
    known: dict[str, FoundPlugin | None] = {each: None for each in own if isinstance(each, str)}
    known |= {f"plugin:{p.extension.name}:{s}": p for p in setup.plugins() for s in p.servers}
    # A server that is denied is not among the others.
    known = {each: None for each in setup.denied_servers() if isinstance(each, str)} | known
    found = [name] if name in known else [n for n in known if spelled_in_tools(n) == name]
    if len(found) > 1:
        raise UserError(f"Several servers are spelled {name!r}. Name one: {', '.join(found)}.")
    if found:
        return Target(Change(Lever.NO_SERVER, found[0]), known[found[0]])
    if name.startswith(spelled_in_tools(_CONNECTOR)):
        name = _CONNECTOR + name[len(_CONNECTOR) :].replace("_", " ")
    if name.startswith(_CONNECTOR) and not any(str(c).startswith(_CONNECTOR) for c in connectors):
        warning = f"Connectors are listed only online. See that /mcp calls this one {name!r}."
        return Target(Change(Lever.NO_SERVER, name), warning=warning)
    raise _unknown("MCP server", name, known)


class _Definition(NamedTuple):
    name: str
    """As the switch takes it."""
    aliases: tuple[str, ...]
    plugin: FoundPlugin | None = None


def _definition(lever: Lever, name: str, setup: Setup, built_in: BuiltIn) -> Target:
    kind = KINDS[lever]
    known = [each for folder in claude_folders(setup) for each in _definitions(kind, folder)]
    for plugin in filter(lambda each: each.is_enabled, setup.plugins()):
        for own, aliases, _ in _definitions(kind, plugin.folder):
            known.append(_Definition(f"{plugin.extension.name}:{own}", (own, *aliases), plugin))
    if name not in [each.name for each in known]:
        known += [_Definition(each, (each.lower(),)) for each in built_in(kind)]
    found = {each.name: each for each in known if each.name == name}
    found = found or {each.name: each for each in known if name in each.aliases}
    if not found:
        raise _unknown(kind, name, (each.name for each in known))
    if len(found) > 1:
        raise UserError(f"Several {kind}s are called {name!r}. Name one: {', '.join(found)}.")
    ((exact, _, owner),) = found.values()
    if owner and lever is Lever.NO_SKILL:
        raise UserError(
            f"{exact} is a plugin's skill, and Claude Code has no switch for it alone.",
            f"To turn the plugin off: ctx-stats fix apply no-plugin:{owner.extension.name}",
        )
    return Target(Change(lever, exact), owner)


def _definitions(kind: str, folder: Path) -> Iterator[_Definition]:
    """Yield them: an agent goes by the name in its file, and a skill or command by its path."""
    for file in definition_files.files_of(kind, folder):
        stem, declared = definition_files.stem(file), definition_files.declared_name(file)
        _, *above, _ = file.relative_to(folder).parts
        by_path = stem if file.name == "SKILL.md" else ":".join([*above, stem])
        yield _Definition(declared or by_path if kind == "agent" else by_path, (stem, declared))


def _unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    names = sorted(set(known))
    listed = ", ".join([*names[:_MAX_LISTED], *(["…"] if names[_MAX_LISTED:] else [])])
    return UserError(f"No {kind} is called {name!r} here. You have: {listed or 'none'}.")
