"""The runtime's hooks: their entries in the client's settings, and their installed script.

`command` is the hook server's command line for answering one payload.
"""

import marshal
import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from importlib.util import MAGIC_NUMBER, source_hash
from pathlib import Path
from typing import NamedTuple

from ...clients.claude import hook_support
from ...core.files import write_private
from ...core.paths import Paths
from .hook_entries import Handler
from .script_files import fill_template, runtime_hook_command

SKILL_TYPED = "UserPromptExpansion"  # Fires when the user types a skill's command.
_ACCEPTS_ANY_EVENT_SINCE = (2, 1, 104)

_ASK = Path(__file__).parents[1] / "scripts/ask.py"
_CLIENT_TIMEOUT_SECONDS = 10  # After this the client ends a hook script that is itself stuck.

# The payload without its leading paths, in which a keyword such as "go" would always match.
_TOOL_FIELDS = '${payload#*\\"tool_}'
_MAX_FILTERED_CHARS = 4000
"""Longer payloads skip the keyword test, since a shell takes quadratic time to cut a prefix."""


class PayloadFilter(NamedTuple):
    """A test, made in the shell script, for the payloads that can matter to one part."""

    tools: frozenset[str] | None = None  # None for every tool, or for an event that has none.
    keywords: frozenset[str] | None = None  # A payload must contain one of these.
    min_chars: int = 0
    yields_to_user_rules: bool = False  # Ignore the keywords while the user has routing rules.


class RuntimeHook(NamedTuple):
    event: str
    timeout_ms: float | None  # For the hook server. None if the hook starts its own process.
    filters: tuple[PayloadFilter, ...] = (PayloadFilter(),)  # It asks once, if any of them passes.
    noted_tools: frozenset[str] = frozenset()  # Further tools, whose calls the script only notes.

    @property
    def tools(self) -> frozenset[str] | None:
        if any(wanted.tools is None for wanted in self.filters):
            return None
        return self.noted_tools.union(*(wanted.tools or () for wanted in self.filters)) or None


def handlers(
    paths: Paths, hooks: Iterable[RuntimeHook], version: hook_support.Version | None
) -> dict[str, Handler]:
    """Return the settings entries for those hooks that this version of the client has."""
    known = hook_support.supported_events(version)
    if version and version >= _ACCEPTS_ANY_EVENT_SINCE:
        known.append(SKILL_TYPED)
    return {hook.event: _handler(paths, hook) for hook in hooks if hook.event in known}


def install(paths: Paths, hooks: Sequence[RuntimeHook], command: list[str]) -> None:
    install_ask_program(paths.runtime_program)
    write_private(paths.runtime_script, _script(paths, hooks, command))


def install_ask_program(program: Path) -> None:
    """Write ask.py as bytecode: compiling would be a third of its run time."""
    code = compile(_ASK.read_bytes(), _ASK.name, "exec", dont_inherit=True)
    write_private(program, _pyc_header() + marshal.dumps(code))


def ask_program_is_current(program: Path) -> bool:
    return program.read_bytes().startswith(_pyc_header())


def ask_command(program: Path, state: Path | str, socket: Path) -> list[str]:
    # ask.py needs no package, and Python starts sooner outside a virtual environment.
    return [os.path.realpath(sys.executable), "-I", "-S", *map(str, (program, state, socket))]


def is_installed(paths: Paths, hooks: Sequence[RuntimeHook], command: list[str]) -> bool:
    try:
        is_current = ask_program_is_current(paths.runtime_program)
        return is_current and paths.runtime_script.read_bytes() == _script(paths, hooks, command)
    except OSError:
        return False


def remove(paths: Paths) -> None:
    for file in (paths.runtime_script, paths.runtime_program):
        file.unlink(missing_ok=True)


def _script(paths: Paths, hooks: Sequence[RuntimeHook], command: list[str]) -> bytes:
    """Return answer.sh with its paths and its branch for each event filled in."""
    ask = ask_command(paths.runtime_program, paths.state, paths.runtime_socket)
    words = {"spool": [str(paths.spool)], "rules": [str(paths.routing_rules)]}
    words |= {"notes": [str(paths.runtime)], "ask": ask, "alone": command}
    before, _, after = fill_template(paths.runtime_script.name, words).rpartition("# @events@")
    return os.fsencode(before + "\n".join(map(_case_branch, hooks)) + after)


def _pyc_header() -> bytes:
    """Return the header of a .pyc file that names its source by a hash (PEP 552)."""
    return MAGIC_NUMBER + (1).to_bytes(4, "little") + source_hash(_ASK.read_bytes())


def _handler(paths: Paths, hook: RuntimeHook) -> Handler:
    command = runtime_hook_command(paths, hook.event)
    limit = {} if hook.tools is None else {"matcher": "|".join(sorted(hook.tools))}
    return {**limit, "type": "command", "command": command, "timeout": _CLIENT_TIMEOUT_SECONDS}


def _case_branch(hook: RuntimeHook) -> str:
    tests = dict.fromkeys(_filtered_action(hook, wanted) for wanted in hook.filters)
    return f"{hook.event}) {'; '.join(tests)} ;;"


def _filtered_action(hook: RuntimeHook, wanted: PayloadFilter) -> str:
    action = "answer_alone" if hook.timeout_ms is None else f"ask {hook.timeout_ms:g}"
    if wanted.keywords:
        otherwise = f'[ ! -e "$rules" ] || {action}' if wanted.yields_to_user_rules else ":"
        words = _any_of(wanted.keywords)
        test = f"case {_TOOL_FIELDS} in {words}) {action} ;; *) {otherwise} ;; esac"
        action = f'if [ "${{#payload}}" -gt {_MAX_FILTERED_CHARS} ]; then {action}; else {test}; fi'
    if wanted.tools and wanted.tools | hook.noted_tools != hook.tools:
        names = (f'"{tool}"' for tool in wanted.tools)
        action = f"case $payload in {_any_of(names)}) {action} ;; esac"
    if wanted.min_chars:
        action = f'[ "${{#payload}}" -lt {wanted.min_chars} ] || {{ {action}; }}'
    return action


def _any_of(words: Iterable[str]) -> str:
    return " | ".join(f"*{shlex.quote(word)}*" for word in sorted(words))
