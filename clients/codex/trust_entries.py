"""Keeping the trust entries in the text of Codex's config.toml in step with its hooks.json.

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
    real, taken = os.path.realpath(hooks_file), set(moves.values())

    def new_key(key: str) -> str | None:
        parts = _KEY.fullmatch(key)
        if not parts or "\0" in key or os.path.realpath(parts[1]) != real:
            return key
        # An entry left by some earlier hook gives way to the one that moves there.
        position = moves.get(parts[2], None if parts[2] in taken else parts[2])
        return position and f"{parts[1]}:{position}"

    def edit(entry: re.Match[str]) -> str:
        [key] = parse_toml(f"{entry['key']} = 0")
        if (new := new_key(key)) in (key, None):
            return entry[0] if new else ""
        spelled = json.dumps(new, ensure_ascii=False)
        return f"{entry['blank'] or ''}[hooks.state.{spelled}]{entry['rest']}"

    entries, others = _split(config)
    wanted = {new: value for key, value in entries.items() if (new := new_key(key))}
    if wanted == entries:
        return config
    edited = _ENTRY.sub(edit, config)
    edited = edited if wanted else _BARE_TABLE.sub("", edited)
    if _split(edited) != (wanted, others):
        raise ValueError("its trust entries are not written as Codex writes them")
    return edited


def _split(config: str) -> tuple[dict[str, Any], str]:
    """Return a config's trust entries, and all its other settings in a form to compare."""
    settings = parse_toml(config)
    hooks = dict(as_object(settings.pop("hooks", None)))
    entries = as_object(hooks.pop("state", None))
    return dict(entries), repr((settings, hooks))


def _hooks(file: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the position of each hook in a hooks file, and all that defines the hook."""
    for event, groups in as_object(file.get("hooks")).items():
        name = re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()
        for number, group in _numbered(groups):
            for index, hook in _numbered(as_object(group).get("hooks")):
                yield f"{name}:{number}:{index}", json.dumps([event, group.get("matcher"), hook])


def _numbered(value: object) -> Iterator[tuple[int, Any]]:
    return enumerate(value if isinstance(value, list) else ())
