"""Edits to JSON text that leave every other byte as it was.

A value is named by its path of keys and indexes. The text must be valid JSON.
`remove` undoes `append` exactly, as long as the container held something before.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

KeyPath = tuple[str | int, ...]

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_NEWLINE = re.compile(r"\r\n|\n|\r")
_INDENT = re.compile(r"[\r\n]([ \t]+)\S")
# Python refuses very long integers, and the values are never written back.
_DECODER = json.JSONDecoder(parse_int=float)


class _Item(NamedTuple):
    """An object's member or an array's element. A member starts at its key."""

    key: str | int
    start: int
    value_start: int
    end: int


def source(text: str, keys: KeyPath) -> str:
    """Return the value at `keys` as it is written."""
    item = _find(text, keys)
    return text[item.value_start : item.end]


def replace(text: str, keys: KeyPath, written: str) -> str:
    item = _find(text, keys)
    return text[: item.value_start] + written + text[item.end :]


def append(text: str, keys: KeyPath, value: object, key: str | None = None) -> str:
    """Add a last element to an array or, with `key`, a last member to an object."""
    container = _find(text, keys)
    items = list(_items(text, container))
    if items:
        gap = _space_before(text, items[-1].start)
        end = items[-1].end
        return f"{text[:end]},{gap}{_render(text, key, value, gap)}{text[end:]}"
    outer = _space_before(text, container.start) if keys else _newline(text)
    if not _NEWLINE.search(outer):
        outer = ""
    gap = outer and outer + _indent(text)
    inside = gap + _render(text, key, value, gap) + outer
    return text[: container.value_start + 1] + inside + text[container.end - 1 :]


def remove(text: str, keys: KeyPath) -> str:
    """Remove a member or an element, with its comma."""
    container = _find(text, keys[:-1])
    items = list(_items(text, container))
    item = _find(text, keys)
    index = items.index(item)
    if index > 0:
        return text[: items[index - 1].end] + text[item.end :]
    if len(items) > 1:
        return text[: item.start] + text[items[1].start :]
    return text[: container.value_start + 1] + text[container.end - 1 :]


def remove_with_parents(text: str, keys: KeyPath, were_empty: Mapping[str, str]) -> str:
    """Remove a value, and each container below the top that this leaves empty.

    One whose keys, joined with "/", are in `were_empty` gets the text that is given there.
    """
    text = remove(text, keys)
    while (keys := keys[:-1]) and is_empty(text, keys):
        if original := were_empty.get("/".join(map(str, keys))):
            return replace(text, keys, original)
        text = remove(text, keys)
    return text


def is_empty(text: str, keys: KeyPath) -> bool:
    return not source(text, keys)[1:-1].strip()


def _find(text: str, keys: KeyPath) -> _Item:
    start = _skip(text, 0)
    item = _Item("", start, start, _DECODER.raw_decode(text, start)[1])
    for key in keys:
        # Of two equal keys the last one counts, as it does for the client.
        item = {child.key: child for child in _items(text, item)}[key]
    return item


def _items(text: str, container: _Item) -> Iterator[_Item]:
    keyed = text[container.value_start] == "{"
    at = _skip(text, container.value_start + 1)
    index = 0
    while at < container.end - 1:
        key, value_start = index, at
        if keyed:
            key, key_end = _DECODER.raw_decode(text, at)
            value_start = _skip(text, _skip(text, key_end) + 1)
        end = _DECODER.raw_decode(text, value_start)[1]
        yield _Item(key, at, value_start, end)
        at = _skip(text, _skip(text, end) + 1)
        index += 1


def _render(text: str, key: str | None, value: object, gap: str) -> str:
    """Format an item in the file's style: on lines of its own only if its neighbours are."""
    if _NEWLINE.search(gap):
        colon = ": "
        written = json.dumps(value, ensure_ascii=False, indent=_indent(text)).replace("\n", gap)
    else:
        comma, colon = (", ", ": ") if '": ' in text else (",", ":")
        written = json.dumps(value, ensure_ascii=False, separators=(comma, colon))
    return written if key is None else json.dumps(key) + colon + written


def _skip(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _space_before(text: str, at: int) -> str:
    """Return the white space before `at`, without any blank lines."""
    space = text[len(text[:at].rstrip(" \t\r\n")) : at]
    breaks = list(_NEWLINE.finditer(space))
    return space[breaks[-1].start() :] if breaks else space


def _newline(text: str) -> str:
    found = _NEWLINE.search(text)
    return found[0] if found else "\n"


def _indent(text: str) -> str:
    found = _INDENT.search(text)
    return found[1] if found else "  "
