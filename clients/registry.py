"""The table of clients, and the questions that are asked of all its rows.

To add a client, give it a folder with its reader, and a row in `CLIENTS`. Every command loads this
module, so a row names its heavy parts as strings, which are imported when first needed.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from ..events.traits import Asking, ClientTraits, Sandbox
from . import claude, codex
from .claude import locations as claude_files
from .codex import locations as codex_files

if TYPE_CHECKING:
    from .driver_interface import Driver


class HostApp(NamedTuple):
    """An app that runs a client, and keeps its logs among the user's own files."""

    name: str
    folders: Callable[[], list[Path]]
    contains: Callable[[str], bool]
    """Whether a path is in such a folder, wherever that was copied to."""
    can_hold_logs: Callable[[str], bool]
    """Whether to search a folder that it contains."""
    is_log: Callable[[str], bool]
    """Whether to read a file that it contains."""
    is_single_record: Callable[[str], bool]
    """Whether a file is one JSON object, which may span lines, and not JSON Lines."""
    sandbox: Sandbox


class TitleIndex(NamedTuple):
    """A file beside the logs in which a client keeps the titles of sessions."""

    file_name: str
    path_for: Callable[[str], str | None]
    """Where the index would be for a log or a log folder."""
    parser: str
    """The `module:name` of a function from the file's text to each session's `Title`."""


class Client(NamedTuple):
    """One client. Only the fields without a default are needed to import its sessions."""

    id: str
    """The name that is stored with its sessions. It must never change."""
    name: str
    log_description: str
    """What its logs are called, in the message that says what `import` looked for."""
    log_folders: Callable[[], list[Path]]
    """The folders in which it keeps logs, or would."""
    formats: str
    """The `module:name` of its `LogFormat`s."""
    log_suffixes: tuple[str, ...] = (".jsonl", ".jsonl.zst")
    folder_variables: tuple[str, ...] = ()
    """The environment variables that move its folders. The daemon keeps these."""
    related_folder: Callable[[str], str | None] = lambda log: None
    """The folder that is sure to hold the logs of the subagents of a log's session."""
    related_logs: str = ""
    """The `module:name` of a function from a session's log to its other logs in that folder."""
    log_root: Callable[[str], str] = lambda log: log
    """The log folder above a log that our hook named, or the log itself if there is none."""
    hook_reader: str = ""
    """The module that recognises and reads its hooks' payloads. See `HookReader`."""
    host_app: HostApp | None = None
    title_index: TitleIndex | None = None
    resume_command: str = ""
    """The command that resumes a session, given its id."""
    resume_variables: Callable[[str, str], dict[str, str] | None] = lambda log, cwd: {}
    """The environment in which that finds a log from a folder, or None if it would not."""
    thread_logs: Callable[[str, str], list[str]] = lambda log, agent: [log]
    """Where an agent's lines may be now, given its session's log."""
    turn_prefix_length: int = 0
    """How many first characters the names of a turn's requests and reply texts share."""
    provider: str = ""
    """The provider of its models, as OpenTelemetry names it."""
    public_tools: tuple[str, ...] = ()
    """The names of its own tools, which may appear in shared data."""
    public_agent_types: tuple[str, ...] = ()
    memory_files: tuple[str, ...] = ()
    """The files of a project that it loads again after each compaction."""
    marks_hook_text: bool = True
    """Whether its logs show which text a hook added."""
    runs_our_hooks: bool = False
    """Whether our status line, our runtime and a benchmark's hooks work in it."""
    loads_plugins: bool = False
    running: str = ""
    """The module that knows its processes. See `RunningClient`."""
    asking_tools: tuple[tuple[str, Asking], ...] = ()
    """Its tools that wait for the user."""
    sizes_whole_context: bool = False
    """Whether its size after a compaction includes its start-up text."""
    changes_in_force: str = ""
    """The `module:name` of a function from projects to the changes that its settings make in each.

    Those under None are for all projects.
    """
    agent: str = ""
    """Its name in a suite's `agent`, if it can run benchmarks."""
    driver: str = ""
    """The module that runs it for a benchmark. See `Driver`."""

    @property
    def short_name(self) -> str:
        return self.name.split()[0]


CLAUDE_CODE = Client(
    id=claude.CLIENT_ID,
    name="Claude Code",
    log_description="Claude Code transcripts",
    log_folders=claude_files.log_folders,
    formats="ctxstats.clients.claude.formats:FORMATS",
    log_suffixes=claude_files.LOG_SUFFIXES,
    folder_variables=("CLAUDE_CONFIG_DIR",),
    related_folder=claude_files.project_folder,
    log_root=claude_files.log_root,
    host_app=HostApp(
        name="Claude Desktop",
        folders=claude_files.desktop_folders,
        contains=claude_files.is_in_desktop,
        can_hold_logs=claude_files.can_hold_desktop_logs,
        is_log=claude_files.is_desktop_log,
        is_single_record=claude_files.is_session_record,
        sandbox=claude_files.COWORK,
    ),
    resume_command="claude --resume",
    resume_variables=claude_files.resume_variables,
    thread_logs=claude_files.thread_logs,
    provider="anthropic",
    public_tools=tuple(claude.PUBLIC_TOOLS.split()),
    public_agent_types=("general-purpose", "Explore", "Plan"),
    memory_files=("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"),
    runs_our_hooks=True,
    loads_plugins=True,
    running="ctxstats.clients.claude.running",
    asking_tools=(("AskUserQuestion", Asking.QUESTION), ("ExitPlanMode", Asking.PLAN)),
    changes_in_force="ctxstats.clients.claude.switches:changes_in_force",
    agent="claude",
    driver="ctxstats.clients.claude.driver",
)
CODEX = Client(
    id=codex.CLIENT_ID,
    name="Codex",
    log_description="Codex rollouts and `codex exec --json` output",
    log_folders=codex_files.log_folders,
    formats="ctxstats.clients.codex.formats:FORMATS",
    folder_variables=("CODEX_HOME",),
    related_folder=codex_files.sessions_folder,
    related_logs="ctxstats.clients.codex.related_logs:related_logs",
    log_root=codex_files.log_root,
    hook_reader="ctxstats.clients.codex.hook_payloads",
    title_index=TitleIndex(
        codex_files.NAME_INDEX,
        codex_files.name_index_for,
        "ctxstats.clients.codex.thread:read_name_index",
    ),
    resume_command="codex resume",
    resume_variables=codex_files.resume_variables,
    thread_logs=codex_files.thread_logs,
    turn_prefix_length=codex.TURN_PREFIX_LENGTH,
    provider="openai",
    public_tools=tuple(codex.PUBLIC_TOOLS.split()),
    public_agent_types=("default", "explorer", "worker"),
    memory_files=("AGENTS.md", "AGENTS.override.md"),
    marks_hook_text=False,
    running="ctxstats.clients.codex.running",
    asking_tools=(("request_user_input", Asking.QUESTION), ("proposed_plan", Asking.PROPOSAL)),
    sizes_whole_context=True,
    changes_in_force="ctxstats.clients.codex.switches:changes_in_force",
    agent="codex",
    driver="ctxstats.clients.codex.driver",
)
CLIENTS = {client.id: client for client in (CLAUDE_CODE, CODEX)}


def log_folders(*, with_host_apps: bool = True) -> list[Path]:
    """Return every folder in which a client keeps logs, or would."""
    folders = [folder for client in CLIENTS.values() for folder in client.log_folders()]
    if with_host_apps:
        folders += [folder for app in host_apps() for folder in app.folders()]
    return list(dict.fromkeys(folder.resolve() for folder in folders))


def log_suffixes() -> tuple[str, ...]:
    return tuple(dict.fromkeys(end for client in CLIENTS.values() for end in client.log_suffixes))


def folder_variables() -> tuple[str, ...]:
    return tuple(name for client in CLIENTS.values() for name in client.folder_variables)


def host_apps() -> list[HostApp]:
    return [client.host_app for client in CLIENTS.values() if client.host_app]


def host_app_at(path: str) -> HostApp | None:
    """Return the app in whose folders this path is, if any."""
    return next((app for app in host_apps() if app.contains(path)), None)


def agents() -> dict[str, Client]:
    """Return the clients that can run benchmarks, by their names in a suite."""
    return {client.agent: client for client in CLIENTS.values() if client.driver}


def load_driver(agent: str) -> "Driver":
    from importlib import import_module

    return cast("Driver", import_module(agents()[agent].driver))


def traits() -> ClientTraits:
    return ClientTraits(
        sandboxes=tuple(app.sandbox for app in host_apps()),
        unmarked_hook_text=frozenset(c.id for c in CLIENTS.values() if not c.marks_hook_text),
        asking_tools=dict(pair for client in CLIENTS.values() for pair in client.asking_tools),
        sizes_whole_context=frozenset(c.id for c in CLIENTS.values() if c.sizes_whole_context),
    )


def resume_command(client_id: str | None, session: str, cwd: str | None, log: str) -> str | None:
    """Return the shell command that resumes a session, or None if none would work."""
    import shlex

    client = CLIENTS.get(client_id or "")
    # Only its app can resume a session that ran in a sandbox.
    in_sandbox = any(app.sandbox.log_folder in log for app in host_apps())
    if not (client and client.resume_command and log) or in_sandbox:
        return None
    if not (cwd and os.path.isdir(cwd) and os.path.isfile(log)):
        return None
    if (variables := client.resume_variables(log, cwd)) is None:
        return None
    setting = "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items())
    return f"cd {shlex.quote(cwd)} && {setting}{client.resume_command} {shlex.quote(session)}"
