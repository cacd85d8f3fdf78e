"""`ctx-stats demo`: a sample session, played through a recorder that lives for a second or two."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ctxstats.cli import options
from ctxstats.cli.console import print_json
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.core.protocol import CatchUp, Connection
from ctxstats.daemon import control
from ctxstats.daemon.demo import SESSION, play_sample
from ctxstats.signals.report import Report
from ctxstats.store.database import open_for_reading
from ctxstats.store.sessions import load_report
from ctxstats.views.json_output import report_entry
from ctxstats.views.session_screen import show_session
from ctxstats.views.terminal import Screen

_PATIENCE_SECONDS = 60
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="also list every signal")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    with _endings_deferred(), tempfile.TemporaryDirectory(prefix="ctx-stats-demo-") as folder:
        report = _record(Path(folder))
    if args.json:
        print_json(sample=True, partial=False, **report_entry(report))
    else:
        _show(report, args.all)
    return 0


@contextmanager
def _endings_deferred() -> Iterator[None]:
    """Ctrl-C takes effect after the clean-up, so there is no moment at which it could skip it."""
    received: list[int] = []
    handlers = {n: signal.signal(n, lambda number, _: received.append(number)) for n in _ENDINGS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            raise KeyboardInterrupt


def _record(folder: Path) -> Report:
    paths = Paths(folder / "state", folder / "state")
    play_sample(paths, folder / ".claude/projects/sample")
    with _daemon(paths, home=folder), Connection(paths, _PATIENCE_SECONDS) as daemon:
        daemon.perform(CatchUp(_PATIENCE_SECONDS), 2 * _PATIENCE_SECONDS)
        with closing(open_for_reading(paths.database)) as db:
            return load_report(db, SESSION)


@contextmanager
def _daemon(paths: Paths, home: Path) -> Iterator[None]:
    """In a home of its own, so that it finds neither the user's settings nor their sessions."""
    kept = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    process = subprocess.Popen(
        [sys.executable, "-E", "-P", "-m", "ctxstats", "daemon", "run"],
        env=kept | {"HOME": str(home), "CTX_STATS_HOME": str(paths.state)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        _wait_for_answer(paths, process)
        yield
    finally:
        _end(process)
        if paths.socket.parent != paths.state:
            shutil.rmtree(paths.socket.parent, ignore_errors=True)


def _wait_for_answer(paths: Paths, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not control.status(paths):
        if process.poll() is not None or time.monotonic() > deadline:
            raise UserError("The demo's daemon did not start. `ctx-stats daemon run` shows why.")
        time.sleep(0.02)


def _end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(timeout=5)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class _SampleScreen(Screen):
    def next_step(self, label: str, command: str) -> None:
        """The sample's store is gone, so a command that names the session would fail."""
        if SESSION[:8] not in command:
            super().next_step(label, command)
        elif command.endswith("--all"):
            super().next_step(label, "ctx-stats demo --all")


def _show(report: Report, every_signal: bool) -> None:
    screen = _SampleScreen()
    screen.line("SAMPLE: a scripted session, played through a temporary recorder.", "yellow")
    screen.line()
    show_session(screen, report, SESSION[:8], every_signal=every_signal)
    screen.line()
    if not Paths.from_environment().hook_script.exists():
        screen.next_step("Record your own sessions:", "ctx-stats install")
    screen.next_step("Work in Claude Code as usual, and at any time:", "ctx-stats show")
