"""Reads Claude Code's command line.

The flags are those of 2.1.358. One that is missing here blocks the runtime's tools, so list a new
one only once it is known to be harmless, or `runtime/permissions/launch.py` reads its limits.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ...events.plain_text import word_set

SWITCHES = word_set("""
    --allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader --background
    --bare --bg --brief --chrome --continue --dangerously-skip-permissions --debug --debug-to-stderr
    --disable-slash-commands --enable-auto-mode --exclude-dynamic-system-prompt-sections
    --fork-session --forward-subagent-text --from-pr --ide --include-hook-events
    --include-partial-messages --init --maintenance --mcp-debug --no-chrome --no-session-persistence
    --print --prompt-suggestions --rc --remote-control --replay-user-messages --resume --safe-mode
    --strict-mcp-config --teleport --tmux --verbose --worktree -c -d -p -r -w
""")
"""The flags that take no value, or one that can't start with a dash."""

FLAGS_WITH_VALUE = word_set("""
    --advisor --agent --agent-color --agent-id --agent-name --agent-type --agents
    --append-subagent-system-prompt --append-subagent-system-prompt-file --append-system-prompt
    --append-system-prompt-file --autocompact --debug-file --effort --fallback-model --fast-mode
    --input-format --json-schema --max-budget-usd --max-thinking-tokens --max-turns --model --name
    --output-format --parent-session-id --permission-mode --permission-prompt-tool
    --permission-prompts --plan-mode-instructions --plugin-dir --plugin-dir-no-mcp --prefill
    --remote-control-session-name-prefix --resume-session-at --session-id --setting-sources
    --settings --system-prompt --system-prompt-file --system-prompt-snapshot --task-budget
    --team-name --teammate-mode --thinking --thinking-display -n
""")

FLAGS_WITH_LIST = word_set("""
    --add-dir --allowed-tools --allowedTools --betas --channels --disallowed-tools --disallowedTools
    --file --mcp-config --tools
""")

KNOWN_FLAGS = SWITCHES | FLAGS_WITH_VALUE | FLAGS_WITH_LIST

_OPTION = re.compile(r"(?<!\S)(--?[a-zA-Z][\w-]*)(?:=|(?!\S))")
_CLAUDE = re.compile(r"(?:^|/)claude(?:\.\w+|/versions/[^/ ]+|-(?:code|agent-sdk)/cli\.js)?(?= |$)")
_INTERPRETER = re.compile(r"(?:\S*/)?(?:node|bun|python)[\w.]*(?: |$)")
SHELL = re.compile(r"\A(?:\S*/)?(?:ba|da|z)?sh(?: |$)")


def parse_options(arguments: list[str]) -> defaultdict[str, list[str]]:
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
            if name in KNOWN_FLAGS - SWITCHES:
                values.append(next(words, "") if value is None else value)
            open_list = values if name in FLAGS_WITH_LIST else []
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


def last_word(options: Mapping[str, list[str]], flag: str) -> str:
    """Return a one-word value. From `ps`, the prompt may come joined to it."""
    return "".join(options.get(flag, [])[-1:]).partition(" ")[0]


def is_json(given: str) -> bool:
    """Return whether a flag's value is JSON, and not a file's name."""
    return given.lstrip().startswith("{")


def plugin_folders(options: Mapping[str, list[str]]) -> tuple[str, ...]:
    return (*options["--plugin-dir"], *options["--plugin-dir-no-mcp"])


def claude_arguments(arguments: list[str]) -> list[str] | None:
    """Return the arguments from Claude Code's name on, or None for another program."""
    start = 0
    if _INTERPRETER.match(arguments[0]):
        scripts = (n for n, word in enumerate(arguments) if n and word and word[0] != "-")
        start = 0 if _CLAUDE.search(arguments[0]) else next(scripts, 0)
    elif SHELL.match(arguments[0]) and len(arguments) > 1:
        start = 1
    return arguments[start:] if _CLAUDE.search(arguments[start]) else None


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
