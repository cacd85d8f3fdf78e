"""Who else is in a session: the agent's tools, other context plugins, and the client's version."""

import os
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ctxstats.clients.claude.toolset import Toolset, subagent_log
from ctxstats.events.hook_messages import HookRequest
from ctxstats.events.profile import Profiles
from ctxstats.events.types import MAIN
from ctxstats.hooks.install import entries, health, settings
from ctxstats.runtime.parts import PLUGIN

_CHUNK_BYTES = 4_000_000


class _Log:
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


_log = lru_cache(maxsize=512)(_Log)


def company_of(question: HookRequest, folder: Path, profiles: Profiles) -> Toolset:
    """Tools are the asking agent's own. Hooks are the whole session's."""
    main = own = _log(question.transcript).company(profiles)
    if question.agent != MAIN:
        own = _log(subagent_log(question.transcript, question.agent)).company(profiles)
    plugins = main.plugins | own.plugins | _registered(folder, profiles)
    return Toolset(own.tools, plugins - {PLUGIN}, main.version)


def _registered(folder: Path, profiles: Profiles) -> set[str]:
    """A hook such as rtk's is in no transcript before its first answer."""
    found = set()
    for file in health.settings_files(folder):
        with suppress(settings.InvalidSettingsError):
            hooks = entries.find(settings.read(file), bool)
            found |= {profiles.find_hook_owner(h.command) for h in hooks if h.event == "PreToolUse"}
    return found - {""}
