"""Reading the trust entries of Codex's config.toml, and keeping them in step with its hooks.json.

An entry is named by its hook's position: `[hooks.state."<file>:<event>:<group>:<hook>"]`. So when
a hook is taken out, its entry would apply to the next one, and all later ones would lose theirs
and silently stop running.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...core.userfiles import parse_toml
from ...events.jsonl import as_object

Moves = Mapping[str, str | None]
"""The new position of each hook that has moved, or None if it is gone, by its old one."""

_KEY = re.compile(r"(.*):(\w+:\d+:\d+)", re.DOTALL)
_BLANK_LINE = r"(?P<blank>^\r?\n)?"
# A table as Codex writes it: its header, and the lines of its values.
_ENTRY = re.compile(
    _BLANK_LINE + r"""^\[hooks\.state\.(?P<key>"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')\]"""
    r"(?P<rest>.*\n?(?:(?:[ \t]*\w+[ \t]*=.*\n?))*+)",
    re.MULTILINE,
)
_BARE_TABLE = re.compile(_BLANK_LINE + r"^\[hooks\.state\]\r?$\n?", re.MULTILINE)


def moves_between(before: Mapping[str, Any], after: Mapping[str, Any]) -> Moves:
    """Compare two versions of a hooks file. Equal hooks keep their order."""
    places: dict[str, list[str]] = defaultdict(list)
    for position, hook in reversed(list(_hooks(after))):
        places[hook].append(position)
    moves = {old: places[hook].pop() if places[hook] else None for old, hook in _hooks(before)}
    return {old: new for old, new in moves.items() if old != new}


def moved(config: str, hooks_file: Path, moves: Moves) -> str:
    """Return the config with these hooks' entries renamed or removed, and nothing else changed.

    Raises ValueError if it is not valid TOML, or spells such an entry in another way than Codex.
    """
    taken = set(moves.values())

    def new_key(key: str) -> str | None:
        if not (old := _position_in(key, hooks_file)):
            return key
        # An entry left by some earlier hook gives way to the one that moves there.
        new = moves.get(old, None if old in taken else old)
        return new and key.removesuffix(old) + new

    def edit(entry: re.Match[str]) -> str:
        [key] = parse_toml(f"{entry['key']} = 0")
        if not (new := new_key(key)) or new == key:
            return entry[0] if new else ""
        return f"{entry['blank'] or ''}{_header(new)}{entry['rest']}"

    entries, others = _split(config)
    wanted = {new: value for key, value in entries.items() if (new := new_key(key))}
    if wanted == entries:
        return config
    edited = _ENTRY.sub(edit, config)
    edited = edited if wanted else _BARE_TABLE.sub("", edited)
    if _split(edited) != (wanted, others):
        raise ValueError("its trust entries are not written as Codex writes them")
    return edited


def trusted_positions(config: str, hooks_file: Path) -> set[str]:
    """Return the positions at which a hook was trusted. Only Codex can tell if it was this one."""
    entries, _ = _split(config)
    keys = (key for key, entry in entries.items() if as_object(entry).get("trusted_hash"))
    return {position for key in keys if (position := _position_in(key, hooks_file))}


def spelled(key: str, trusted_hash: str) -> str:
    """Return the lines of one entry."""
    return f"{_header(key)}\ntrusted_hash = {json.dumps(trusted_hash)}"


def position_of(event: str, group: object, index: object) -> str:
    name = re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()
    return f"{name}:{group}:{index}"


def _header(key: str) -> str:
    return f"[hooks.state.{json.dumps(key, ensure_ascii=False)}]"


def _position_in(key: str, hooks_file: Path) -> str | None:
    """Return the position that an entry's key names, if that is in this file."""
    parts = None if "\0" in key else _KEY.fullmatch(key)
    is_here = parts and os.path.realpath(parts[1]) == os.path.realpath(hooks_file)
    return parts[2] if parts and is_here else None


def _split(config: str) -> tuple[dict[str, Any], str]:
    """Return a config's trust entries, and all its other settings in a form to compare."""
    settings = parse_toml(config.removeprefix("\ufeff"))
    hooks = dict(as_object(settings.pop("hooks", None)))
    entries = as_object(hooks.pop("state", None))
    return dict(entries), repr((settings, hooks))


def _hooks(file: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the position of each hook in a hooks file, and all that defines the hook."""
    for event, groups in as_object(file.get("hooks")).items():
        for number, group in _numbered(groups):
            for index, hook in _numbered(as_object(group).get("hooks")):
                definition = json.dumps([event, group.get("matcher"), hook])
                yield position_of(event, number, index), definition


def _numbered(value: object) -> Iterator[tuple[int, Any]]:
    return enumerate(value if isinstance(value, list) else ())
