"""Playing the sample session through the real hook script."""

import math
import os
import re
import subprocess
import time
from pathlib import Path
from typing import Any

import msgspec
from ctxstats.core.formatting import iso_timestamp
from ctxstats.core.paths import Paths
from ctxstats.hooks.install import script_files
from msgspec import Struct

SAMPLE_FILE = Path(__file__).with_name("demo_session.jsonl")
SESSION = "5a3b1e00-c0de-4d1e-8a11-0123456789ab"

# Stands for that many bytes of somebody else's text, of which only the size matters.
_FILLER = re.compile(r"\{\{filler (\d+)\}\}")
_FILLER_TEXT = "Sample text. "


class _Step(Struct):
    """A hook's payload, or a line of one of the client's logs."""

    at: float
    """Seconds since the session began."""
    hook: dict[str, Any] | None = None
    log: str = ""
    line: dict[str, Any] = {}


def play_sample(paths: Paths, logs: Path, seconds: float = math.inf) -> None:
    """Its first `seconds`, dated so that they end now. No daemon may be running yet."""
    paths.create()
    script_files.install_recorder(paths, launch=["true"])
    text = _FILLER.sub(
        lambda found: _filler(int(found[1])), SAMPLE_FILE.read_text(encoding="utf-8")
    )
    moments = [m for m in msgspec.json.Decoder(_Step).decode_lines(text) if m.at <= seconds]
    start = time.time() - max(moment.at for moment in moments)
    for moment in moments:
        at = start + moment.at
        if moment.hook:
            _fire(paths, moment.hook | {"transcript_path": str(logs / f"{SESSION}.jsonl")}, at)
        else:
            _append(logs / moment.log, moment.line | {"timestamp": iso_timestamp(at)})


def _filler(size: int) -> str:
    return (_FILLER_TEXT * (size // len(_FILLER_TEXT) + 1))[:size]


def _fire(paths: Paths, payload: dict[str, Any], at: float) -> None:
    earlier = set(paths.spool.iterdir())
    hook = ["/bin/sh", "-c", script_files.hook_command(paths)]
    subprocess.run(hook, input=msgspec.json.encode(payload), check=True)
    for file in set(paths.spool.iterdir()) - earlier:
        os.utime(file, (at, at))


def _append(log: Path, line: dict[str, Any]) -> None:
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as file:
        file.write(msgspec.json.encode(line) + b"\n")
