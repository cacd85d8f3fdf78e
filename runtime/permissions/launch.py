"""How the client was started, as far as that bears on what its agent may do."""

import os
import re
import subprocess
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

# A rule is a tool's name, and perhaps a pattern in brackets that may hold spaces and commas.
_RULE = re.compile(r"[^\s,(]+(?:\(.*?(?:\)(?=[\s,]|$)|\Z))?", re.DOTALL)
_GUARDED_TOOLS = ("Bash", "Read", "WebFetch")
_OPTION = re.compile(r"(?<!\S)(--?[a-zA-Z][\w-]*)(?:=|(?!\S))")


class Launch(Struct, frozen=True):
    folder: Path
    settings: tuple[str, ...] = ()
    """Each a file's name, or JSON."""
    denied: tuple[str, ...] = ()
    added_folders: tuple[str, ...] = ()
    sources: tuple[str, ...] = ("user", "project", "local")

    @classmethod
    def of(cls, folder: Path, arguments: list[str]) -> "Launch":
        options = _options(arguments)
        denied = _rules(options["--disallowedTools"] + options["--disallowed-tools"])
        if "--tools" in options and "default" not in (offered := _rules(options["--tools"])):
            denied += tuple(tool for tool in _GUARDED_TOOLS if tool not in offered)
        sources = options.get("--setting-sources")
        return cls(
            folder,
            settings=tuple(options["--settings"]),
            denied=denied,
            added_folders=tuple(word for word in options["--add-dir"] if word),
            sources=cls(folder).sources if sources is None else _rules(sources[-1:]),
        )


def arguments_of(pid: int) -> list[str]:
    """Empty if the system won't say."""
    with suppress(OSError):
        return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")[:-1]
    with suppress(OSError, subprocess.SubprocessError):
        ps = ["/bin/ps", "-ww", "-o", "args=", "-p", str(pid)]
        listing = subprocess.run(ps, stdin=subprocess.DEVNULL, capture_output=True, timeout=5)
        return split_at_options(os.fsdecode(listing.stdout).strip())
    return []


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


def _options(arguments: list[str]) -> defaultdict[str, list[str]]:
    options: defaultdict[str, list[str]] = defaultdict(list)
    values: list[str] = []
    for word in arguments:
        if word == "--":
            break
        name, equals, value = word.partition("=") if word.startswith("-") else ("", "", "")
        if name:
            values = options[name]
        if equals or not name:
            values.append(value if name else word)
            # These take one value, so a word after it is the prompt.
            if values is options.get("--settings") or values is options.get("--setting-sources"):
                values = []
    return options


def _rules(lists: list[str]) -> tuple[str, ...]:
    return tuple(rule for text in lists for rule in _RULE.findall(text))
