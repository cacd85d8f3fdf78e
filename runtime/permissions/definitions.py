"""Read the restrictions in the definitions of the calling agent, and of the skills it used."""

import fnmatch
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from ...clients.claude import settings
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

_FILES = {"agent": ("agents/**/*.md",), "skill": ("skills/*/SKILL.md", "commands/**/*.md")}
_BUILT_IN = {"agent": known.BUILT_IN_AGENTS, "skill": known.BUILT_IN_SKILLS}
_KNOWN_KEYS = known.READ_DEFINITION_KEYS | known.HARMLESS_DEFINITION_KEYS
_FRONT_MATTER = re.compile(r"\s*---[ \t\r]*\n(.*?)^---", re.DOTALL | re.MULTILINE)
_NAME = re.compile(r"^name:[ \t\"']*([^\n\r\"'#]*)", re.MULTILINE)
_ENTRY = re.compile(r"^([\w-]+):(.*(?:\n(?![\w-]+:).*)*)", re.MULTILINE)
_MAX_FRONT_MATTER_CHARS = 64_000  # More blocks our tools.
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
        patterns = ((folder, pattern) for folder in self._folders for pattern in _FILES[kind])
        for file in (file for folder, pattern in patterns for file in folder.glob(pattern)):
            stem = file.parent.name if file.name == "SKILL.md" else file.stem
            if name in (stem.lower(), _declared_name(file)):
                source = RuleSource(str(file), self._launch.folder)
                with failing_closed(self._policy, source):
                    yield source, _parse_front_matter(_front_matter(file))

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


def _declared_name(file: Path) -> str:
    with suppress(OSError, settings.InvalidSettingsError):
        found = file.stat()
        return _cached_name(file, found.st_mtime_ns, found.st_size)
    return ""


@lru_cache(maxsize=4096)
def _cached_name(file: Path, changed_at: int, size: int) -> str:
    found = _NAME.search(_front_matter(file))
    return found[1].strip().lower() if found else ""


def _front_matter(file: Path) -> str:
    found = _FRONT_MATTER.match((settings.read(file) or "").removeprefix("\ufeff"))
    if found and len(found[1]) > _MAX_FRONT_MATTER_CHARS:
        raise settings.InvalidSettingsError("has over 64,000 characters of front matter")
    return found[1] if found else ""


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
