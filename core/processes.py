"""Running a command under supervisor.py, so that nothing outlives it, its time limit or us."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from msgspec import Struct, structs

_SUPERVISOR = [sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py"))]
_POLL_SECONDS = 0.1
_MAX_OUTPUT_BYTES = 1_000_000


class ProcessResult(Struct, kw_only=True):
    exit_status: int | None  # As a shell gives it, so 127 if not found. None if we stopped it.
    timed_out: bool
    seconds: float
    output: str  # The last megabyte of stdout, with stderr unless that went to a file of its own.


def run_in_group(
    command: Sequence[str | Path],
    cwd: Path,
    env: Mapping[str, str] | None,
    timeout: float,
    *,
    stdin: str = "",
    stdout: Path | None = None,
    stderr: Path | None = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> ProcessResult:
    """Run a command until it exits, times out or `should_stop` returns True.

    With `env` None it inherits our environment. `should_stop` is called ten times a second, and
    may read the file `stdout`.
    """
    # Files, not pipes: nothing blocks, whatever a process leaves unread or holds open.
    with (
        _open(None) as given,
        _open(stdout) as output,
        _open(stderr) if stderr else nullcontext(output) as errors,
    ):
        given.write(stdin.encode())
        given.seek(0)
        finished = run_on_streams(command, cwd, env, timeout, (given, output, errors), should_stop)
        output.seek(max(0, output.seek(0, os.SEEK_END) - _MAX_OUTPUT_BYTES))
        return structs.replace(finished, output=output.read().decode(errors="replace"))


def run_on_streams(
    command: Sequence[str | Path],
    cwd: Path,
    env: Mapping[str, str] | None,
    timeout: float,
    streams: tuple[IO[bytes] | int, IO[bytes], IO[bytes]],
    should_stop: Callable[[], bool],
) -> ProcessResult:
    """Like `run_in_group`, on the caller's stdin, stdout and stderr. `output` is left empty."""
    started = time.monotonic()
    with supervised(command, cwd, env, streams) as supervisor:
        status = _wait(supervisor, started + timeout, should_stop)
        seconds = time.monotonic() - started
    timed_out = status is None and seconds >= timeout
    return ProcessResult(exit_status=status, timed_out=timed_out, seconds=seconds, output="")


@contextmanager
def supervised(
    command: Sequence[str | Path],
    cwd: Path,
    env: Mapping[str, str] | None,
    streams: tuple[IO[bytes] | int, IO[bytes] | int, IO[bytes] | int],
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a command and yield its supervisor. On leaving, end all that it has started."""
    read_end, write_end = os.pipe()
    with open(write_end, "wb") as owner_pipe:
        with open(read_end, "rb"):
            supervisor = subprocess.Popen(
                [*_SUPERVISOR, str(read_end), *command],
                cwd=cwd,
                env=env,
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                pass_fds=[read_end],
                start_new_session=True,
            )
        try:
            yield supervisor
        finally:
            owner_pipe.close()
            supervisor.wait()


def _open(file: Path | None) -> IO[bytes]:
    return file.open("w+b") if file else tempfile.TemporaryFile()


def _wait(
    supervisor: subprocess.Popen[bytes], deadline: float, should_stop: Callable[[], bool]
) -> int | None:
    # Popen's own timed wait polls, which would add up to 50 ms to what we measure.
    waiter = threading.Thread(target=supervisor.wait, daemon=True)
    waiter.start()
    while (left := deadline - time.monotonic()) > 0 and waiter.is_alive() and not should_stop():
        waiter.join(min(left, _POLL_SECONDS))
    return supervisor.returncode
