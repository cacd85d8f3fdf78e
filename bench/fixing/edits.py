"""Putting a fix's setting into the text of a settings file, and taking it out again.

No fix loosens a permission. Only the keys in `_CHANGEABLE` can be written, none of which grants
anything, and an edit fails unless all that is outside its own entries stays as it was.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...clients.claude.settings import InvalidSettingsError, or_empty_object, parse
from ...core.errors import UserError
from ...events.jsonl import as_object
from ...hooks.install import jsontext

Values = dict[str, Any]

_CHANGEABLE = {
    *("autoCompactWindow", "promptCacheTtl", "subagentPromptCacheTtl", "model"),
    *("env/CLAUDE_CODE_SUBAGENT_MODEL", "env/CLAUDE_CODE_SUBAGENT_MODEL_FORCE"),
    *("deniedMcpServers", "permissions/deny", "claudeMdExcludes"),
}
_TURNED_OFF = {"enabledPlugins": False, "skillOverrides": "off"}


class Entry(NamedTuple):
    """One value of a setting: that of a key, or one element of the key's list."""

    keys: tuple[str, ...]
    value: Any
    is_element: bool = False

    @property
    def name(self) -> str:
        return "/".join(self.keys)

    def found_in(self, values: Values) -> Any:  # noqa: ANN401 - any JSON
        """Return what these settings have at its keys, or None."""
        for key in self.keys[:-1]:
            values = as_object(values.get(key))
        return values.get(self.keys[-1])

    def is_in(self, values: Values) -> bool:
        found = self.found_in(values)
        if self.is_element:
            return isinstance(found, list) and self.value in found
        return bool(found == self.value)

    def shown(self, written: str | None = None) -> str:
        """Return it as JSON on one line, with its own value or this one."""
        text = written or json.dumps(self.value, ensure_ascii=False)
        text = f"[{text}]" if self.is_element else text
        keys = [json.dumps(key, ensure_ascii=False) for key in self.keys]
        return f"{': {'.join(keys)}: {text}{'}' * (len(keys) - 1)}"


def entries_of(setting: Values) -> list[Entry]:
    """Return a setting's entries. Raises UserError if a fix may not change one of them."""
    entries = list(_entries(setting, ()))
    for each in entries:
        turns_off = len(each.keys) == 2 and (each.keys[0], each.value) in _TURNED_OFF.items()
        if not (turns_off or each.name in _CHANGEABLE):
            raise UserError(f"No fix may change {each.shown()}, so nothing was changed.")
    return entries


def _entries(values: Values, above: tuple[str, ...]) -> Iterator[Entry]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _entries(value, (*above, key))
        elif isinstance(value, list):
            yield from (Entry((*above, key), each, is_element=True) for each in value)
        else:
            yield Entry((*above, key), value)


def without(values: Values, entries: Sequence[Entry], above: tuple[str, ...] = ()) -> Values:
    """Return the settings less these entries' keys or elements, and less empty containers."""
    kept = {}
    for key, value in values.items():
        keys = (*above, key)
        own = [each for each in entries if each.keys[: len(keys)] == keys]
        if any(each.keys == keys and not each.is_element for each in own):
            continue
        if own and isinstance(value, dict):
            value = without(value, own, keys)
        elif own and isinstance(value, list):
            value = [item for item in value if item not in [each.value for each in own]]
        if value or not own:
            kept[key] = value
    return kept


def written_value(text: str | None, entry: Entry) -> str | None:
    """Return the value that the entry would replace, as it is written."""
    if entry.is_element or text is None or _depth_present(text, entry) < len(entry.keys):
        return None
    return jsontext.source(text, entry.keys)


def empty_containers(text: str | None, entries: Sequence[Entry]) -> dict[str, str]:
    """Return what `remove` needs to restore this text exactly after `add`."""
    if text is None or not parse(text):
        return {} if text is None else {"": text}
    deepest = (
        e.keys[: min(_depth_present(text, e), len(e.keys) - 1 + e.is_element)] for e in entries
    )
    empty = (keys for keys in deepest if keys and jsontext.is_empty(text, keys))
    return {"/".join(keys): jsontext.source(text, keys) for keys in empty}


def add(text: str | None, entries: Sequence[Entry]) -> str:
    """Return the text with these entries. Raises InvalidSettingsError."""
    edited = or_empty_object(text)
    for entry in entries:
        if not entry.is_in(parse(edited)):
            edited = _add(edited, entry)
    return _checked(text, edited, entries)


def _add(text: str, entry: Entry) -> str:
    keys, value, depth = entry.keys, entry.value, _depth_present(text, entry)
    if depth == len(keys) and entry.is_element:
        return jsontext.append(text, keys, value)
    if depth == len(keys):
        return jsontext.replace(text, keys, json.dumps(value, ensure_ascii=False))
    value = [value] if entry.is_element else value
    for key in reversed(keys[depth + 1 :]):
        value = {key: value}
    return jsontext.append(text, keys[:depth], value, key=keys[depth])


def remove(
    text: str, entries: Sequence[Entry], replaced: Mapping[str, str], were_empty: Mapping[str, str]
) -> str:
    """Return the text without these entries, which it must have, and with what they replaced."""
    edited = text
    for entry in reversed(entries):
        if entry.is_element:
            # Of two equal elements one is the user's, so only one goes.
            index = entry.found_in(parse(edited)).index(entry.value)
            edited = jsontext.remove_with_parents(edited, (*entry.keys, index), were_empty)
        elif entry.name in replaced:
            edited = jsontext.replace(edited, entry.keys, replaced[entry.name])
        else:
            edited = jsontext.remove_with_parents(edited, entry.keys, were_empty)
    return _checked(text, edited if parse(edited) else were_empty.get("", edited), entries)


def _depth_present(text: str, entry: Entry) -> int:
    """Return how many of the entry's keys the settings have. Raises if one has the wrong type."""
    found: Any = parse(text)
    for depth, key in enumerate(entry.keys, 1):
        if key not in found:
            return depth - 1
        found, name = found[key], ".".join(entry.keys[:depth])
        if depth < len(entry.keys) and not isinstance(found, dict):
            raise InvalidSettingsError(f'has a "{name}" that is not an object')
        if depth == len(entry.keys) and entry.is_element and not isinstance(found, list):
            raise InvalidSettingsError(f'has a "{name}" that is not a list')
    return len(entry.keys)


def _checked(before: str | None, after: str, entries: Sequence[Entry]) -> str:
    if without(parse(before), entries) != without(parse(after), entries):
        raise InvalidSettingsError(
            "would change beyond the fix, as it does if a key is there twice"
        )
    return after
