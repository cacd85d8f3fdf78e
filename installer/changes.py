"""What a dry run of `install` says of a settings file."""

import difflib
from collections.abc import Iterator
from pathlib import Path

from ..events.redaction import redact


def describe_change(file: Path, before: str | None, after: str) -> Iterator[str]:
    if before == after:
        yield f"The hooks in {file} are up to date."
        return
    yield f"Would change {file}:"
    # A key from the settings' `env` can be near a change, or on the very line that changes.
    lines = difflib.unified_diff((before or "").splitlines(), after.splitlines(), n=0)
    for line in list(lines)[2:]:
        yield redact(line.rstrip("\n").encode(errors="replace").decode())
