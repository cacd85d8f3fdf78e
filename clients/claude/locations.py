"""Where Claude Code and Claude Desktop keep their files. Every command imports this: keep it light.

Claude Code writes `projects/<folder>/<session>.jsonl`, and its subagents' logs below
`<session>/subagents/`. Claude Desktop gives each session a folder that holds the app's own logs, a
`.claude` folder like Claude Code's, and the user's files, which must not be read.
"""

import os
import re
import sys
from pathlib import Path, PurePath

from ...core.paths import absolute_path, xdg_folder
from ...events.traits import Sandbox

LOG_SUFFIXES = (".jsonl", ".jsonl.zst", ".jsonl.record", ".meta.json")
SUBAGENTS = "subagents"

MAX_STATE_BYTES = 256_000_000  # Some versions of the client keep every pasted image in that file.

COWORK = Sandbox(
    log_folder="local-agent-mode-sessions",
    own_folders=r"^/sessions/|[\\/]local-agent-mode-sessions[\\/]",
    project="(Cowork)",
)
_DESKTOP_FOLDERS = (COWORK.log_folder, "claude-code-sessions")
"""Claude Desktop's folders for the sessions of Cowork and of the Code tab."""

_AUDIT_LOG = "audit.jsonl"
_MAX_SESSION_DEPTH = 4
"""The depth of the deepest session folder, `<account>/<organisation>/agent/local_<id>`."""

_NO_SESSIONS = {"outputs", "uploads", "skills-plugin", "cowork_plugins", "rpm", "spaces", "debug"}


def claude_config_dirs() -> list[Path]:
    """Return Claude Code's folders. The first is the one whose settings the client reads."""
    # The client takes one folder; other tools have made a comma-separated list a habit.
    named = os.environ.get("CLAUDE_CONFIG_DIR", "")
    if named.strip():
        parts = [named] if absolute_path(named).exists() else named.split(",")
        return [absolute_path(part.strip()) for part in parts if part.strip()]
    return _default_config_dirs()


def _default_config_dirs() -> list[Path]:
    return [Path.home() / ".claude", xdg_folder("XDG_CONFIG_HOME", ".config") / "claude"]


def state_file(config: Path) -> Path:
    """Return the file in which the client of this config folder keeps its MCP servers."""
    # Early clients kept it under this name, which still wins where it exists.
    if os.path.exists(early := config / ".config.json"):
        return early
    is_moved = os.environ.get("CLAUDE_CONFIG_DIR", "").strip() and config == claude_config_dirs()[0]
    is_default = config == Path.home() / ".claude" and not is_moved
    return (Path.home() if is_default else config) / ".claude.json"


def process_file(config: Path, pid: int) -> Path:
    """Return the file in which a running client of this config folder describes itself."""
    return config / "sessions" / f"{pid}.json"


def log_folders() -> list[Path]:
    # People with several accounts keep a folder for each, such as ~/.claude-work.
    accounts = sorted(Path.home().glob(".claude[-_.]*/"))
    folders = [*claude_config_dirs(), *_default_config_dirs(), *accounts]
    return [folder / "projects" for folder in folders if not folder.is_file()]


def project_folder(log: str) -> str | None:
    """Return the folder below `projects` that holds this transcript, if it is in one."""
    folder = PurePath(log).parent
    return str(folder) if folder.parent.name == "projects" else None


def config_folder_of(transcript: str) -> Path | None:
    """Return the folder of the client that writes this transcript, if it is laid out as usual."""
    folder = project_folder(transcript)
    return Path(folder).parents[1] if folder else None


def subagent_folder(transcript: str) -> str:
    return os.path.join(transcript.removesuffix(".jsonl"), SUBAGENTS)


def thread_logs(transcript: str, agent: str) -> list[str]:
    """Return where the log of the main thread or of a subagent may be, compressed or not."""
    main = transcript.removesuffix(".zst")
    if not (main and agent):
        return [main, f"{main}.zst"] if main else []
    names = (f"agent-{agent}.jsonl", f"agent-{agent}.jsonl.zst")
    folders = [os.path.dirname(main), *(found[0] for found in os.walk(subagent_folder(main)))]
    return [] if "/" in agent else [os.path.join(f, name) for f in folders for name in names]


def resume_variables(transcript: str, cwd: str) -> dict[str, str] | None:
    """Return the variables with which the client finds a transcript from `cwd`, or None."""
    folder, config = Path(transcript).parent, config_folder_of(transcript)
    # The client looks in the folder named after the one it runs in, and cuts a long name.
    named = re.sub(r"[^a-zA-Z0-9]", "-", os.path.realpath(cwd))
    if not (config and transcript.endswith(".jsonl") and folder.name[:200] == named[:200]):
        return None
    homes = [each.parent for each in log_folders() if each.resolve() == folder.parent.resolve()]
    if not homes:
        return None
    return {} if homes[0] == claude_config_dirs()[0] else {"CLAUDE_CONFIG_DIR": str(homes[0])}


def log_root(transcript: str) -> str:
    """Return the `projects` folder above a transcript, or the transcript if there is none."""
    projects = os.path.dirname(os.path.dirname(transcript))
    return os.path.realpath(projects) if os.path.basename(projects) == "projects" else transcript


def desktop_folders() -> list[Path]:
    """Return Claude Desktop's session folders: those that exist, and this system's usual ones."""
    mac = Path.home() / "Library/Application Support"
    linux = xdg_folder("XDG_CONFIG_HOME", ".config")
    usual = (mac if sys.platform == "darwin" else linux) / "Claude"
    # WSL has the two variables of Windows if WSLENV passes them on.
    local = xdg_folder("LOCALAPPDATA", "AppData/Local")
    windows = [xdg_folder("APPDATA", "AppData/Roaming"), local]
    windows += sorted(local.glob("Packages/*Claude_*/LocalCache/Roaming"))
    # Claude-3p is the app's folder where it uses another provider's models.
    apps = [base / name for base in (mac, linux, *windows) for name in ("Claude", "Claude-3p")]
    folders = (app / name for app in apps for name in _DESKTOP_FOLDERS)
    return [each for each in folders if each.parent == usual or os.path.isdir(each)]


def is_in_desktop(path: str) -> bool:
    return any(f"/{name}/" in f"{path}/" for name in _DESKTOP_FOLDERS)


def can_hold_desktop_logs(folder: str) -> bool:
    """Return whether to search this folder of Claude Desktop's. The rest hold files and plugins."""
    parts = _parts_in_desktop(folder)
    if ".claude" in parts:
        return parts[parts.index(".claude") + 1 :][:1] in ([], ["projects"])
    in_a_session = any(part.startswith("local_") for part in parts[:-1])
    return len(parts) <= _MAX_SESSION_DEPTH and not in_a_session and _NO_SESSIONS.isdisjoint(parts)


def is_desktop_log(path: str) -> bool:
    """Return whether to read this file in one of Claude Desktop's folders."""
    if ".claude" in _parts_in_desktop(path)[:-2]:
        return path.lower().endswith(LOG_SUFFIXES)
    return os.path.basename(path) == _AUDIT_LOG or is_session_record(path)


def is_session_record(path: str) -> bool:
    """Return whether this file has the name of Claude Desktop's record of a session."""
    return path.endswith(".json") and os.path.basename(path).startswith("local_")


def _parts_in_desktop(path: str) -> list[str]:
    """Return the parts of a path that follow the first of the `_DESKTOP_FOLDERS` in it."""
    parts = list(filter(None, path.split("/")))
    return next((parts[n + 1 :] for n, part in enumerate(parts) if part in _DESKTOP_FOLDERS), [])
