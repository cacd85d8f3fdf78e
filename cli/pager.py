"""Send lines to the user's pager on a terminal, and plainly to anything else."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from io import StringIO
from itertools import chain

from rich.color import ColorSystem
from rich.console import Console
from rich.text import Text

from .console import warn

_DEFAULT = "less"


def page(lines: Iterable[Text], start_at: str | None = None) -> None:
    """Show the lines. `less` opens at the one that equals `start_at`, and others at the top."""
    if not sys.stdout.isatty():
        sys.stdout.writelines(line.plain.rstrip() + "\n" for line in lines)
        return
    command, lines = _pager(), iter(lines)
    is_less = bool(command) and os.path.basename(command[0]) == _DEFAULT
    before: list[Text] = []
    for line in lines if start_at and is_less else ():
        before.append(line)
        if line.plain == start_at:
            command.append(f"+{max(len(before) - 3, 1)}g")
            break
    encoded = _encoded(chain(before, lines))
    if command:
        _run([command[0], "-R", *command[1:]] if is_less else command, encoded)
    else:
        sys.stdout.writelines(encoded)


def can_open_at_a_line() -> bool:
    return sys.stdout.isatty() and [*map(os.path.basename, _pager(quiet=True)[:1])] == [_DEFAULT]


def _pager(*, quiet: bool = False) -> list[str]:
    """Return the pager's command, or nothing if there is none. An empty $PAGER asks for none."""
    chosen = os.environ.get("PAGER", _DEFAULT)
    with suppress(ValueError):
        command = shlex.split(chosen)
        if not command or shutil.which(command[0]):
            return command
    if "PAGER" in os.environ and not quiet:
        warn(f"can't run the pager in $PAGER, {chosen}, so this is printed without one.")
    return []


def _encoded(lines: Iterable[Text]) -> Iterable[str]:
    console, system = Console(file=StringIO()), ColorSystem.STANDARD
    is_plain = bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"
    for line in lines:
        line.rstrip()
        if is_plain:
            yield line.plain + "\n"
            continue
        # `render` leaves out the style of a line that has no spans.
        parts = Text.assemble(line).render(console)
        yield "".join(s.render(t, color_system=system) if s else t for t, s, _ in parts) + "\n"


def _run(command: list[str], lines: Iterable[str]) -> None:
    environment = {"LESS": "FRX", "LESSCHARSET": "utf-8", **os.environ}
    pager = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment)
    # Ctrl-C is the pager's: leaving before it would spoil the terminal.
    interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with suppress(BrokenPipeError), pager.stdin or open(os.devnull, "wb") as out:
            out.writelines(line.encode(errors="replace") for line in lines)
    finally:
        pager.wait()
        signal.signal(signal.SIGINT, interrupt)
