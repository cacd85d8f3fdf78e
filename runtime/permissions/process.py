"""Finding the client above this process, and reading its command line."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from ctxstats.core.paths import claude_config_dirs
from ctxstats.runtime.permissions.launch import Launch

_OPTION = re.compile(r"(?<!\S)(--?[a-zA-Z][\w-]*)(?:=|(?!\S))")
_CLAUDE = re.compile(
    r"(?:^|/)claude(?:\.\w+|/versions/[^/ ]+|-(?:code|agent-sdk)/cli\.js)?(?= |$)",
)
_INTERPRETER = re.compile(r"(?:\S*/)?(?:node|bun|python)[\w.]*(?: |$)")
_SHELL = re.compile(r"(?:\S*/)?(?:ba|da|z)?sh(?: |$)")
_MOST_ANCESTORS = 8


def find_client(folder: Path) -> tuple[int, Launch]:
    """Return the client's process, and how it was started.

    Claude Code marks what it starts, and may start it through wrappers. An old one names
    only the project, and starts hooks through a shell. Any other client is our parent.
    """
    pid, is_marked = os.getppid(), "CLAUDECODE" in os.environ
    has_project = "CLAUDE_PROJECT_DIR" in os.environ
    for _ in range(_MOST_ANCESTORS):
        if not (arguments := arguments_of(pid)):
            break
        own = _claudes_own(arguments)
        if own is None and is_marked and _is_registered(pid):
            own = arguments
        if own is not None:
            return pid, Launch.of(folder, [] if _is_overwritten(own) else own, os.environ)
        if not (is_marked or (has_project and _SHELL.match(arguments[0]))):
            return pid, Launch.of(folder, arguments, os.environ, is_claude=False)
        pid = parent_of(pid)
    return os.getppid(), Launch.of(folder, [])


def session_note(pid: int) -> Path:
    """Return the file in which a running client describes itself."""
    return claude_config_dirs()[0] / "sessions" / f"{pid}.json"


def _claudes_own(arguments: list[str]) -> list[str] | None:
    """Return the arguments from Claude Code's name on, or None for another program."""
    start = 0
    if _INTERPRETER.match(arguments[0]):
        scripts = (n for n, word in enumerate(arguments) if n and word and word[0] != "-")
        start = 0 if _CLAUDE.search(arguments[0]) else next(scripts, 0)
    elif _SHELL.match(arguments[0]) and len(arguments) > 1:
        start = 1
    return arguments[start:] if _CLAUDE.search(arguments[start]) else None


def _is_registered(pid: int) -> bool:
    return os.environ.get("CLAUDE_PID") == str(pid) or session_note(pid).exists()


def _is_overwritten(arguments: list[str]) -> bool:
    """Return whether only padding follows the name, as when Node has set the process's title."""
    return len(arguments) > 1 and not any(arguments[1:])


def arguments_of(pid: int) -> list[str]:
    """Empty if the system won't say."""
    with suppress(OSError):
        return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")[:-1]
    line = _ps("args", pid)
    # `ps` shows no padding after a title that Node has set.
    is_title = line == "claude" and _ps("ucomm", pid).startswith("node")
    return split_at_options(line) if line and not is_title else []


def parent_of(pid: int) -> int:
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    return int(_ps("ppid", pid) or 0)


def split_at_options(line: str) -> list[str]:
    """`ps` loses the quoting, so all that lies between two options is one value."""
    words: list[str] = []
    start = 0
    for option in _OPTION.finditer(line):
        value = line[start : option.start()].strip()
        if value.count("(") <= value.count(")"):
            words += [value, option[1]]
            start = option.end()
    return [*words, line[start:].strip()]


def _ps(column: str, pid: int) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        ps = ["/bin/ps", "-ww", "-o", f"{column}=", "-p", str(pid)]
        return os.fsdecode(subprocess.check_output(ps, stdin=subprocess.DEVNULL, timeout=5)).strip()
    return ""
