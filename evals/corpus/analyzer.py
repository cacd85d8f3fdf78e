"""Run the user's analyzer on one input, with limits on its time and output."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path

from msgspec import Struct

from ...core.errors import UserError
from ...core.processes import run_in_group
from ...core.sanitize import one_line
from ...core.userfiles import parse_json

_MAX_OUTPUT_MB = 8
_MAX_QUOTED = 200


class AnalyzerOutput(Struct, frozen=True):
    """The JSON that the analyzer printed, or what went wrong."""

    seconds: float
    value: object = None
    problem: str | None = None


class Analyzer:
    def __init__(self, command: str, timeout: float, good_exits: list[int]) -> None:
        try:
            words = shlex.split(command)
        except ValueError as error:
            raise UserError(f"Can't read the analyzer's command: {error}.") from error
        self._command = [os.path.expanduser(word) for word in words]
        if not words or not shutil.which(self._command[0]):
            raise UserError(
                f"The analyzer `{command}` does not begin with a program that can be run. "
                "No shell reads it. Give a script its interpreter: 'python3 analyzer.py'."
            )
        self._timeout, self._good_exits = timeout, {0, *good_exits}

    def analyze(self, given: Path) -> AnalyzerOutput:
        with tempfile.TemporaryDirectory(prefix="ctx-stats-") as scratch:
            out, errors = Path(scratch, "out"), Path(scratch, "errors")

            def flooded() -> bool:
                return out.stat().st_size + errors.stat().st_size > _MAX_OUTPUT_MB * 1_000_000

            words, here = [*self._command, str(given)], Path.cwd()
            finished = run_in_group(
                words, here, None, self._timeout, stdout=out, stderr=errors, should_stop=flooded
            )
            if flooded():
                problem = f"printed more than {_MAX_OUTPUT_MB} MB."
            elif finished.exit_status is None:
                problem = f"did not finish in {self._timeout:g} s."
            elif finished.exit_status not in self._good_exits:
                problem = f"exited with {finished.exit_status}{_last_line(errors)}"
            else:
                try:
                    return AnalyzerOutput(finished.seconds, parse_json(out.read_bytes()))
                except ValueError:
                    printed = one_line(finished.output, _MAX_QUOTED)
                    problem = f"printed what is not JSON: {printed}"
                    problem = problem if printed else f"printed no JSON{_last_line(errors)}"
        return AnalyzerOutput(finished.seconds, problem=f"The analyzer {problem}")


def _last_line(errors: Path) -> str:
    lines = errors.read_text("utf-8", "replace").strip().splitlines()
    return f": {one_line(lines[-1], _MAX_QUOTED)}" if lines else "."
