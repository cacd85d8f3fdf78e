"""Adding our hook entries to the text of a settings file, and taking them out again."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ...clients.claude import hook_support
from ...clients.claude.settings import InvalidSettingsError, or_empty_object, parse
from . import jsontext
from .jsontext import KeyPath
from .script_files import is_recorder_hook

Handler = dict[str, object]  # A hook as the settings hold it, but with its group's "matcher".
CommandTest = Callable[[str], bool]  # Tells by its command whether an entry is one to act on.

EmptyContainers = Mapping[str, str]
"""The original text of each container that was empty before we filled it, by its keys joined with
"/". The key "" is the whole file. A container that is not listed is removed once it is empty."""


class Entry(NamedTuple):
    """One of our handlers, as found in a file."""

    event: str
    keys: KeyPath
    command: str
    is_async: bool
    matcher: object  # The tools that it runs for: "" for all, or None if it has an `if` condition.


def handlers(command: str, version: hook_support.Version | None) -> dict[str, Handler]:
    """Return the recorder's handler for each event that this version supports."""
    events = hook_support.supported_events(version)
    return handlers_for(command, {each: hook_support.runs_async(each, version) for each in events})


def handlers_for(command: str, is_async: Mapping[str, bool]) -> dict[str, Handler]:
    """Return a handler that runs this command for each of these events."""
    blocking: Handler = {"type": "command", "command": command}
    return {
        event: blocking | {"async": True} if is_async[event] else blocking for event in is_async
    }


def find(text: str | None, is_ours: CommandTest = is_recorder_hook) -> list[Entry]:
    hooks = parse(text).get("hooks")
    if not isinstance(hooks, dict):
        return []
    return [
        Entry(
            event,
            ("hooks", event, group_index, "hooks", index),
            command,
            is_async=handler.get("async") is True,
            matcher=None if "if" in handler else _matcher(group),
        )
        for event, groups in hooks.items()
        for group_index, group in _objects(groups)
        for index, handler in _objects(group.get("hooks"))
        if isinstance(command := handler.get("command"), str) and is_ours(command)
    ]


def empty_containers(text: str | None) -> dict[str, str]:
    """Return what `remove` needs to restore this text exactly after `add`."""
    if text is None:
        return {}
    if not (settings := parse(text)):
        return {"": text}
    hooks = settings.get("hooks")
    if not isinstance(hooks, dict):
        return {}
    keys = [("hooks", event) for event in hooks if hooks[event] == []] if hooks else [("hooks",)]
    return {"/".join(each): jsontext.source(text, each) for each in keys}


def add(
    text: str | None,
    wanted: Mapping[str, Handler],
    were_empty: EmptyContainers,
    is_ours: CommandTest = is_recorder_hook,
) -> str:
    """Leave exactly one entry of ours for each wanted event, and none for any other."""
    text = or_empty_object(text)
    found, correct = find(text, is_ours), dict[str, Entry]()
    for entry in found:
        if entry.event in wanted and _matches(entry, wanted[entry.event]):
            correct.setdefault(entry.event, entry)
    # Go from the end, so that each removal leaves the earlier indexes as they are.
    for entry in reversed(found):
        if correct.get(entry.event) != entry:
            text = _remove_entry(text, entry, were_empty)
    for event, handler in wanted.items():
        if event not in correct:
            text = _add_entry(text, event, handler)
    return text


def remove(text: str, were_empty: EmptyContainers, is_ours: CommandTest = is_recorder_hook) -> str:
    """Take out every entry of ours, and every key that only they needed."""
    found = find(text, is_ours)
    for entry in reversed(found):
        text = _remove_entry(text, entry, were_empty)
    return were_empty.get("", text) if found and not parse(text) else text


def _objects(value: object) -> Iterator[tuple[int, dict[str, Any]]]:
    if isinstance(value, list):
        yield from ((index, item) for index, item in enumerate(value) if isinstance(item, dict))


def _matcher(group: Mapping[str, object]) -> object:
    return "" if group.get("matcher") == "*" else group.get("matcher", "")


def _matches(entry: Entry, handler: Handler) -> bool:
    same = entry.command == handler["command"] and entry.is_async == ("async" in handler)
    return same and entry.matcher == _matcher(handler)


def group_of(handler: Handler) -> dict[str, object]:
    """Return the element of an event's list that holds this one handler."""
    matcher = {"matcher": handler["matcher"]} if "matcher" in handler else {}
    return matcher | {"hooks": [{key: handler[key] for key in handler if key not in matcher}]}


def _add_entry(text: str, event: str, handler: Handler) -> str:
    group, settings = group_of(handler), parse(text)
    if "hooks" not in settings:
        return jsontext.append(text, (), {event: [group]}, key="hooks")
    if not isinstance(settings["hooks"], dict):
        raise InvalidSettingsError('has a "hooks" that is not an object')
    if event not in settings["hooks"]:
        return jsontext.append(text, ("hooks",), [group], key=event)
    if not isinstance(settings["hooks"][event], list):
        raise InvalidSettingsError(f'has a "hooks.{event}" that is not a list')
    return jsontext.append(text, ("hooks", event), group)


def _remove_entry(text: str, entry: Entry, were_empty: EmptyContainers) -> str:
    text = jsontext.remove(text, entry.keys)
    if not jsontext.is_empty(text, entry.keys[:-1]):
        return text
    return jsontext.remove_with_parents(text, entry.keys[:-2], were_empty)
