"""Where Codex keeps its files. Every command imports this: keep it light."""

import glob
import os
from pathlib import Path, PurePath

from ...core.paths import absolute_path

NAME_INDEX = "session_index.jsonl"
"""The file in Codex's home that lists the names of threads."""

HOOKS_FILE = "hooks.json"
CONFIG_FILE = "config.toml"

_THREAD_ID_LENGTH = 36
_LOG_FOLDERS = ("sessions", "archived_sessions")


def codex_home() -> Path:
    return absolute_path(os.environ.get("CODEX_HOME") or "~/.codex")


def hooks_file() -> Path:
    return codex_home() / HOOKS_FILE


def log_folders() -> list[Path]:
    # People with several accounts keep a folder for each, such as ~/.codex-work.
    homes = [codex_home(), Path.home() / ".codex", *sorted(Path.home().glob(".codex[-_.]*/"))]
    return [home / name for home in homes for name in _LOG_FOLDERS]


def is_rollout(path: str) -> bool:
    return os.path.basename(path).startswith("rollout-")


def sessions_folder(log: str) -> str | None:
    """Return the `sessions` folder above a rollout. Its subagents' rollouts are anywhere below."""
    above = PurePath(log).parents[:4] if is_rollout(log) else ()
    return next((str(folder) for folder in above if folder.name.endswith("sessions")), None)


def thread_logs(rollout: str, agent: str) -> list[str]:
    """Return the rollouts of the main thread or of a subagent, also if archived or compressed."""
    main = rollout.removesuffix(".zst")
    if not (main or agent):
        return []
    found = [] if agent else [main, f"{main}.zst"]
    thread = agent or main.removesuffix(".jsonl")[-_THREAD_ID_LENGTH:]
    folders = [glob.escape(os.path.dirname(main))] if main else []
    # A subagent's rollout can outlast its parent's.
    own = sessions_folder(main)
    for home in {Path(own).parent} if own else {each.parent for each in log_folders()}:
        live, archived = (glob.escape(str(home / name)) for name in _LOG_FOLDERS)
        folders += [f"{live}/*/*/*", archived]
    for folder in folders if "/" not in thread else ():
        found += sorted(glob.glob(f"{folder}/rollout-*{glob.escape(thread)}*.jsonl*"))
    return list(dict.fromkeys(found))


def resume_variables(rollout: str, cwd: str) -> dict[str, str] | None:
    """Return the variables with which the client finds a rollout, or None. It skips the archive."""
    folder = sessions_folder(rollout)
    own = (each for each in log_folders() if each.name == _LOG_FOLDERS[0])
    homes = [each.parent for each in own if folder and each.resolve() == Path(folder).resolve()]
    if not homes:
        return None
    return {} if homes[0] == codex_home() else {"CODEX_HOME": str(homes[0])}


def log_root(log: str) -> str:
    """Return the `sessions` folder above a rollout, or the log itself if there is none."""
    folder = sessions_folder(log)
    return os.path.realpath(folder) if folder else log


def name_index_for(path: str) -> str | None:
    """Return where the name index would be for a log, a log folder, or the index itself."""
    home_ends = max(f"{path}/".rfind(f"/{name}/") for name in (*_LOG_FOLDERS, NAME_INDEX))
    return os.path.join(path[:home_ends], NAME_INDEX) if home_ends >= 0 else None
