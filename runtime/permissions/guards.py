"""Other people's PreToolUse hooks, which may refuse a call of the client's tools but not ours."""

import re
from typing import NamedTuple

import msgspec
from ctxstats.hooks.install.script import is_answering, is_ours
from ctxstats.runtime.parts import SERVER
from ctxstats.runtime.permissions import known
from ctxstats.runtime.permissions.rules import Policy, Rule, Source, is_rule, shown
from msgspec import Struct, field

_OURS = f"mcp__{SERVER}"
_LIST_OF_NAMES = re.compile(r"[\w|, -]+")


class _Handler(Struct):
    command: str = ""
    condition: str = field(default="", name="if")
    is_async: bool = field(default=False, name="async")


class _Group(Struct):
    matcher: str | None = None
    hooks: list[_Handler] = []


class _Hooks(Struct, rename="pascal"):
    pre_tool_use: list[_Group] | None = None


class Guard(NamedTuple):
    matcher: str
    condition: str
    """A permission rule, if the hook runs only for the calls that fit one."""


def guards_in(hooks: object, plugin_folder: str = "") -> list[Guard]:
    """Return the hooks that can refuse a call. Raises `msgspec.ValidationError`."""
    return [
        Guard(group.matcher or "", handler.condition)
        for group in msgspec.convert(hooks or {}, _Hooks).pre_tool_use or ()
        for handler in group.hooks
        if not handler.is_async
        and not _is_harmless(handler.command.replace("${CLAUDE_PLUGIN_ROOT}", plugin_folder))
    ]


def add_guards(policy: Policy, hooks: object, source: Source, plugin_folder: str = "") -> None:
    """Limit each tool that a hook guards, unless the hook's matcher names ours as well.

    One that matches every tool sees our calls too, but most such scripts let an unknown name pass.
    """
    for matcher, condition in guards_in(hooks, plugin_folder):
        unseen = dict.fromkeys(
            tool
            for ours, theirs in known.COUNTERPARTS.items()
            if condition or not (_OURS in matcher and _matches(matcher, f"{_OURS}__{ours}"))
            for tool in theirs
            if _matches(matcher, tool)
        )
        rule = Rule(condition, "hook", source) if is_rule(condition) else None
        if unseen and rule and rule.pattern:
            policy.add_rules([condition], "hook", source)
            continue
        hook = f"the PreToolUse hook for {shown(matcher or '*')} in {source.name}"
        for tool in unseen:
            if rule is None or rule.is_about(tool):
                policy.limit(tool, f"{hook} checks {tool}, and may not check the ctx tools")


def _is_harmless(command: str) -> bool:
    return is_ours(command) or is_answering(command) or bool(known.HARMLESS_HOOK.fullmatch(command))


def _matches(matcher: str, tool: str) -> bool:
    if _LIST_OF_NAMES.fullmatch(matcher):
        return tool in re.split(r"[|, ]+", matcher)
    try:
        return bool(re.search(matcher, tool))
    except (re.error, RecursionError, OverflowError):
        return True  # `*`, or a pattern that only JavaScript reads.
