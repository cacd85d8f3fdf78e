"""Copying our scripts into the state folder, and the commands by which the settings run them."""

import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...core.files import write_private
from ...core.install_info import build_id
from ...core.paths import Paths

SOURCE_SCRIPT = '; [ ! -r "$f" ] || . "$f"'
"""The end of each command. Sourcing the script `$f` saves starting a second shell. The test comes
first because `.` on a missing file exits 2, which the client takes for a refusal."""

_RECORDER_HOOK = re.compile(r"f=.*/record\.sh'?" + re.escape(SOURCE_SCRIPT), re.DOTALL)
_RECORDER_BY_HAND = re.compile(r"""((/bin/)?sh |\. )?["']?[^;&|]*/ctx-stats/record\.sh["']?""")
# Codex runs a hook in the user's own shell, which may be zsh.
_CODEX_PREFIX = """exec /bin/sh -c '[ ! -r "$0" ] || . "$0"' """
_CODEX_HOOK = re.compile(re.escape(_CODEX_PREFIX) + r".*/record\.sh'?", re.DOTALL)
_RUNTIME_HOOK = re.compile(r"e=\w+ f=.*/answer\.sh'?" + re.escape(SOURCE_SCRIPT), re.DOTALL)
_GUARD_HOOK = re.compile(r"e=\w+ f=.*/guard\.sh'?" + re.escape(SOURCE_SCRIPT), re.DOTALL)


def hook_command(paths: Paths) -> str:
    """Return the recorder's command. It is equal in every scope, so the client runs it once."""
    return f"f={shlex.quote(str(paths.hook_script))}{SOURCE_SCRIPT}"


def codex_hook_command(paths: Paths) -> str:
    return _CODEX_PREFIX + shlex.quote(str(paths.hook_script))


def is_recorder_hook(command: str) -> bool:
    """Return whether a command runs the recorder's script, in this or any other state folder."""
    return any(form.fullmatch(command) for form in (_RECORDER_HOOK, _RECORDER_BY_HAND, _CODEX_HOOK))


def runs_own_recorder(command: str, paths: Paths) -> bool:
    """Return whether a recorder's hook runs this install's script, however a user spelled it."""
    try:
        script = shlex.split(command.removesuffix(SOURCE_SCRIPT).removeprefix("f="))[-1]
        script = os.path.realpath(os.path.expanduser(os.path.expandvars(script)))
    except ValueError:
        return False
    return script == os.path.realpath(paths.hook_script)


def is_codex_hook(command: str) -> bool:
    """Return whether `install --codex` wrote this command, and not the user or Codex's import."""
    return bool(_CODEX_HOOK.fullmatch(command))


def runtime_hook_command(paths: Paths, event: str) -> str:
    return event_hook_command(paths.runtime_script, event)


def event_hook_command(script: Path, event: str) -> str:
    return f"e={event} f={shlex.quote(str(script))}{SOURCE_SCRIPT}"


def is_runtime_hook(command: str) -> bool:
    return bool(_RUNTIME_HOOK.fullmatch(command))


def is_guard_hook(command: str) -> bool:
    return bool(_GUARD_HOOK.fullmatch(command))


def is_our_hook(command: str) -> bool:
    return is_recorder_hook(command) or is_runtime_hook(command) or is_guard_hook(command)


def install_recorder(paths: Paths, launch: Sequence[str], *, mark_current: bool = True) -> None:
    """Write the recorder's script with this installation's paths, so that it reads no variable.

    `launch` starts the daemon. Without `mark_current`, the next command rewrites all the scripts.
    """
    values = {
        "build": build_id() if mark_current else "unfinished",
        "spool": paths.spool,
        "full": paths.spool_full,
        "dropped": paths.dropped,
        "lease": paths.lease,
        "stamp": paths.launch_stamp,
        "script": paths.hook_script,
    }
    words = {key: [str(each)] for key, each in values.items()}
    _copy(paths.hook_script, {**words, "launch": launch})


def installed_launch_command(paths: Paths) -> list[str]:
    """Return the command by which the installed recorder's script starts the daemon, if any."""
    rest = os.fsdecode(paths.hook_script.read_bytes()).partition("PATH=$client_path ")[2]
    return shlex.split(rest.rpartition(" </dev/null")[0])


def install_status_line(paths: Paths) -> None:
    """Write the status line's scripts. They use the base Python, which outlasts an upgrade."""
    _copy(paths.status_program, {})
    words = {"python": [os.path.realpath(sys.executable)], "spare": [sys.executable]}
    _copy(paths.status_script, words | {"program": [str(paths.status_program)]})


def fill_template(name: str, words: Mapping[str, Sequence[str]]) -> str:
    """Return a script's text, with each `'@key@'` replaced by that key's words, shell-quoted."""
    template = (Path(__file__).parents[1] / "scripts" / name).read_text(encoding="utf-8")
    return re.sub(r"'@(\w+)@'", lambda found: shlex.join(words[found[1]]), template)


def _copy(target: Path, words: Mapping[str, Sequence[str]]) -> None:
    write_private(target, os.fsencode(fill_template(target.name, words)))
