"""Playing the sample session of `ctx-stats demo` through the real hook script and a real daemon."""

import math
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ..core.errors import UserError
from ..core.formatting import iso_timestamp
from ..core.paths import Paths
from ..core.protocol import CatchUp, Connection
from ..hooks.install import script_files
from ..signals.report import Report
from ..store.database import open_for_reading
from ..store.sessions import load_report
from . import control

SAMPLE_FILE = Path(__file__).with_name("demo_session.jsonl")
SESSION = "5a3b1e00-c0de-4d1e-8a11-0123456789ab"

_TIMEOUT_SECONDS = 60
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# This stands for that many bytes of somebody else's text, of which only the size matters.
_FILLER = re.compile(r"\{\{filler (\d+)\}\}")
_FILLER_TEXT = "Sample text. "


class _Step(Struct):
    """A hook's payload, or a line of one of the client's logs."""

    at: float  # Seconds since the session began.
    hook: dict[str, Any] | None = None
    log: str = ""
    line: dict[str, Any] = {}


def record_sample() -> Report:
    """Play the sample through a temporary daemon, and return its report. Nothing is left behind."""
    with _signals_deferred(), tempfile.TemporaryDirectory(prefix="ctx-stats-demo-") as name:
        folder = Path(name)
        paths = Paths(folder / "state", folder / "state")
        play_sample(paths, folder / ".claude/projects/sample")
        with _temporary_daemon(paths, folder), Connection(paths, _TIMEOUT_SECONDS) as daemon:
            daemon.perform(CatchUp(_TIMEOUT_SECONDS), 2 * _TIMEOUT_SECONDS)
            with closing(open_for_reading(paths.database)) as db:
                return load_report(db, SESSION)


def play_sample(paths: Paths, logs: Path, seconds: float = math.inf) -> None:
    """Write the sample's first `seconds` to the spool and the logs, dated to end now."""
    # No daemon may be running yet, since it would read the files before they are dated.
    paths.create()
    script_files.install_recorder(paths, launch=["true"])
    text = _FILLER.sub(lambda found: _filler(int(found[1])), SAMPLE_FILE.read_text("utf-8"))
    steps = [m for m in msgspec.json.Decoder(_Step).decode_lines(text) if m.at <= seconds]
    start = time.time() - max(step.at for step in steps)
    for step in steps:
        at = start + step.at
        if step.hook:
            _run_hook(paths, step.hook | {"transcript_path": str(logs / f"{SESSION}.jsonl")}, at)
        else:
            (logs / step.log).parent.mkdir(parents=True, exist_ok=True)
            with (logs / step.log).open("ab") as log:
                log.write(msgspec.json.encode(step.line | {"timestamp": iso_timestamp(at)}) + b"\n")


def _filler(size: int) -> str:
    return (_FILLER_TEXT * (size // len(_FILLER_TEXT) + 1))[:size]


def _run_hook(paths: Paths, payload: dict[str, Any], at: float) -> None:
    earlier = set(paths.spool.iterdir())
    hook = ["/bin/sh", "-c", script_files.hook_command(paths)]
    subprocess.run(hook, input=msgspec.json.encode(payload), check=True)
    for file in set(paths.spool.iterdir()) - earlier:
        os.utime(file, (at, at))


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Hold back Ctrl-C until the block ends, so that it can never skip the clean-up."""
    received: list[int] = []
    handlers = {n: signal.signal(n, lambda got, _: received.append(got)) for n in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            raise KeyboardInterrupt


@contextmanager
def _temporary_daemon(paths: Paths, home: Path) -> Iterator[None]:
    """Run a daemon in its own home, where it finds none of the user's settings or sessions."""
    kept = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    process = subprocess.Popen(
        [sys.executable, "-E", "-P", "-m", "ctxstats", "daemon", "run"],
        env=kept | {"HOME": str(home), "CTX_STATS_HOME": str(paths.state)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not control.status(paths):
            if process.poll() is not None or time.monotonic() > deadline:
                raise UserError(
                    "The demo's daemon did not start.", "`ctx-stats daemon run` shows why."
                )
            time.sleep(0.02)
        yield
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=5)
        process.kill()
        process.wait()
        if paths.socket.parent != paths.state:
            shutil.rmtree(paths.socket.parent, ignore_errors=True)
