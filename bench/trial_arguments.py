"""What the user's arguments for Claude Code mean for a trial."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ctxstats.bench.client_settings import check_hooks, parsed, read_json
from ctxstats.core.errors import UserError
from ctxstats.core.paths import claude_config_dirs
from msgspec import Struct

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_WITHOUT_PLUGINS = ("--bare", "--safe-mode")
_CHOOSERS = ("--from-pr", "--teleport")
_SHORT_FLAGS = re.compile(r"-([pc]*)(?:(r)(.*))?")


class Wish(Struct, kw_only=True):
    others: list[str] = []
    """All but `--settings`, as they were typed."""
    settings: str | None = None
    session_id: str | None = None
    resumes: bool = False
    resumed: str | None = None
    """The session's id, where that can be known before the client starts."""
    forks: bool = False


def read_arguments(words: Sequence[str]) -> Wish:
    wish = Wish()
    end = words.index("--") if "--" in words else len(words)
    left = list(words[:end])
    while left:
        word = left.pop(0)
        for flag, attached in _flags(word):
            if flag == "--settings":
                if attached is None and not left:
                    raise UserError("--settings needs a file or JSON after it.")
                wish.settings = left.pop(0) if attached is None else attached
                break
            _note(wish, flag, attached or next(iter(left), ""))
        else:
            wish.others.append(word)
    wish.others += words[end:]
    return wish


def is_inline(settings: str) -> bool:
    return settings.lstrip().startswith("{")


def read_settings(given: str) -> dict[str, Any]:
    name = "The JSON after --settings"
    settings = parsed(given, name) if is_inline(given) else read_json(Path(given))
    check_hooks(settings, "your --settings")
    return settings


def _flags(word: str) -> Iterator[tuple[str, str | None]]:
    """Each flag in a word, with the value that is attached to it. Short ones can be joined."""
    if word.startswith("--"):
        flag, equals, value = word.partition("=")
        yield flag, value if equals else None
    elif short := _SHORT_FLAGS.fullmatch(word):
        if "c" in short[1]:
            yield "--continue", None
        if short[2]:
            yield "--resume", short[3] or None


def _note(wish: Wish, flag: str, value: str) -> None:
    if flag in _WITHOUT_PLUGINS:
        raise UserError(f"{flag} turns plugins off on both sides of a trial. Leave it out.")
    if flag == "--session-id":
        wish.session_id = value
    elif flag == "--fork-session":
        wish.forks = True
    elif flag == "--continue":
        wish.resumes, wish.resumed = True, _latest_here()
    elif flag == "--resume":
        name = Path(value).name.removesuffix(".jsonl")
        wish.resumes, wish.resumed = True, name.lower() if _UUID.fullmatch(name) else None
    elif flag in _CHOOSERS:
        wish.resumes = True


def _latest_here() -> str | None:
    """A guess at the client's choice. If it is wrong, the marks show it, and nothing is misread."""
    folder = claude_config_dirs()[0] / "projects" / re.sub(r"[^A-Za-z0-9]", "-", os.getcwd())
    logs = [log for log in folder.glob("*.jsonl") if _UUID.fullmatch(log.stem) and log.exists()]
    return max(logs, key=lambda log: log.stat().st_mtime).stem if logs else None
