"""Finds what a user means by the name of a plugin, server, skill, agent, file or tool."""

import os
from collections.abc import Iterable

from ..core.errors import UserError
from ..core.server_names import spelled_in_tools
from ..events.changes import Change, Lever
from ..signals.display_names import server_name
from .history import History
from .levers import DIGESTS, RUNTIME
from .plan import EVERY_TOOL, REMOVED, REMOVERS, Cut
from .removable import Removables

_MOST_NAMES = 12


def removals(history: History, typed: str) -> list[Change]:
    """Return what `--without` names: one thing, or every memory file of that name.

    A kind may come first, as in `server:NAME`. Raises UserError.
    """
    prefix, _, rest = typed.partition(":")
    kind = prefix.removeprefix("no-").removeprefix("mcp_")
    wanted, name = (REMOVERS[kind], rest) if kind in REMOVERS and rest else (None, typed)
    known = Removables(history)
    named = (Change(*each) for each in set(known.every_name()) if wanted in (None, each[0]))
    found = sorted(each for each in named if _is_called(each, name))
    # A plugin's server is often called like the plugin.
    found = [each for each in found if each.lever is Lever.NO_PLUGIN] or found
    if len({each.lever for each in found}) > 1:
        choices = _listed(map(_with_kind, found))
        raise UserError(f"Several things are called {name!r}. Name one: {choices}.")
    if not found:
        largest = [_with_kind(each) for each in known.largest(_MOST_NAMES)]
        raise UserError(
            f"The logs show no text of a plugin, server, skill, agent or memory file {name!r}.",
            f"The largest that they show: {_listed(largest)}."
            if largest
            else "These sessions' logs don't name their start-up text, as older clients' don't.",
        )
    return found


def _with_kind(change: Change) -> str:
    return f"{REMOVED[change.lever]}:{change.value}"


def _is_called(change: Change, name: str) -> bool:
    value = change.value.casefold()
    if change.lever is Lever.NO_MEMORY:
        is_path = name.startswith(("/", "~", "./", "../"))
        ending = os.path.abspath(os.path.expanduser(name)) if is_path else f"/{name}"
        return value == ending.casefold() if is_path else f"/{value}".endswith(ending.casefold())
    if change.lever is Lever.NO_SERVER:
        return spelled_in_tools(name).casefold() in (value, server_name(value))
    is_plugin = change.lever is Lever.NO_PLUGIN
    return (name.partition("@")[0] if is_plugin else name.removeprefix("/")).casefold() == value


def shrinking(history: History, typed: str, share: float) -> Cut:
    """Return the cut that `--shrink` names. Raises UserError."""
    if typed.casefold() == RUNTIME.name:
        return DIGESTS
    agents = history.agents_of("")
    tools = sorted({t.name for agent in agents for t in agent.thread.texts if t.kind == "tool"})
    names = sorted([*tools, EVERY_TOOL], key=lambda each: each != typed)
    if tool := next((each for each in names if each.casefold() == typed.casefold()), None):
        return Cut("tool", tool, share)
    raise UserError(
        f"No tool {typed!r} gave a result in these sessions.",
        f"Name {EVERY_TOOL}, {RUNTIME.name}, or one of: {_listed(tools) or 'none'}.",
    )


def _listed(names: Iterable[str]) -> str:
    every = list(names)
    more = f" and {len(every) - _MOST_NAMES:,} more" if len(every) > _MOST_NAMES else ""
    return ", ".join(every[:_MOST_NAMES]) + more
