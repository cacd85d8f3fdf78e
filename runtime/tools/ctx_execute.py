"""`ctx_execute`: run some code, and return no more of its output than is needed.

Each call starts afresh in the client's folder, with no input. Everything that the code started is
ended when it exits, times out or is cancelled. Another user's process can't be ended, and on macOS
one that detaches itself at once can escape.
"""

import os
import select
import shlex
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from sqlite3 import Connection
from typing import IO, Annotated, Literal

from msgspec import Meta

from ...core.errors import UserError
from ...core.processes import ProcessResult, run_on_streams
from ...events.measures import content_hash
from ..digests.hook import digest_output
from ..routing.hook import block_reason
from ..storage import captures
from ..storage.captures import CaptureKind
from ..storage.database import DATABASE_ERRORS
from .call import Arguments, ToolCall, ToolResponse, refuse_if

_MAX_CODE_BYTES = 128 * 1024 - 1  # Linux takes no longer argument.
_MAX_ANSWER_CHARS = 24_000
# The client cuts the middle out of a longer error, where our handle could be.
_MAX_ERROR_CHARS = 9_500
_DEFAULT_TIMEOUT_SECONDS = 120
_PROGRAMS = {
    "shell": (("bash", "sh"), ("-c",)),
    "python": (("python3", "python"), ("-u", "-c")),
    "javascript": (("node",), ("-e",)),
}

MAX_OUTPUT_BYTES = 64_000_000
KEPT_BYTES_PER_END = 4_000_000

_READ_BYTES = 1 << 16
_BINARY_SHARE = 0.1

_REPEAT_SECONDS = 600
_MIN_REPEAT_CHARS = 1_000
_REPEAT_TAIL_LINES = 3
_REPEAT_TAIL_CHARS = 300


class ExecuteArguments(Arguments, frozen=True):
    code: str
    language: Literal["shell", "python", "javascript"] = "shell"
    timeout_s: Annotated[float, Meta(gt=0, le=1800)] | None = None


class RepeatDetector:
    """Shortens the output of code that printed just the same a moment ago.

    The server can't tell whether the caller saw that: it may be a subagent, or have been compacted.
    So the short answer has a handle and the last lines, and one more run gets it all again.
    """

    def __init__(self) -> None:
        self._shown: dict[str, tuple[str, float]] = {}
        self._lock = threading.Lock()

    def brief(
        self, db: Connection, call: ToolCall, code: str, source: str, text: str
    ) -> str | None:
        """Return the short answer for a repeat, or None if the text is to be shown."""
        if len(text) < _MIN_REPEAT_CHARS or not self._is_repeat(call, code, text):
            return None
        capture = captures.save(db, call.session, CaptureKind.OUTPUT, source, text, call.now)
        lines = capture.text.split("\n")
        end = "\n".join(lines[-_REPEAT_TAIL_LINES:])[-_REPEAT_TAIL_CHARS:]
        where = f"all {len(lines)} lines: ctx_read {capture.handle}"
        return f"[Same output as this code's last run; {where}] It ends:\n{end}"

    def _is_repeat(self, call: ToolCall, code: str, text: str) -> bool:
        run, output = content_hash(f"{call.session}\0{code}"), content_hash(text)
        with self._lock:
            since = call.now - _REPEAT_SECONDS
            self._shown = {key: last for key, last in self._shown.items() if last[1] > since}
            if self._shown.pop(run, ("", 0))[0] == output:
                return True
            self._shown[run] = (output, call.now)
            return False


def execute(repeats: RepeatDetector, call: ToolCall, args: ExecuteArguments) -> ToolResponse:
    command = _command_line(args)
    shell = args.code if args.language == "shell" else ""
    # For the other languages, a rule can only forbid the interpreter.
    refuse_if(call.permissions.refusal_to_run(shell or shlex.join(command), call.folder))
    milliseconds = args.timeout_s and round(args.timeout_s * 1000)
    refuse_if(call.permissions.refusal_of_parameters("Bash", command=shell, timeout=milliseconds))
    refuse_if(block_reason(call.workspace, shell, call.folder))
    failure, output = _run(call, command, args.timeout_s or _DEFAULT_TIMEOUT_SECONDS)
    max_chars = _MAX_ERROR_CHARS if failure else _MAX_ANSWER_CHARS
    shown = _cut(output, max_chars, "")
    if call.workspace.config.store.text and output:
        # The code has run, so its output must get through even if the database fails.
        try:
            with call.workspace.db() as db:
                brief = repeats.brief(db, call, args.code, shell, output)
                shown = brief or _digest_or_cut(db, call, shell, output, max_chars)
        except DATABASE_ERRORS as error:
            shown += f"\n[Not digested, since the output could not be stored: {error}]"
    text = "\n".join(filter(None, [failure, shown])) or "(no output)"
    return ToolResponse(text, failed=bool(failure))


def _command_line(args: ExecuteArguments) -> list[str]:
    if "\0" in args.code or len(args.code.encode(errors="replace")) > _MAX_CODE_BYTES:
        raise UserError("The code holds a NUL or is over 128 KB. Put it in a file, and run that.")
    programs, options = _PROGRAMS[args.language]
    program = next(filter(shutil.which, programs), None)
    if program is None:
        raise UserError(f"{programs[0]} is not on the PATH. Use another language.")
    # The space keeps code that starts with a dash from being taken for an option.
    return [program, *options, " " + args.code if args.code.startswith("-") else args.code]


def _run(call: ToolCall, command: list[str], timeout: float) -> tuple[str, str]:
    """Run the command. Return a line on how it failed, if it did, and its output."""
    if not call.folder.is_dir():
        raise UserError(f"{call.folder} is gone, so there is no folder to run in. Use Bash.")
    output = _OutputBuffer()

    def should_stop() -> bool:
        return call.is_cancelled() or output.is_over_the_cap

    with output.pipe() as sink:
        streams = (subprocess.DEVNULL, sink, sink)
        finished = run_on_streams(command, call.folder, None, timeout, streams, should_stop)
    return _failure_line(finished, output, timeout), output.text


class _OutputBuffer:
    """Collects output through a pipe, keeping its two ends, so none reaches the disk unredacted."""

    def __init__(self) -> None:
        self._start, self._end = bytearray(), bytearray()
        self._size = 0

    @property
    def is_over_the_cap(self) -> bool:
        return self._size > MAX_OUTPUT_BYTES

    @contextmanager
    def pipe(self) -> Iterator[IO[bytes]]:
        """Yield the end to write to. The text is complete once the block is left."""
        with _pipe() as (source, sink), _pipe() as (stopped, stop):
            reader = threading.Thread(target=self._drain, args=(source, stopped), daemon=True)
            reader.start()
            try:
                yield sink
            finally:
                # Don't wait for the pipe to close: a process that we can't end may hold it.
                stop.close()
                reader.join()

    def _drain(self, source: IO[bytes], stopped: IO[bytes]) -> None:
        while not self.is_over_the_cap and source in select.select([source, stopped], [], [])[0]:
            chunk = os.read(source.fileno(), _READ_BYTES)
            self._size += len(chunk)
            room = KEPT_BYTES_PER_END - len(self._start)
            self._start += chunk[:room]
            self._end += chunk[room:]
            del self._end[:-KEPT_BYTES_PER_END]

    @property
    def text(self) -> str:
        lost = self._size - len(self._start) - len(self._end)
        # Worded as an error, so that a digest keeps it.
        gap = f"\n[Error: the output is over the cap; {lost:,} bytes are lost]\n" if lost else ""
        text = (self._start + gap.encode() + self._end).decode(errors="replace").rstrip("\n")
        # Either alone can be text: `find -print0`, or an older encoding.
        if "\0" in text and text.count("\ufffd") > len(text) * _BINARY_SHARE:
            return f"[{self._size:,} bytes of binary output, not shown. Send it to a file.]"
        return text


def _failure_line(finished: ProcessResult, output: _OutputBuffer, timeout: float) -> str:
    """Return how a process failed, or "". The first words are those of the client's Bash."""
    if output.is_over_the_cap:
        return f"Ended for printing over {MAX_OUTPUT_BYTES // 1_000_000} MB. Send it to a file."
    if finished.timed_out:
        return f"Timed out after {timeout:g} s, and was ended. Raise timeout_s."
    if finished.exit_status is None:
        return "Cancelled, and was ended."
    return f"Exit code {finished.exit_status}" if finished.exit_status else ""


def _digest_or_cut(db: Connection, call: ToolCall, shell: str, output: str, max_chars: int) -> str:
    shown = digest_output(db, call.session, shell, output, call.now)
    if len(shown) <= max_chars:
        return shown
    # A digest that is too long gets a handle of its own: no failure in it is lost.
    capture = captures.save(db, call.session, CaptureKind.OUTPUT, shell, shown, call.now)
    return _cut(capture.text, max_chars, capture.handle)


def _cut(text: str, max_chars: int, handle: str) -> str:
    """Cut the middle out of a long text, and say how to read it."""
    if len(text) <= max_chars:
        return text
    start, end = text[: max_chars // 2], text[-max_chars // 2 :]
    # Whole lines, where there are any: half of a number reads as another number.
    start, end = start.rpartition("\n")[0] or start, end.partition("\n")[2] or end
    first = text.count("\n", 0, len(start) + 1) + 1
    last = text.count("\n", 0, len(text) - len(end) - 1) + 1
    way = f"ctx_read {handle}" if handle else "not kept, so print less"
    return f"{start}\n[… cut, lines {first}-{last}: {way}]\n{end}"


@contextmanager
def _pipe() -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb") as sink:
        yield source, sink
