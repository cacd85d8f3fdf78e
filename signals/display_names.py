"""Short, readable names for MCP servers, hooks and commands."""

import re

RECORDER = "ctx-stats recorder"
GUARD = "ctx-stats-guard"
_END_LENGTH = 19

_OUR_HOOK = re.compile(r"""(?:e=(\w+) )?f=.*/(record|answer|guard)\.sh'?; \[ ! -r "\$f" \] \|\| """)


def server_name(server: str) -> str:
    """Shorten a plugin's server name, `plugin_<plugin>_<server>`, which often repeats itself."""
    name = server.removeprefix("plugin_")
    half = name[: len(name) // 2]
    return half if name == f"{half}_{half}" else name


def hook_name(command: str) -> str:
    """Return a hook's command without its folders, or a plain name if the hook is ours."""
    if ours := _OUR_HOOK.match(command):
        if ours[2] == "guard":
            return GUARD
        return f"ctx-stats-runtime ({ours[1]})" if ours[1] else RECORDER
    words = (word.strip("\"'") for word in command.split())
    name = " ".join(w if "://" in w else w.rpartition("/")[2] for w in words)
    # One program's hooks differ in their last words.
    return (
        name if len(name) <= 2 * _END_LENGTH + 1 else f"{name[:_END_LENGTH]}…{name[-_END_LENGTH:]}"
    )


def bill_label(kind: str, name: str) -> str:
    """Return the name under which a plugin, hook or server is shown."""
    return hook_name(name) if kind == "hook" else server_name(name)


def shortened(text: str, limit: int = 48) -> str:
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"
