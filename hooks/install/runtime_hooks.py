"""The runtime's hooks: their entries in the settings, and the installed copy of their script."""

import marshal
import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from importlib.util import MAGIC_NUMBER, source_hash
from pathlib import Path
from typing import NamedTuple

from ctxstats.clients.claude import hook_support
from ctxstats.core.files import write_private
from ctxstats.core.paths import Paths
from ctxstats.hooks.install.hook_entries import Handler
from ctxstats.hooks.install.script_files import fill_template, runtime_hook_command

SKILL_TYPED = "UserPromptExpansion"
_ACCEPTS_ANY_EVENT_SINCE = (2, 1, 104)

_ASK = Path(__file__).parents[1] / "scripts/ask.py"
_CLIENT_TIMEOUT_SECONDS = 10
"""The client's own limit, for a hook that is itself stuck."""

# The payload less its paths, where a clue such as "go" would be found on every call.
_TOOL_FIELDS = '${payload#*\\"tool_}'
_MAX_FILTERED_CHARS = 4000
"""A shell takes quadratic time to cut a prefix, so a longer payload is asked about unseen."""


class PayloadFilter(NamedTuple):
    """The payloads that can matter to one part."""

    tools: frozenset[str] | None = None
    """None for every tool, or where the event has none."""
    clues: frozenset[str] | None = None
    """A payload with none of these can't matter."""
    shortest: int = 0
    """Nor can a shorter one."""
    heeds_rules: bool = False
    """The clues don't hold once the user has routing rules of their own."""


class RuntimeHook(NamedTuple):
    event: str
    patience_ms: float | None
    """How long to wait for the daemon. None if a process of its own answers."""
    gates: tuple[PayloadFilter, ...] = (PayloadFilter(),)
    """It asks once, if the payload passes any of them."""
    noted: frozenset[str] = frozenset()
    """Further tools, of whose calls the script only leaves a note."""

    @property
    def tools(self) -> frozenset[str] | None:
        if any(gate.tools is None for gate in self.gates):
            return None
        return self.noted.union(*(gate.tools or () for gate in self.gates)) or None


def handlers(
    paths: Paths, hooks: Iterable[RuntimeHook], version: hook_support.Version | None
) -> dict[str, Handler]:
    known = hook_support.supported_events(version)
    if version and version >= _ACCEPTS_ANY_EVENT_SINCE:
        known.append(SKILL_TYPED)
    return {hook.event: _handler(paths, hook) for hook in hooks if hook.event in known}


def install(paths: Paths, hooks: Sequence[RuntimeHook], command: list[str]) -> None:
    """The asking program is compiled now: that would be a third of its time on every run."""
    code = compile(_ASK.read_bytes(), _ASK.name, "exec", dont_inherit=True)
    write_private(paths.runtime_program, _pyc_header() + marshal.dumps(code))
    write_private(paths.runtime_script, _script(paths, hooks, command))


def is_installed(paths: Paths, hooks: Sequence[RuntimeHook], command: list[str]) -> bool:
    try:
        is_current = paths.runtime_program.read_bytes().startswith(_pyc_header())
        return is_current and paths.runtime_script.read_bytes() == _script(paths, hooks, command)
    except OSError:
        return False


def remove(paths: Paths) -> None:
    for file in (paths.runtime_script, paths.runtime_program):
        file.unlink(missing_ok=True)


def _script(paths: Paths, hooks: Sequence[RuntimeHook], command: list[str]) -> bytes:
    """Asking needs no package, and Python starts sooner outside a virtual environment."""
    python = [os.path.realpath(sys.executable), "-I", "-S"]
    ask = [*python, *map(str, (paths.runtime_program, paths.state, paths.runtime_socket))]
    words = {"spool": [str(paths.spool)], "rules": [str(paths.routing_rules)]}
    words |= {"notes": [str(paths.runtime)], "ask": ask, "alone": command}
    before, _, after = fill_template(paths.runtime_script.name, words).rpartition("# @events@")
    return os.fsencode(before + "\n".join(map(_case_branch, hooks)) + after)


def _pyc_header() -> bytes:
    """That of a .pyc file which names its source by a hash (PEP 552)."""
    return MAGIC_NUMBER + (1).to_bytes(4, "little") + source_hash(_ASK.read_bytes())


def _handler(paths: Paths, hook: RuntimeHook) -> Handler:
    command = runtime_hook_command(paths, hook.event)
    limit = {} if hook.tools is None else {"matcher": "|".join(sorted(hook.tools))}
    return {**limit, "type": "command", "command": command, "timeout": _CLIENT_TIMEOUT_SECONDS}


def _case_branch(hook: RuntimeHook) -> str:
    tests = dict.fromkeys(_filtered_action(hook, gate) for gate in hook.gates)
    return f"{hook.event}) {'; '.join(tests)} ;;"


def _filtered_action(hook: RuntimeHook, gate: PayloadFilter) -> str:
    action = "answer_alone" if hook.patience_ms is None else f"ask {hook.patience_ms:g}"
    if gate.clues:
        otherwise = f'[ ! -e "$rules" ] || {action}' if gate.heeds_rules else ":"
        sifted = f"case {_TOOL_FIELDS} in {_any_of(gate.clues)}) {action} ;; *) {otherwise} ;; esac"
        action = (
            f'if [ "${{#payload}}" -gt {_MAX_FILTERED_CHARS} ]; then {action}; else {sifted}; fi'
        )
    if gate.tools and gate.tools | hook.noted != hook.tools:
        names = (f'"{tool}"' for tool in gate.tools)
        action = f"case $payload in {_any_of(names)}) {action} ;; esac"
    if gate.shortest:
        action = f'[ "${{#payload}}" -lt {gate.shortest} ] || {{ {action}; }}'
    return action


def _any_of(words: Iterable[str]) -> str:
    return " | ".join(f"*{shlex.quote(word)}*" for word in sorted(words))
