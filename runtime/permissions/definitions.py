"""Read the restrictions in the definitions of the calling agent, and of the skills it used."""

import fnmatch
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from ...clients.claude import settings
from ...clients.claude.definition_files import declared_name, files_of, front_matter, stem
from . import known
from .launch import LISTED_TOOLS, Launch
from .other_hooks import add_hook_limits
from .restrictions import (
    Policy,
    RuleSource,
    failing_closed,
    flag_source,
    is_rule,
    quote_name,
    split_rules,
    values_of,
)

_BUILT_IN = {"agent": known.BUILT_IN_AGENTS, "skill": known.BUILT_IN_SKILLS}
_KNOWN_KEYS = known.READ_DEFINITION_KEYS | known.HARMLESS_DEFINITION_KEYS
_ENTRY = re.compile(r"^([\w-]+):(.*(?:\n(?![\w-]+:).*)*)", re.MULTILINE)
_TOOLS = (*LISTED_TOOLS, "Grep")


class Definitions:
    """Adds the limits of every definition of a name, whichever of them the client chose."""

    def __init__(self, policy: Policy, launch: Launch, folders: Iterable[Path]) -> None:
        """Look for definitions in the `agents`, `skills` and `commands` of these folders."""
        self._policy, self._launch, self._folders = policy, launch, list(dict.fromkeys(folders))
        self._added: set[tuple[str, str]] = set()

    def add(self, kind: str, name: str) -> None:
        """Add the limits of an `agent` or a `skill`. One that can't be found limits every tool."""
        # A plugin's or a folder's name may come first. An MCP server's prompt has no definition.
        short = name.removeprefix("/").rpartition(":")[2].strip().lower()
        if not name or (kind, short) in self._added or name.startswith("mcp__"):
            return
        self._added.add((kind, short))
        found = [*self._in_files(kind, short), *(self._given(short) if kind == "agent" else ())]
        if not found and name.lower() not in _BUILT_IN[kind]:
            reason = f"the {kind} {quote_name(name)} has no definition that ctx-stats can find"
            self._policy.limit(known.ALL, f"{reason}, so its restrictions are unknown")
        for source, values in found:
            with failing_closed(self._policy, source):
                self._apply(f"the {kind} {quote_name(name)}", source, values)

    def _in_files(self, kind: str, name: str) -> Iterator[tuple[RuleSource, object]]:
        for file in (file for folder in self._folders for file in files_of(kind, folder)):
            if name in (stem(file).lower(), declared_name(file).lower()):
                source = RuleSource(str(file), self._launch.folder)
                with failing_closed(self._policy, source):
                    yield source, _parse_front_matter(front_matter(file))

    def _given(self, name: str) -> Iterator[tuple[RuleSource, object]]:
        for given in self._launch.agents:
            source = flag_source(self._policy, "--agents", given, self._launch.folder)
            with failing_closed(self._policy, source):
                agents = values_of(source).items()
                yield from ((source, values) for key, values in agents if key.lower() == name)

    def _apply(self, who: str, source: RuleSource, given: object) -> None:
        policy, values = self._policy, msgspec.convert(given, dict[str, Any])
        where = f"{who} ({source.name})"
        for key in sorted(values.keys() - _KNOWN_KEYS):
            if known.may_restrict(key):
                policy.unknown(quote_name(key), where)
        _limit_tools(policy, values, where)
        if mode := values.get("permissionMode"):
            policy.check_mode(mode, where)
        add_hook_limits(policy, values.get("hooks"), source)
        for skill in _names(values.get("skills")):
            self.add("skill", skill)


def _limit_tools(policy: Policy, values: dict[str, Any], where: str) -> None:
    offered = _names(values.get("tools", "*"))
    for tool in LISTED_TOOLS:
        if tool not in offered and "*" not in offered:
            policy.limit(tool, f"`tools` of {where} leaves out {tool}")
    for key in ("disallowedTools", "disallowed-tools"):
        for rule in _names(values.get(key)):
            if not is_rule(rule):
                policy.unknown(f"{quote_name(rule)} under `{key}`", where)
            # The client may take away the whole tool for a rule on some of its calls.
            for tool in fnmatch.filter(_TOOLS, rule.partition("(")[0]):
                policy.limit(tool, f"`{key}` of {where} names {tool}")


def _names(value: object) -> tuple[str, ...]:
    texts = [value] if isinstance(value, str) else msgspec.convert(value or [], list[str])
    return split_rules(texts)


@lru_cache(maxsize=64)
def _parse_front_matter(text: str) -> object:
    """Return the front matter's values. Like the client, take a value that is not YAML as text."""
    if (whole := _parse_yaml(text)) is not text:
        return whole or {}
    if not (entries := _ENTRY.findall(text)):
        raise settings.InvalidSettingsError("has front matter that is not YAML")
    return {key: _parse_yaml(value) for key, value in entries}


def _parse_yaml(text: str) -> object:
    """Return the value, or `text` itself if it is not YAML."""
    import yaml  # Most sessions have no agent or skill.

    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError):
        return text
