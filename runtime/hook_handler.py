"""From a hook's payload to what the hook prints, and the reports that go with it."""

import os
import sqlite3
import stat
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ctxstats.clients.claude import settings
from ctxstats.clients.claude.hook_protocol import ParsedHook, encode_response, parse_hook
from ctxstats.clients.claude.toolset import Toolset, subagent_log
from ctxstats.core.config import Config, load_config
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.events.hook_messages import HookPoint, HookRequest
from ctxstats.events.profile import Profiles
from ctxstats.events.reports import AnyReport, ConfigReport
from ctxstats.events.types import MAIN
from ctxstats.hooks.install import health, hook_entries
from ctxstats.runtime import degraded, dispatch, switches
from ctxstats.runtime.hook_context import HookContext
from ctxstats.runtime.parts import PLUGIN, SERVER, Part, scope_of
from ctxstats.runtime.workspace import Workspace

_MAX_SPILL_BYTES = 20_000_000
_AGENT_WITH_ALL_TOOLS = "general-purpose"
_PARTS_NEEDING_PERMISSIONS = {Part.PACKS, Part.PLANS, Part.MEMORY, Part.HANDOFF, Part.TOOLS}
"""What they add to a session is subject to its permission rules."""

_CHUNK_BYTES = 4_000_000


class HookReply(NamedTuple):
    printed: bytes = b""
    reports: tuple[AnyReport, ...] = ()
    needs_daemon: bool = False
    """A session begins, and the daemon will be asked about its calls."""


class HookHandler:
    """`stamp` changes whenever the configuration or a profile does."""

    def __init__(self, paths: Paths, stamp: Callable[[], str] = str) -> None:
        self._paths, self._stamp = paths, stamp
        self._known: tuple[str, Config, Profiles] | None = None

    def reply(self, folder: str, payload: bytes) -> HookReply:
        """Raises ValueError only for a payload that can't be read, and so names no session."""
        asked = parse_hook(payload, _read_spill_file)
        if asked is None:
            return HookReply()
        try:
            return self._reply(Path(folder or asked.question.cwd), asked)
        except Exception as error:  # noqa: BLE001 (the border of one question)
            return HookReply(
                reports=(dispatch.report_error(asked.question.session, "No answer", error),)
            )

    def settings(self) -> tuple[Config, Profiles]:
        """While the configuration is broken, the last good one. The defaults might keep text."""
        stamp = self._stamp()
        if self._known is None or self._known[0] != stamp:
            try:
                config = load_config(self._paths)
            except UserError:
                if self._known is None:
                    raise
                config = self._known[1]
            self._known = stamp, config, Profiles.load(self._paths.profiles)
        return self._known[1:]

    def _reply(self, folder: Path, asked: ParsedHook) -> HookReply:
        request = asked.question
        workspace = Workspace.at(folder, self._paths, Config())
        if not (parts := switches.load(self._paths).of(workspace.project)):
            return HookReply()
        config, profiles = self.settings()
        company = _detect_environment(request, folder, profiles)
        hook = _hook_context(request, replace(workspace, config=config), parts, company)
        lacking = degraded.degraded_reports(hook, company.version)
        if not degraded.can_replace_output(company.version):
            hook = replace(hook, parts=parts - {Part.DIGESTS})
        begins = request.moment in (HookPoint.STARTED, HookPoint.RESUMED)
        if begins and parts & _PARTS_NEEDING_PERMISSIONS:
            _record_launch(hook, folder)
        answer = dispatch.answer(hook)
        if request.moment is HookPoint.STARTED:
            _create_database(hook.workspace)
        needs_daemon = begins and dispatch.needs_hook_server(parts)
        reports = (*_config_reports(hook), *answer.reports, *lacking)
        return HookReply(encode_response(answer, asked), reports, needs_daemon)


def _hook_context(
    request: HookRequest, workspace: Workspace, parts: frozenset[Part], company: Toolset
) -> HookContext:
    if Part.TOOLS not in parts:
        has_tools = can_execute = False
    elif company.tools is None:
        has_tools = can_execute = (
            request.agent == MAIN or request.agent_type == _AGENT_WITH_ALL_TOOLS
        )
    else:
        has_tools = f"mcp__{SERVER}__ctx_read" in company.tools
        can_execute = f"mcp__{SERVER}__ctx_execute" in company.tools
    others = frozenset(company.plugins)
    return HookContext(request, workspace, parts, time.time(), has_tools, can_execute, others)


def _record_launch(hook: HookContext, folder: Path) -> None:
    from ctxstats.runtime.permissions.session_rules import record_launch

    # A part that needs the database meets the fault too.
    with suppress(OSError, sqlite3.Error, UserError):
        record_launch(hook, folder)


def _create_database(workspace: Workspace) -> None:
    """Now, since making it waits for the disk and a call's answer has no time for that."""
    if not workspace.database.exists():
        with (
            suppress(Exception),
            workspace.db(),
        ):  # Whatever needs it meets the fault, and reports it.
            pass


def _read_spill_file(path: str) -> str:
    with suppress(OSError, ValueError):
        found = os.stat(path)
        if stat.S_ISREG(found.st_mode) and found.st_size <= _MAX_SPILL_BYTES:
            return Path(path).read_bytes().decode(errors="replace")
    return ""


def _config_reports(hook: HookContext) -> tuple[ConfigReport, ...]:
    """How the runtime is set up, told as a session begins."""
    if hook.request.moment not in (HookPoint.STARTED, HookPoint.RESUMED):
        return ()
    parts = hook.parts
    reminds = Part.PLANS in parts and hook.workspace.config.runtime.reminder_tokens > 0
    # "Off" would hide the client's own plan, routing's tips and other plugins' nudges from
    # the signals, so what is off goes unsaid.
    report = ConfigReport(
        session_id=hook.request.session,
        plugin=PLUGIN,
        scope=scope_of(parts),
        plan_enabled=Part.PLANS in parts or None,
        reminders_enabled=reminds or None,
    )
    return (report,)


class _TranscriptScanner:
    """A transcript, of which each look reads only what is new."""

    def __init__(self, path: str) -> None:
        self._path, self._turn = path, threading.Lock()
        self._company, self._offset = Toolset(), 0

    def company(self, profiles: Profiles) -> Toolset:
        # The client makes the file late, and some ways of running it make none.
        with self._turn, suppress(OSError, ValueError), open(self._path, "rb") as file:
            if os.fstat(file.fileno()).st_size < self._offset:
                self._company, self._offset = Toolset(), 0
            file.seek(self._offset)
            while chunk := file.read(_CHUNK_BYTES) + file.readline():
                whole = chunk[: chunk.rfind(b"\n") + 1]
                self._company.read(whole, profiles)
                self._offset += len(whole)
                if len(whole) < len(chunk):
                    break
        return self._company


_scanner = lru_cache(maxsize=512)(_TranscriptScanner)


def _detect_environment(request: HookRequest, folder: Path, profiles: Profiles) -> Toolset:
    """Tools are the asking agent's own. Hooks are the whole session's."""
    main = own = _scanner(request.transcript).company(profiles)
    if request.agent != MAIN:
        own = _scanner(subagent_log(request.transcript, request.agent)).company(profiles)
    plugins = main.plugins | own.plugins | _plugins_in_settings(folder, profiles)
    return Toolset(own.tools, plugins - {PLUGIN}, main.version)


def _plugins_in_settings(folder: Path, profiles: Profiles) -> set[str]:
    """A hook such as rtk's is in no transcript before its first answer."""
    found = set()
    for file in health.settings_files(folder):
        with suppress(settings.InvalidSettingsError):
            hooks = hook_entries.find(settings.read(file), bool)
            found |= {profiles.find_hook_owner(h.command) for h in hooks if h.event == "PreToolUse"}
    return found - {""}
