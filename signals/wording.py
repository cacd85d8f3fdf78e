"""Numbers and names in few characters, for findings and screens alike."""

import re

UNKNOWN = "–"
RECORDER = "ctx-stats recorder"

_OUR_HOOK = re.compile(r"""(?:e=(\w+) )?f=.*/(?:record|answer)\.sh'?; \[ ! -r "\$f" \] \|\| """)


def compact(count: float | None) -> str:
    if count is None:
        return UNKNOWN
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= size * 0.9995:
            scaled = count / size
            return f"{scaled:.1f}{suffix}" if scaled < 9.95 else f"{scaled:.0f}{suffix}"
    return f"{count:.0f}"


def milliseconds(ms: float) -> str:
    if ms < 1000:
        return f"{ms:.0f} ms"
    return f"{ms / 1000:.1f} s" if ms < 10_000 else span(ms / 1000)


def span(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 0):.0f} s"
    if seconds < 120 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86_400:.0f} days"


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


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
