"""Turn a hook's payload into the text that the hook prints, and the reports that go with it."""

import os
import stat
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ..clients.claude import settings
from ..clients.claude.hook_protocol import ParsedHook, encode_response, parse_hook
from ..clients.claude.toolset import Toolset, subagent_log
from ..core.config import Config, load_config
from ..core.errors import UserError
from ..core.paths import Paths
from ..events.hook_messages import HookPoint, HookRequest
from ..events.profile import Profiles
from ..events.reports import AnyReport, ConfigReport
from ..events.types import MAIN
from ..hooks.install import health, hook_entries
from . import degraded, dispatch, switches
from .hook_context import HookContext
from .parts import PLUGIN, SERVER, Part, scope_of
from .storage.database import DATABASE_ERRORS
from .workspace import Workspace

_MAX_SPILL_BYTES = 20_000_000
_ALL_TOOLS_AGENT = "general-purpose"
_PARTS_NEEDING_PERMISSIONS = {Part.PACKS, Part.PLANS, Part.MEMORY, Part.HANDOFF, Part.TOOLS}
"""What they add to a session is subject to its permission rules."""

_CHUNK_BYTES = 4_000_000


class HookReply(NamedTuple):
    output: bytes = b""
    reports: tuple[AnyReport, ...] = ()
    needs_server: bool = False
    """Whether a session is starting whose later hooks will need the hook server."""


class HookHandler:
    """Answers hook payloads. `stamp` must change whenever the configuration or a profile does."""

    def __init__(self, paths: Paths, stamp: Callable[[], str] = str) -> None:
        self._paths, self._stamp = paths, stamp
        self._cached: tuple[str, Config, Profiles] | None = None

    def reply(self, folder: str, payload: bytes) -> HookReply:
        """Return the reply to a payload. Raises ValueError only if the payload can't be parsed."""
        parsed = parse_hook(payload, _read_spill_file)
        if parsed is None:
            return HookReply()
        try:
            return self._reply(Path(folder or parsed.request.cwd), parsed)
        except Exception as error:  # noqa: BLE001 (a failure must not reach the client)
            report = dispatch.report_error(parsed.request.session, "No answer", error)
            return HookReply(reports=(report,))

    def settings(self) -> tuple[Config, Profiles]:
        """Return the configuration and profiles, reloading them if they changed."""
        stamp = self._stamp()
        if self._cached is None or self._cached[0] != stamp:
            try:
                config = load_config(self._paths)
            except UserError:
                if self._cached is None:
                    raise
                # Keep the last good one: the defaults might store text that the user turned off.
                config = self._cached[1]
            self._cached = stamp, config, Profiles.load(self._paths.profiles)
        return self._cached[1:]

    def _reply(self, folder: Path, parsed: ParsedHook) -> HookReply:
        request = parsed.request
        workspace = Workspace.at(folder, self._paths, Config())
        if not (parts := switches.load(self._paths).of(workspace.project)):
            return HookReply()
        config, profiles = self.settings()
        toolset = _detect_toolset(request, folder, profiles)
        hook = _hook_context(request, replace(workspace, config=config), parts, toolset)
        limitations = degraded.degraded_reports(hook, toolset.version)
        if not degraded.can_replace_output(toolset.version):
            hook = replace(hook, parts=parts - {Part.DIGESTS})
        is_start = request.point in dispatch.STARTS
        if is_start and parts & _PARTS_NEEDING_PERMISSIONS:
            from .permissions.session_rules import record_launch

            with suppress(*DATABASE_ERRORS):  # A part that needs it reports this.
                record_launch(hook, folder)
        answer = dispatch.answer(hook)
        if request.point is HookPoint.STARTED and not workspace.database.exists():
            # Create it now, since that waits for the disk and a call's hook can't.
            with suppress(Exception), workspace.db():
                pass
        reports = (*([_config_report(hook)] if is_start else []), *answer.reports, *limitations)
        needs_server = is_start and dispatch.needs_hook_server(parts)
        return HookReply(encode_response(answer, parsed), reports, needs_server)


def _hook_context(
    request: HookRequest, workspace: Workspace, parts: frozenset[Part], toolset: Toolset
) -> HookContext:
    if Part.TOOLS not in parts:
        has_tools = can_execute = False
    elif toolset.tools is None:
        has_tools = can_execute = request.agent == MAIN or request.agent_type == _ALL_TOOLS_AGENT
    else:
        has_tools = f"mcp__{SERVER}__ctx_read" in toolset.tools
        can_execute = f"mcp__{SERVER}__ctx_execute" in toolset.tools
    others = frozenset(toolset.plugins)
    return HookContext(request, workspace, parts, time.time(), has_tools, can_execute, others)


def _read_spill_file(path: str) -> str:
    """Return the long output that the client moved to a file, or "" if it is unusable."""
    with suppress(OSError, ValueError):
        found = os.stat(path)
        if stat.S_ISREG(found.st_mode) and found.st_size <= _MAX_SPILL_BYTES:
            return Path(path).read_bytes().decode(errors="replace")
    return ""


def _config_report(hook: HookContext) -> ConfigReport:
    parts = hook.parts
    reminds = Part.PLANS in parts and hook.workspace.config.runtime.reminder_tokens > 0
    # Leave out what is off. Reporting "off" would hide the client's own plan, routing's tips and
    # other plugins' nudges from the signals.
    return ConfigReport(
        session_id=hook.request.session,
        plugin=PLUGIN,
        scope=scope_of(parts),
        plan_enabled=Part.PLANS in parts or None,
        reminders_enabled=reminds or None,
    )


class _TranscriptScanner:
    """Finds an agent's tools and plugins in a transcript, reading only what is new each time."""

    def __init__(self, path: str) -> None:
        self._path, self._lock = path, threading.Lock()
        self._toolset, self._offset = Toolset(), 0

    def toolset(self, profiles: Profiles) -> Toolset:
        # The client makes the file late, and some ways of running it make none.
        with self._lock, suppress(OSError, ValueError), open(self._path, "rb") as file:
            if os.fstat(file.fileno()).st_size < self._offset:
                self._toolset, self._offset = Toolset(), 0
            file.seek(self._offset)
            while chunk := file.read(_CHUNK_BYTES) + file.readline():
                whole = chunk[: chunk.rfind(b"\n") + 1]
                self._toolset.read(whole, profiles)
                self._offset += len(whole)
                if len(whole) < len(chunk):
                    break
        return self._toolset


_scanner = lru_cache(maxsize=512)(_TranscriptScanner)


def _detect_toolset(request: HookRequest, folder: Path, profiles: Profiles) -> Toolset:
    """Return the calling agent's tools, the session's other plugins and the client's version."""
    main = own = _scanner(request.transcript).toolset(profiles)
    if request.agent != MAIN:
        own = _scanner(subagent_log(request.transcript, request.agent)).toolset(profiles)
    plugins = main.plugins | own.plugins | _plugins_in_settings(folder, profiles)
    return Toolset(own.tools, plugins - {PLUGIN}, main.version)


def _plugins_in_settings(folder: Path, profiles: Profiles) -> set[str]:
    """Return the plugins with a PreToolUse hook. A transcript shows one only once it answers."""
    found = set()
    for file in health.settings_files(folder):
        with suppress(settings.InvalidSettingsError):
            hooks = hook_entries.find(settings.read(file), bool)
            found |= {profiles.find_hook_owner(h.command) for h in hooks if h.event == "PreToolUse"}
    return found - {""}
