"""How the client was started, as far as that bears on what its agent may do."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from ctxstats.runtime.permissions import known
from ctxstats.runtime.permissions.rules import (
    Limit,
    limits_of_variables,
    shown,
    split_rules,
    unknown,
)
from msgspec import Struct

COMMAND_LINE = "the client's command line"
LISTED_TOOLS = ("Bash", "Read", "WebFetch")
"""A list of an agent's tools takes away those of these that it leaves out."""

_KNOWN_FLAGS = known.SWITCHES | known.FLAGS_WITH_VALUE | known.FLAGS_WITH_LIST
_HIDDEN = "the client's command line can't be read, so its restrictions are unknown"
_HOSTED = (
    "a program drives the client (--input-format stream-json), "
    "and can send it restrictions that ctx-stats can't see"
)


class Launch(Struct, frozen=True):
    folder: Path
    settings: tuple[str, ...] = ()
    """Each a file's name, or JSON."""
    denied: tuple[str, ...] = ()
    added_folders: tuple[str, ...] = ()
    sources: tuple[str, ...] = ("user", "project", "local")
    agent: str = ""
    agents: tuple[str, ...] = ()
    """Definitions, given as settings are."""
    mode: str = ""
    plugins: tuple[str, ...] = ()
    limits: tuple[Limit, ...] = ()
    config_folder: str = ""
    """The client's, where it may not be that of this process."""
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
        options = _options(arguments[1:])
        limits = limits_of_variables(variables or {}, "the client's environment")
        if not arguments:
            limits.append(Limit(known.ALL, _HIDDEN))
        if _last_word(options, "--input-format") not in ("", "text"):
            limits.append(Limit(known.ALL, _HOSTED))
        strange = [name for name in options if is_claude and name not in _KNOWN_FLAGS]
        limits += [unknown(f"the flag {shown(name)}", COMMAND_LINE) for name in strange]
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


def _options(arguments: list[str]) -> defaultdict[str, list[str]]:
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
        for name, value in _flags(word):
            values = options[name]
            if name in _KNOWN_FLAGS - known.SWITCHES:
                values.append(next(words, "") if value is None else value)
            open_list = values if name in known.FLAGS_WITH_LIST else []
    return options


def _flags(word: str) -> Iterator[tuple[str, str | None]]:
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
