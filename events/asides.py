"""What a log holds for a person to read, and the store does not keep: edits, thinking and more."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

_FILE_HEADER = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.*)\n?", re.MULTILINE)
_HUNK_HEADER = re.compile(r"^@@.*\n?", re.MULTILINE)


class Aside(StrEnum):
    THINKING = "thinking"
    INJECTION = "injection"
    CONTEXT = "context"
    IMAGE = "image"
    """One for each image. It has no text."""


class Edit(NamedTuple):
    """One change to a file, not yet redacted."""

    path: str
    old: str
    new: str


def edits_of_patch(patch: str) -> Iterator[Edit]:
    """Yield each hunk of a patch. A file's part may be a diff or its content, indented by one."""
    _, *parts = _FILE_HEADER.split(patch)
    for path, body in zip(parts[::2], parts[1::2], strict=True):
        lines = [line for line in body.rstrip("\n").split("\n") if not line.startswith("*** ")]
        if all(line.startswith(" ") for line in lines):
            lines = [line[1:] for line in lines]
            if not (lines and lines[0].startswith("@@")):
                lines = [f"+{line}" for line in lines]
        for hunk in filter(None, _HUNK_HEADER.split("\n".join(lines))):
            own = hunk.rstrip("\n").split("\n")
            old, new = ("\n".join(e[1:] for e in own if e[:1] not in (s, "\\")) for s in "+-")
            yield Edit(path, old, new)
