"""Numbers and names in few characters, for findings and screens alike."""

import re

RECORDER = "ctx-stats recorder"

_OUR_HOOK = re.compile(r"""(?:e=(\w+) )?f=.*/(?:record|answer)\.sh'?; \[ ! -r "\$f" \] \|\| """)


def server_name(server: str) -> str:
    """A plugin's server is called `plugin_<plugin>_<server>`, often with one name twice."""
    name = server.removeprefix("plugin_")
    half = name[: len(name) // 2]
    return half if name == f"{half}_{half}" else name


def hook_name(command: str) -> str:
    """The command less its folders. Ours go by what they are."""
    if ours := _OUR_HOOK.match(command):
        return f"ctx-stats-runtime ({ours[1]})" if ours[1] else RECORDER
    words = (word.strip("\"'") for word in command.split())
    return shortened(" ".join(w if "://" in w else w.rpartition("/")[2] for w in words), 36)


def shortened(text: str, limit: int = 48) -> str:
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"
