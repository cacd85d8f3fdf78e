"""From a hook's payload to what the hook prints, and the reports that go with it."""

import os
import sqlite3
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ctxstats.clients.claude.hook_protocol import ParsedHook, encode_response, parse_hook
from ctxstats.clients.claude.toolset import Toolset
from ctxstats.core.config import Config, load_config
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.events.hook_messages import HookPoint, HookRequest
from ctxstats.events.profile import Profiles
from ctxstats.events.reports import AnyReport
from ctxstats.events.types import MAIN
from ctxstats.runtime import degraded, dispatch, hookup, scopes, switches
from ctxstats.runtime.company import company_of
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.parts import SERVER, Part
from ctxstats.runtime.site import Site

_LARGEST_SPILL = 20_000_000
_HAS_EVERY_TOOL = "general-purpose"
_RESTRICTED = {Part.PACKS, Part.PLANS, Part.MEMORY, Part.HANDOFF, Part.TOOLS}
"""What they add to a session is subject to its permission rules."""


class Reply(NamedTuple):
    printed: bytes = b""
    reports: tuple[AnyReport, ...] = ()
    needs_daemon: bool = False
    """A session begins, and the daemon will be asked about its calls."""


class Desk:
    """`stamp` changes whenever the configuration or a profile does."""

    def __init__(self, paths: Paths, stamp: Callable[[], str] = str) -> None:
        self._paths, self._stamp = paths, stamp
        self._known: tuple[str, Config, Profiles] | None = None

    def reply(self, folder: str, payload: bytes) -> Reply:
        """Raises ValueError only for a payload that can't be read, and so names no session."""
        asked = parse_hook(payload, _spilled)
        if asked is None:
            return Reply()
        try:
            return self._reply(Path(folder or asked.question.cwd), asked)
        except Exception as error:  # noqa: BLE001 (the border of one question)
            return Reply(reports=(dispatch.failure(asked.question.session, "No answer", error),))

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

    def _reply(self, folder: Path, asked: ParsedHook) -> Reply:
        question = asked.question
        site = Site.at(folder, self._paths, Config())
        if not (parts := switches.load(self._paths).of(site.project)):
            return Reply()
        config, profiles = self.settings()
        company = company_of(question, folder, profiles)
        occasion = _occasion(question, replace(site, config=config), parts, company)
        lacking = degraded.reports(occasion, company.version)
        if not degraded.replaces_output(company.version):
            occasion = replace(occasion, parts=parts - {Part.DIGESTS})
        begins = question.moment in (HookPoint.STARTED, HookPoint.RESUMED)
        if begins and parts & _RESTRICTED:
            _note_launch(occasion, folder)
        answer = dispatch.answer(occasion)
        if question.moment is HookPoint.STARTED:
            _make_database(occasion.site)
        needs_daemon = begins and hookup.asks_daemon(parts)
        reports = (*scopes.reports(occasion), *answer.reports, *lacking)
        return Reply(encode_response(answer, asked), reports, needs_daemon)


def _occasion(
    question: HookRequest, site: Site, parts: frozenset[Part], company: Toolset
) -> Occasion:
    if Part.TOOLS not in parts:
        has_tools = can_execute = False
    elif company.tools is None:
        has_tools = can_execute = question.agent == MAIN or question.agent_type == _HAS_EVERY_TOOL
    else:
        has_tools = f"mcp__{SERVER}__ctx_read" in company.tools
        can_execute = f"mcp__{SERVER}__ctx_execute" in company.tools
    others = frozenset(company.plugins)
    return Occasion(question, site, parts, time.time(), has_tools, can_execute, others)


def _note_launch(occasion: Occasion, folder: Path) -> None:
    from ctxstats.runtime.permissions.sessions import note_launch

    # A part that needs the database meets the fault too.
    with suppress(OSError, sqlite3.Error, UserError):
        note_launch(occasion, folder)


def _make_database(site: Site) -> None:
    """Now, since making it waits for the disk and a call's answer has no time for that."""
    if not site.database.exists():
        with suppress(Exception), site.db():  # Whatever needs it meets the fault, and reports it.
            pass


def _spilled(path: str) -> str:
    with suppress(OSError, ValueError):
        found = os.stat(path)
        if stat.S_ISREG(found.st_mode) and found.st_size <= _LARGEST_SPILL:
            return Path(path).read_bytes().decode(errors="replace")
    return ""
