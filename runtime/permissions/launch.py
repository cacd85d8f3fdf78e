"""Find the client's process, and read the restrictions on its command line."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ...clients.claude.command_line import (
    KNOWN_FLAGS,
    SHELL,
    claude_arguments,
    last_word,
    parse_options,
    plugin_folders,
    split_at_options,
)
from ...clients.claude.locations import claude_config_dirs, process_file
from . import known
from .restrictions import (
    COMMAND_LINE,
    Limit,
    limits_of_variables,
    quote_name,
    split_rules,
    unknown_limit,
)

LISTED_TOOLS = ("Bash", "Read", "WebFetch")
"""The tools that an agent loses if its list of tools leaves them out."""

_UNREADABLE_REASON = "the client's command line can't be read, so its restrictions are unknown"
_HOSTED_REASON = (
    "a program drives the client (--input-format stream-json), "
    "and can send it restrictions that ctx-stats can't see"
)

_MAX_ANCESTORS = 8


class Launch(Struct, frozen=True):
    """How the client was started, as far as that restricts its agent. It is stored as JSON."""

    folder: Path
    settings: tuple[str, ...] = ()
    """The values of `--settings`, each a file's name or JSON."""
    denied: tuple[str, ...] = ()
    added_folders: tuple[str, ...] = ()
    sources: tuple[str, ...] = ("user", "project", "local")
    agent: str = ""
    agents: tuple[str, ...] = ()
    """The values of `--agents`, each a file's name or JSON."""
    mode: str = ""
    plugins: tuple[str, ...] = ()
    limits: tuple[Limit, ...] = ()
    config_folder: str = ""
    """The client's configuration folder, if it may differ from this process's."""
    is_claude: bool = False

    @classmethod
    def of(
        cls,
        folder: Path,
        arguments: list[str],
        variables: Mapping[str, str] | None = None,
        is_claude: bool = True,
    ) -> "Launch":
        """Read a command line, whose first word is the program. An empty one is unknown.

        Another MCP client has flags of its own, so only those that we know count there.
        """
        options = parse_options(arguments[1:])
        limits = limits_of_variables(variables or {}, "the client's environment")
        if not arguments:
            limits.append(Limit(known.ALL, _UNREADABLE_REASON))
        if last_word(options, "--input-format") not in ("", "text"):
            limits.append(Limit(known.ALL, _HOSTED_REASON))
        unknown_flags = [name for name in options if is_claude and name not in KNOWN_FLAGS]
        limits += [unknown_limit(f"the flag {quote_name(f)}", COMMAND_LINE) for f in unknown_flags]
        denied = split_rules(options["--disallowedTools"] + options["--disallowed-tools"])
        if "--tools" in options and "default" not in (offered := split_rules(options["--tools"])):
            reason = "--tools on the client's command line leaves out"
            limits += [Limit(t, f"{reason} {t}") for t in LISTED_TOOLS if t not in offered]
        sources = options.get("--setting-sources")
        return cls(
            folder,
            settings=tuple(options["--settings"]),
            denied=denied,
            added_folders=tuple(word for word in options["--add-dir"] if word),
            sources=cls(folder).sources if sources is None else split_rules(sources[-1:]),
            agent="".join((options["--agent"] or options["--agent-type"])[-1:]),
            agents=tuple(options["--agents"]),
            mode=last_word(options, "--permission-mode"),
            plugins=plugin_folders(options),
            limits=tuple(limits),
            is_claude=is_claude,
        )


def find_client(folder: Path) -> tuple[int, Launch]:
    """Return the client's process, and how it was started.

    Claude Code marks what it starts, and may start it through wrappers. An old one names
    only the project, and starts hooks through a shell. Any other client is our parent.
    """
    pid, is_marked = os.getppid(), "CLAUDECODE" in os.environ
    has_project = "CLAUDE_PROJECT_DIR" in os.environ
    for _ in range(_MAX_ANCESTORS):
        if not (arguments := arguments_of(pid)):
            break
        own = claude_arguments(arguments)
        if own is None and is_marked and _is_registered(pid):
            own = arguments
        if own is not None:
            return pid, Launch.of(folder, [] if _is_overwritten(own) else own, os.environ)
        if not (is_marked or (has_project and SHELL.match(arguments[0]))):
            return pid, Launch.of(folder, arguments, os.environ, is_claude=False)
        pid = parent_of(pid)
    return os.getppid(), Launch.of(folder, [])


def client_session_file(pid: int) -> Path:
    return process_file(claude_config_dirs()[0], pid)


def _is_registered(pid: int) -> bool:
    return os.environ.get("CLAUDE_PID") == str(pid) or client_session_file(pid).exists()


def _is_overwritten(arguments: list[str]) -> bool:
    """Return whether only padding follows the name, as when Node has set the process's title."""
    return len(arguments) > 1 and not any(arguments[1:])


def arguments_of(pid: int) -> list[str]:
    """Return a process's command line, or [] if the system won't say."""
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


def _ps(column: str, pid: int) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        ps = ["/bin/ps", "-ww", "-o", f"{column}=", "-p", str(pid)]
        return os.fsdecode(subprocess.check_output(ps, stdin=subprocess.DEVNULL, timeout=5)).strip()
    return ""
