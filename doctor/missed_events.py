"""Telling how many of the hook's events are missing, where nothing could count them at the time."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection

from ctxstats.core.formatting import counted, date_and_time
from ctxstats.core.paths import Paths, claude_config_dirs
from ctxstats.hooks.install.scope import Scope, hooked_user_settings, transcripts_folder
from ctxstats.store.bookkeeping import is_missed_session, missed_calls

_SESSION_ID = re.compile(r"[0-9a-f-]{36}")
_REPLY = re.compile(rb'"type": ?"assistant"')
_OPENING_BYTES = 1_000_000


def missed_events(db: Connection, paths: Paths, scope: Scope) -> Iterator[str]:
    """Yield a sentence on the calls that the hook missed, and one on whole sessions, if any."""
    since = paths.scope.stat().st_mtime if paths.scope.exists() else float("inf")
    if missed := missed_calls(db, since):
        yield (
            f"The hook's events are missing for {counted(missed.calls, 'call')} in "
            f"{counted(missed.sessions, 'session')}, the last at {date_and_time(missed.last_at)}. "
            "Their timings are lost; the transcripts gave the rest."
        )
    recent = (file for file in _transcripts(paths, scope) if _is_written_after(file, since))
    unseen = [f for f in recent if is_missed_session(db, f.stem, since) and _has_reply(f)]
    if unseen:
        folder = shlex.quote(str(min(unseen).parent))
        rest = "" if scope.follows_folders else f" `ctx-stats import {folder}` reads logs once."
        yield f"No hook event came from {counted(len(unseen), 'session')} since the install.{rest}"


def _transcripts(paths: Paths, scope: Scope) -> Iterator[Path]:
    """Yield those of the sessions in which our hook should run."""
    if scope.everywhere:
        folders = [(file.parent, "*") for file in hooked_user_settings(paths)]
    else:
        folders = [(claude_config_dirs()[0], transcripts_folder(each)) for each in scope.projects]
    for config, name in folders:
        files = config.glob(f"projects/{name}/*.jsonl")
        yield from (file for file in files if _SESSION_ID.fullmatch(file.stem))


def _is_written_after(file: Path, at: float) -> bool:
    with suppress(OSError):
        return file.is_file() and file.stat().st_mtime > at
    return False


def _has_reply(file: Path) -> bool:
    """The client also leaves transcripts in which nothing happened."""
    with suppress(OSError), file.open("rb") as stream:
        return bool(_REPLY.search(stream.read(_OPENING_BYTES)))
    return False
