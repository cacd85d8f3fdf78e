"""Reading the Markdown files that define Claude Code's agents, skills and commands."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from . import settings

FRONT_MATTER = re.compile(r"\s*---[ \t\r]*\n(.*?)^---", re.DOTALL | re.MULTILINE)

_FILES = {"agent": ("agents/**/*.md",), "skill": ("skills/*/SKILL.md", "commands/**/*.md")}
_NAME = re.compile(r"^name:[ \t\"']*([^\n\r\"'#]*)", re.MULTILINE)
_MAX_FRONT_MATTER_CHARS = 64_000


def files_of(kind: str, folder: Path) -> Iterator[Path]:
    """Yield the files of each `agent` or `skill` in a plugin or a `.claude` folder."""
    return (file for pattern in _FILES[kind] for file in folder.glob(pattern))


def stem(file: Path) -> str:
    return file.parent.name if file.name == "SKILL.md" else file.stem


def declared_name(file: Path) -> str:
    """Return the `name` in the file's front matter, or "" if it has none or can't be read."""
    with suppress(OSError, settings.InvalidSettingsError):
        found = file.stat()
        return _cached_name(file, found.st_mtime_ns, found.st_size)
    return ""


@lru_cache(maxsize=4096)
def _cached_name(file: Path, changed_at: int, size: int) -> str:
    found = _NAME.search(front_matter(file))
    return found[1].strip() if found else ""


def front_matter(file: Path) -> str:
    found = FRONT_MATTER.match((settings.read(file) or "").removeprefix("\ufeff"))
    if found and len(found[1]) > _MAX_FRONT_MATTER_CHARS:
        raise settings.InvalidSettingsError("has over 64,000 characters of front matter")
    return found[1] if found else ""
