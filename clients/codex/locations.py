"""Where Codex keeps its files. Every command imports this: keep it light."""

import os
from pathlib import Path, PurePath

from ...core.paths import absolute_path

NAME_INDEX = "session_index.jsonl"
"""The file in Codex's home that lists the names of threads."""

_LOG_FOLDERS = ("sessions", "archived_sessions")


def codex_home() -> Path:
    return absolute_path(os.environ.get("CODEX_HOME") or "~/.codex")


def log_folders() -> list[Path]:
    # People with several accounts keep a folder for each, such as ~/.codex-work.
    homes = [codex_home(), Path.home() / ".codex", *sorted(Path.home().glob(".codex[-_.]*/"))]
    return [home / name for home in homes for name in _LOG_FOLDERS]


def sessions_folder(log: str) -> str | None:
    """Return the `sessions` folder above a rollout. Its subagents' rollouts are anywhere below."""
    path = PurePath(log)
    above = path.parents[:4] if path.name.startswith("rollout-") else ()
    return next((str(folder) for folder in above if folder.name.endswith("sessions")), None)


def name_index_for(path: str) -> str | None:
    """Return where the name index would be for a log, a log folder, or the index itself."""
    home_ends = max(f"{path}/".rfind(f"/{name}/") for name in (*_LOG_FOLDERS, NAME_INDEX))
    return os.path.join(path[:home_ends], NAME_INDEX) if home_ends >= 0 else None
