"""A trial: start Claude Code with a plugin or fix on or off at random, and tag its sessions."""

import json
import os
import re
import secrets
import shlex
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from ..clients.claude.config_files import check_hooks, parse_strict_json, read_strict_json
from ..clients.claude.inventory import Setup
from ..clients.claude.locations import claude_config_dirs
from ..core.config import Config
from ..core.errors import UserError
from ..core.files import write_private
from ..core.paths import Paths, make_private_folder
from ..core.userfiles import deep_merge
from ..events.changes import Change, change_named
from ..events.reports import TaskReport
from ..hooks.send_reports import send_reports
from ..queries import trials
from ..queries.trials import OFF, ON, SIDE_TAG, SUBJECT_TAG, TOSS_TAG, Assignment
from ..runtime import switches
from ..runtime.parts import PLUGIN
from ..runtime.switches import OFF_VARIABLE
from ..runtime.workspace import Workspace

_RUNTIME = "runtime"
_LIST_TIMEOUT_SECONDS = 30

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_WITHOUT_PLUGINS = ("--bare", "--safe-mode")
_PICKER_FLAGS = ("--from-pr", "--teleport")
_SHORT_FLAGS = re.compile(r"-([pc]*)(?:(r)(.*))?")

_MARK_SCRIPT = Path(__file__).with_name("templates") / "trial_mark.sh"
_KEPT_SECONDS = 7 * 86_400


class Switch(Struct, frozen=True):
    """What one side adds to the client's settings and environment."""

    settings: dict[str, Any] = {}
    env: dict[str, str] = {}


class TrialPlugin(NamedTuple):
    name: str
    switch: Callable[[bool], Switch]
    warning: str | None = None


class _InstalledPlugin(Struct):
    id: str


class ClientArguments(Struct, kw_only=True):
    """What the user's arguments for Claude Code mean for a trial."""

    others: list[str] = []
    """All arguments but `--settings`, as they were typed."""
    settings: str | None = None
    session_id: str | None = None
    resumes: bool = False
    resumed: str | None = None
    """The resumed session's id, if that can be known before the client starts."""
    forks: bool = False


def find_plugin(name: str, client: str, words: Sequence[str] = ()) -> TrialPlugin:
    """Return the plugin or the fix that is to be tried, in a client that gets these words."""
    if change := change_named(name):
        return _fix(change, words)
    if name.strip().casefold() in (_RUNTIME, PLUGIN):
        return _runtime()
    plugin = _plugin_called(name, _installed(client))
    return TrialPlugin(plugin, lambda on: Switch(settings={"enabledPlugins": {plugin: on}}))


def _fix(change: Change, words: Sequence[str]) -> TrialPlugin:
    """Return a fix as a plugin: its setting is given on one side, and nothing on the other."""
    from .fixing import check, overrides, targets  # Slow to import, and a plugin has no need of it.

    setup = Setup(claude_config_dirs()[0], Path.cwd(), words)
    target = targets.find(change, setup, partial(check.built_in, setup))
    same = "so both sides would be the same."
    if overrides.is_set(target, setup):
        raise UserError(
            f"Your settings already make {change.id} here, {same}",
            f"If it is a fix, `ctx-stats fix undo {shlex.quote(change.id)}` takes it back.",
        )
    if cause := next(overrides.overriding(target, setup, "flag"), None):
        raise UserError(f"{change.id} would not hold, {same}", cause)
    return TrialPlugin(
        target.change.id, lambda on: Switch(settings=target.setting if on else {}), target.warning
    )


def _runtime() -> TrialPlugin:
    """Return the runtime as a plugin. It stays set up on both sides; a variable turns it off."""
    paths = Paths.from_environment()
    if not switches.load(paths).of(Workspace.at(".", paths, Config()).project):
        raise UserError(
            "The runtime is off here, so both sides would be the same. "
            "Run `ctx-stats runtime enable` first."
        )
    return TrialPlugin(_RUNTIME, lambda on: Switch(env={OFF_VARIABLE: "" if on else "off"}))


def _plugin_called(name: str, installed: list[str]) -> str:
    wanted = name.strip().casefold()
    found = [p for p in installed if wanted in (p.casefold(), p.casefold().partition("@")[0])]
    if len(found) == 1:
        return found[0]
    if found:
        problem = f"Several installed plugins are called '{name}'. Name one:"
        raise UserError("\n  ".join([problem, *found]))
    if own := [plugin for plugin in installed if not plugin.endswith("@builtin")]:
        raise UserError("\n  ".join([f"No installed plugin is called '{name}'. These are:", *own]))
    raise UserError(
        f"No plugin is installed, so '{name}' can't be tried. `claude plugin install` adds one."
    )


def _installed(client: str) -> list[str]:
    command = [client, "plugin", "list", "--json"]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_LIST_TIMEOUT_SECONDS
        )
        listed = msgspec.json.decode(done.stdout, type=list[_InstalledPlugin])
    except (OSError, subprocess.TimeoutExpired, msgspec.DecodeError) as error:
        raise UserError(
            "`claude plugin list --json` gave no list of plugins. Run it to see why; an old "
            "Claude Code needs `claude update`."
        ) from error
    return sorted({plugin.id for plugin in listed})


def read_arguments(words: Sequence[str]) -> ClientArguments:
    arguments = ClientArguments()
    end = words.index("--") if "--" in words else len(words)
    left = list(words[:end])
    while left:
        word = left.pop(0)
        for flag, attached in _flags(word):
            if flag == "--settings":
                if attached is None and not left:
                    raise UserError("--settings needs a file or JSON after it.")
                arguments.settings = left.pop(0) if attached is None else attached
                break
            _apply_flag(arguments, flag, attached or next(iter(left), ""))
        else:
            arguments.others.append(word)
    arguments.others += words[end:]
    return arguments


def _flags(word: str) -> Iterator[tuple[str, str | None]]:
    """Yield each flag in a word, with the value attached to it. Short flags can be joined."""
    if word.startswith("--"):
        flag, equals, value = word.partition("=")
        yield flag, value if equals else None
    elif short := _SHORT_FLAGS.fullmatch(word):
        if "c" in short[1]:
            yield "--continue", None
        if short[2]:
            yield "--resume", short[3] or None


def _apply_flag(arguments: ClientArguments, flag: str, value: str) -> None:
    if flag in _WITHOUT_PLUGINS:
        raise UserError(f"{flag} turns plugins off on both sides of a trial. Leave it out.")
    if flag == "--session-id":
        arguments.session_id = value
    elif flag == "--fork-session":
        arguments.forks = True
    elif flag == "--continue":
        arguments.resumes, arguments.resumed = True, _latest_session_here()
    elif flag == "--resume":
        name = Path(value).name.removesuffix(".jsonl")
        arguments.resumes, arguments.resumed = True, name.lower() if _UUID.fullmatch(name) else None
    elif flag in _PICKER_FLAGS:
        arguments.resumes = True


def _latest_session_here() -> str | None:
    """Guess which session `--continue` resumes. The tags reveal a wrong guess later."""
    folder = claude_config_dirs()[0] / "projects" / re.sub(r"[^A-Za-z0-9]", "-", os.getcwd())
    logs = [log for log in folder.glob("*.jsonl") if _UUID.fullmatch(log.stem) and log.exists()]
    return max(logs, key=lambda log: log.stat().st_mtime).stem if logs else None


def toss(subject: str) -> Assignment:
    return Assignment(subject, secrets.choice((ON, OFF)), str(secrets.randbelow(10**12)))


def earlier_assignment(db: Connection, plugin: str, session: str) -> Assignment | None:
    assignment = trials.assignment_of(db, session)
    return assignment if assignment and assignment.subject == plugin else None


def prepare_launch(
    paths: Paths, plugin: TrialPlugin, assignment: Assignment, arguments: ClientArguments
) -> tuple[list[str], dict[str, str]]:
    """Tag a new session, and return the client's arguments and variables for its side."""
    switch = plugin.switch(assignment.side == ON)
    added = ["--settings", settings_argument(paths, arguments.settings, switch, assignment)]
    paths.create()
    if arguments.forks or not arguments.resumes:
        session = arguments.session_id or str(uuid.uuid4())
        added += [] if arguments.session_id else ["--session-id", session]
        # The hook tags it too, but the user's settings may have turned hooks off.
        report = TaskReport(session_id=session, plugin=trials.REPORTER, tags=_tags(assignment))
        send_reports(paths, [report])
    return [*added, *arguments.others], switch.env


def settings_argument(paths: Paths, given: str | None, switch: Switch, side: Assignment) -> str:
    """Return the `--settings` value: the user's merged with ours, since only the last counts."""
    settings: dict[str, Any] = {}
    is_file = given is not None and not given.lstrip().startswith("{")
    if given is not None:
        name = "The JSON after --settings"
        settings = read_strict_json(Path(given)) if is_file else parse_strict_json(given, name)
        check_hooks(settings, "your --settings")
    for layer in (switch.settings, _tagging_hooks(paths, side)):
        settings = deep_merge(settings, layer, join_lists=True)
    text = json.dumps(settings)
    # A file may hold keys, which anyone could read on a command line.
    return str(_private_copy(paths, text)) if is_file else text


def _tags(assignment: Assignment) -> dict[str, str]:
    return dict(zip((SUBJECT_TAG, SIDE_TAG, TOSS_TAG), assignment, strict=True))


def _tagging_hooks(paths: Paths, assignment: Assignment) -> dict[str, Any]:
    """Return hooks that tag every session that starts or ends in the client, as after /clear."""

    def hooks(step: str) -> list[dict[str, str]]:
        tags = _tags(assignment) | {trials.STEP_TAG: step}
        report = json.dumps({"plugin": trials.REPORTER, "type": "task", "tags": tags})
        words = ["/bin/sh", str(_MARK_SCRIPT), str(paths.spool), report.removeprefix("{")]
        # An upgrade can take the script away under a running session.
        return [{"type": "command", "command": f"{shlex.join(words)} 2>/dev/null || :"}]

    start = {"matcher": "startup|resume|clear|fork", "hooks": hooks(trials.STARTED)}
    return {"hooks": {"SessionStart": [start], "SessionEnd": [{"hooks": hooks(trials.ENDED)}]}}


def _private_copy(paths: Paths, text: str) -> Path:
    """Write the settings to a private file, and delete copies over a week old.

    This process becomes the client and can't delete its own copy, so a later trial or a purge does.
    """
    folder = paths.trial_settings
    make_private_folder(folder)
    for old in folder.glob("*.json"):
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                old.unlink()
    copy = folder / f"{secrets.token_hex(8)}.json"
    write_private(copy, text.encode())
    return copy
