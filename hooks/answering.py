"""The runtime's hooks: their entries in the settings, and the installed copy of their script."""

import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..paths import Paths
from . import client
from .entries import Handler
from .files import write_private
from .script import answering_command, filled

_BACKSTOP_SECONDS = 10
"""The client's own limit, for a hook that is itself stuck."""

# The payload less its paths, where a clue such as "go" would be found on every call.
_THE_CALL = '${payload#*\\"tool_}'


class Hook(NamedTuple):
    event: str
    tools: frozenset[str] | None
    """None for every tool, or where the event has none."""
    patience_ms: float | None
    """How long to wait for the daemon. None if a process of its own answers."""
    clues: frozenset[str] | None = None
    """A payload with none of these can't matter, unless the user has rules of their own."""
    shortest: int = 0
    """Nor can a shorter one."""


def handlers(
    paths: Paths, hooks: Iterable[Hook], version: client.Version | None
) -> dict[str, Handler]:
    known = client.events(version)
    return {hook.event: _handler(paths, hook) for hook in hooks if hook.event in known}


def program(paths: Paths, mode: str) -> list[str]:
    """What answers: `alone` once, or `serve` for as long as the daemon runs."""
    places = [str(paths.state), str(paths.config_dir)]
    return [sys.executable, "-E", "-P", "-m", "ctxstats.cli.runtime.answerer", mode, *places]


def install(paths: Paths, hooks: Sequence[Hook]) -> None:
    for file, content in _files(paths, hooks).items():
        if not _holds(file, content):
            write_private(file, content)


def is_installed(paths: Paths, hooks: Sequence[Hook]) -> bool:
    return all(_holds(file, content) for file, content in _files(paths, hooks).items())


def remove(paths: Paths) -> None:
    for file in (paths.runtime_script, paths.runtime_program):
        file.unlink(missing_ok=True)


def _files(paths: Paths, hooks: Sequence[Hook]) -> dict[Path, bytes]:
    """Any Python will do for asking, and one outside a virtual environment starts sooner."""
    python = [os.path.realpath(sys.executable), "-I", "-S"]
    ask = [*python, *map(str, (paths.runtime_program, paths.state, paths.runtime_socket))]
    words = {"spool": [str(paths.spool)], "rules": [str(paths.routing_rules)]}
    words |= {"ask": ask, "alone": program(paths, "alone")}
    before, _, after = filled(paths.runtime_script.name, words).rpartition("# @events@")
    return {
        paths.runtime_program: os.fsencode(filled(paths.runtime_program.name, {})),
        paths.runtime_script: os.fsencode(before + "\n".join(map(_branch, hooks)) + after),
    }


def _handler(paths: Paths, hook: Hook) -> Handler:
    command = answering_command(paths, hook.event)
    limit = {} if hook.tools is None else {"matcher": "|".join(sorted(hook.tools))}
    return {**limit, "type": "command", "command": command, "timeout": _BACKSTOP_SECONDS}


def _branch(hook: Hook) -> str:
    action = "answer_alone" if hook.patience_ms is None else f"ask {hook.patience_ms:g}"
    if hook.clues:
        patterns = " | ".join(f"*{shlex.quote(clue)}*" for clue in sorted(hook.clues))
        otherwise = f'[ ! -e "$rules" ] || {action}'
        action = f"case {_THE_CALL} in {patterns}) {action} ;; *) {otherwise} ;; esac"
    if hook.shortest:
        action = f'[ "${{#payload}}" -lt {hook.shortest} ] || {action}'
    return f"{hook.event}) {action} ;;"


def _holds(file: Path, content: bytes) -> bool:
    with suppress(OSError):
        return file.read_bytes() == content
    return False
