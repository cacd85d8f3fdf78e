"""`ctx_execute`: run some code, and return no more of what it prints than is needed."""

import shlex
import shutil
import sqlite3
import subprocess
from typing import Annotated, Literal

from ctxstats.core.errors import UserError
from ctxstats.core.processes import ProcessResult, run_on_streams
from ctxstats.runtime import captures, routing
from ctxstats.runtime.digests import shortened
from ctxstats.runtime.tools.call import Arguments, Call, Result, refuse_if
from ctxstats.runtime.tools.printed import MOST_BYTES, Printed
from ctxstats.runtime.tools.repeats import Repeats
from msgspec import Meta

# Linux takes no longer argument.
_LONGEST_CODE = 128 * 1024 - 1
_LONGEST_ANSWER = 24_000
# The client cuts the middle out of a longer error, where our handle could be.
_LONGEST_ERROR = 9_500
_USUAL_SECONDS = 120
_PROGRAMS = {
    "shell": (("bash", "sh"), ("-c",)),
    "python": (("python3", "python"), ("-u", "-c")),
    "javascript": (("node",), ("-e",)),
}


class Execute(Arguments, frozen=True):
    code: str
    language: Literal["shell", "python", "javascript"] = "shell"
    timeout_s: Annotated[float, Meta(gt=0, le=1800)] | None = None


def execute(repeats: Repeats, call: Call, asked: Execute) -> Result:
    command = _command(asked)
    shell = asked.code if asked.language == "shell" else ""
    # For the other languages, a rule can only forbid the interpreter.
    refuse_if(call.permissions.against_running(shell or shlex.join(command), call.folder))
    milliseconds = asked.timeout_s and round(asked.timeout_s * 1000)
    refuse_if(call.permissions.against_parameters("Bash", command=shell, timeout=milliseconds))
    refuse_if(routing.against_running(call.site, shell, call.folder))
    ending, printed = _run(call, command, asked.timeout_s or _USUAL_SECONDS)
    longest = _LONGEST_ERROR if ending else _LONGEST_ANSWER
    shown = _cut(printed, longest, "")
    if call.site.config.store.text and printed:
        # The code has run, so its output must get through whatever ails the database.
        try:
            with call.site.db() as db:
                brief = repeats.brief(db, call, asked.code, shell, printed)
                shown = brief or _stored(db, call, shell, printed, longest)
        except (sqlite3.Error, OSError, UserError) as error:
            shown += f"\n[Not digested, since the output could not be stored: {error}]"
    return Result("\n".join(filter(None, [ending, shown])) or "(no output)", failed=bool(ending))


def _command(asked: Execute) -> list[str]:
    if "\0" in asked.code or len(asked.code.encode(errors="replace")) > _LONGEST_CODE:
        raise UserError("The code holds a NUL or is over 128 KB. Put it in a file, and run that.")
    programs, options = _PROGRAMS[asked.language]
    program = next(filter(shutil.which, programs), None)
    if program is None:
        raise UserError(f"{programs[0]} is not on the PATH. Use another language.")
    # The space keeps code that starts with a dash from being taken for an option.
    return [program, *options, " " + asked.code if asked.code.startswith("-") else asked.code]


def _run(call: Call, command: list[str], timeout: float) -> tuple[str, str]:
    """How it ended, and what it printed."""
    if not call.folder.is_dir():
        raise UserError(f"{call.folder} is gone, so there is no folder to run in. Use Bash.")
    printed = Printed()

    def should_stop() -> bool:
        return call.is_cancelled() or printed.is_over_the_cap

    with printed.pipe() as sink:
        streams = (subprocess.DEVNULL, sink, sink)
        finished = run_on_streams(command, call.folder, None, timeout, streams, should_stop)
    return _ending(finished, printed, timeout), printed.text


def _ending(finished: ProcessResult, printed: Printed, timeout: float) -> str:
    """Empty for a success. The first words are those of the client's Bash."""
    if printed.is_over_the_cap:
        return f"Ended for printing over {MOST_BYTES // 1_000_000} MB. Send it to a file."
    if finished.timed_out:
        return f"Timed out after {timeout:g} s, and was ended. Raise timeout_s."
    if finished.exit_status is None:
        return "Cancelled, and was ended."
    return f"Exit code {finished.exit_status}" if finished.exit_status else ""


def _stored(db: sqlite3.Connection, call: Call, shell: str, printed: str, longest: int) -> str:
    shown = shortened(db, call.session, shell, printed, call.now)
    if len(shown) <= longest:
        return shown
    # A digest that is too long gets a handle of its own: no failure in it is lost.
    capture = captures.keep(db, call.session, captures.Kind.OUTPUT, shell, shown, call.now)
    return _cut(capture.text, longest, capture.handle)


def _cut(text: str, longest: int, handle: str) -> str:
    if len(text) <= longest:
        return text
    start, end = text[: longest // 2], text[-longest // 2 :]
    # Whole lines, where there are any: half of a number reads as another number.
    start, end = start.rpartition("\n")[0] or start, end.partition("\n")[2] or end
    first = text.count("\n", 0, len(start) + 1) + 1
    last = text.count("\n", 0, len(text) - len(end) - 1) + 1
    way = f"ctx_read {handle}" if handle else "not kept, so print less"
    return f"{start}\n[… cut, lines {first}-{last}: {way}]\n{end}"
