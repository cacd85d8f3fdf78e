"""Find the client's process, and read the restrictions on its command line."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ...clients.claude.locations import claude_config_dirs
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

_KNOWN_FLAGS = known.SWITCHES | known.FLAGS_WITH_VALUE | known.FLAGS_WITH_LIST
_UNREADABLE_REASON = "the client's command line can't be read, so its restrictions are unknown"
_HOSTED_REASON = (
    "a program drives the client (--input-format stream-json), "
    "and can send it restrictions that ctx-stats can't see"
)

_OPTION = re.compile(r"(?<!\S)(--?[a-zA-Z][\w-]*)(?:=|(?!\S))")
_CLAUDE = re.compile(r"(?:^|/)claude(?:\.\w+|/versions/[^/ ]+|-(?:code|agent-sdk)/cli\.js)?(?= |$)")
_INTERPRETER = re.compile(r"(?:\S*/)?(?:node|bun|python)[\w.]*(?: |$)")
_SHELL = re.compile(r"(?:\S*/)?(?:ba|da|z)?sh(?: |$)")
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
        options = _parse_options(arguments[1:])
        limits = limits_of_variables(variables or {}, "the client's environment")
        if not arguments:
            limits.append(Limit(known.ALL, _UNREADABLE_REASON))
        if _last_word(options, "--input-format") not in ("", "text"):
            limits.append(Limit(known.ALL, _HOSTED_REASON))
        unknown_flags = [name for name in options if is_claude and name not in _KNOWN_FLAGS]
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
            mode=_last_word(options, "--permission-mode"),
            plugins=(*options["--plugin-dir"], *options["--plugin-dir-no-mcp"]),
            limits=tuple(limits),
            is_claude=is_claude,
        )


def _parse_options(arguments: list[str]) -> defaultdict[str, list[str]]:
    """Return each flag's values. The word after a flag that needs one is a value, dash or not."""
    options: defaultdict[str, list[str]] = defaultdict(list)
    open_list: list[str] = []
    words = iter(arguments)
    for word in words:
        if word == "--":
            break
        if word == "-" or not word.startswith("-"):
            open_list.append(word)
            continue
        for name, value in _split_flags(word):
            values = options[name]
            if name in _KNOWN_FLAGS - known.SWITCHES:
                values.append(next(words, "") if value is None else value)
            open_list = values if name in known.FLAGS_WITH_LIST else []
    return options


def _split_flags(word: str) -> Iterator[tuple[str, str | None]]:
    """Yield the flags of `--name=value` or of a cluster such as `-pc`, with any joined value."""
    if word.startswith("--"):
        name, equals, value = word.partition("=")
        yield name, value if equals else None
        return
    for at, letter in enumerate(word[1:], 2):
        yield f"-{letter}", word[at:] or None
        if letter not in "pc":
            return


def _last_word(options: Mapping[str, list[str]], flag: str) -> str:
    """Return a one-word value. From `ps`, the prompt may come joined to it."""
    return "".join(options.get(flag, [])[-1:]).partition(" ")[0]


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
        own = _claude_arguments(arguments)
        if own is None and is_marked and _is_registered(pid):
            own = arguments
        if own is not None:
            return pid, Launch.of(folder, [] if _is_overwritten(own) else own, os.environ)
        if not (is_marked or (has_project and _SHELL.match(arguments[0]))):
            return pid, Launch.of(folder, arguments, os.environ, is_claude=False)
        pid = parent_of(pid)
    return os.getppid(), Launch.of(folder, [])


def client_session_file(pid: int) -> Path:
    """Return the file in which a running client describes itself."""
    return claude_config_dirs()[0] / "sessions" / f"{pid}.json"


def _claude_arguments(arguments: list[str]) -> list[str] | None:
    """Return the arguments from Claude Code's name on, or None for another program."""
    start = 0
    if _INTERPRETER.match(arguments[0]):
        scripts = (n for n, word in enumerate(arguments) if n and word and word[0] != "-")
        start = 0 if _CLAUDE.search(arguments[0]) else next(scripts, 0)
    elif _SHELL.match(arguments[0]) and len(arguments) > 1:
        start = 1
    return arguments[start:] if _CLAUDE.search(arguments[start]) else None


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


def split_at_options(line: str) -> list[str]:
    """Split a line from `ps`, which loses quoting: all between two options is one value."""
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
