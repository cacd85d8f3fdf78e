"""Which hooks we register with Codex, whether it will run them, and how to have it trust them."""

import os
from collections.abc import Collection
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from ...events.jsonl import Wire
from . import app_server
from .hook_payloads import EVENTS
from .locations import codex_home
from .wire import Failure

# The client kills its asynchronous hooks as it exits, which `codex exec` does right after these.
_BLOCKING = ("Stop", "Interrupt", "SessionEnd")

HOW_TO_TRUST = (
    'To trust them, start `codex` and choose "Review hooks", or type /hooks there.\n'
    "Enter shows a hook, and t trusts it. Ours are those that run record.sh."
)


class HookState(StrEnum):
    RUNS = "runs"
    UNTRUSTED = "untrusted"
    CHANGED = "changed"
    """It is not the hook that was trusted in its place."""
    DISABLED = "disabled"


class ListedHook(Wire, rename="camel"):
    key: str
    event_name: str
    current_hash: str
    trust_status: str
    source_path: str = ""
    command: str | None = None
    enabled: bool = True

    @property
    def event(self) -> str:
        return self.event_name[:1].upper() + self.event_name[1:]

    @property
    def needs_trust(self) -> bool:
        return self.trust_status not in ("trusted", "managed")

    @property
    def state(self) -> HookState:
        if not self.enabled:
            return HookState.DISABLED
        if not self.needs_trust:
            return HookState.RUNS
        return HookState.CHANGED if self.trust_status == "modified" else HookState.UNTRUSTED


class Listing(Struct):
    hooks: list[ListedHook]
    complaints: list[str]
    """What Codex says is wrong with its settings, or with the file."""


class _Folder(Wire):
    hooks: tuple[ListedHook, ...]
    warnings: tuple[str, ...] = ()
    errors: tuple[Failure, ...] = ()


class _Folders(Wire):
    data: tuple[_Folder]


def is_present() -> bool:
    return bool(app_server.find_program()) or os.path.isdir(codex_home())


def runs_async() -> dict[str, bool]:
    """Return each event that we record, and whether its hook is registered as asynchronous."""
    return {event: event not in _BLOCKING for event in EVENTS}


def list_hooks(file: Path, commands: Collection[str], project: Path) -> Listing:
    """Ask Codex for this file's hooks with these commands, as a session in `project` has them."""
    [found] = app_server.ask("hooks/list", {"cwds": [str(project)]}, _Folders).data
    real = os.path.realpath(file)
    hooks = (each for each in found.hooks if each.command in commands)
    warnings = [each for each in found.warnings if str(file) in each or real in each]
    return Listing(
        [each for each in hooks if os.path.realpath(each.source_path) == real],
        [*(error.message or "" for error in found.errors), *warnings],
    )


def trust(hooks: list[ListedHook]) -> None:
    """Have Codex trust these hooks, as its own screen does. Only the user may ask for this."""
    trusted = {each.key: {"trusted_hash": each.current_hash} for each in hooks}
    edit = {"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": trusted}
    app_server.ask("config/batchWrite", {"edits": [edit]}, Wire)
