"""The installed copies of our scripts, and the command line by which the settings run the hook."""

import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ctxstats.core.files import write_private
from ctxstats.core.paths import Paths

# Sourced, which saves starting a second shell. Tested first, because `.` on a missing file
# exits 2, and the client takes that for a refusal.
SOURCE_SCRIPT = '; [ ! -r "$f" ] || . "$f"'
_OURS = re.compile(r"f=.*/record\.sh'?" + re.escape(SOURCE_SCRIPT), re.DOTALL)
_OURS_BY_HAND = re.compile(r"""((/bin/)?sh |\. )?["']?[^;&|]*/ctx-stats/record\.sh["']?""")
_ANSWERING = re.compile(r"e=\w+ f=.*/answer\.sh'?" + re.escape(SOURCE_SCRIPT), re.DOTALL)


def hook_command(paths: Paths) -> str:
    """The same in every scope, since the client runs equal commands only once."""
    return f"f={shlex.quote(str(paths.hook_script))}{SOURCE_SCRIPT}"


def is_recorder_hook(command: str) -> bool:
    """Whether a command runs our script, in this state folder or an earlier one."""
    return bool(_OURS.fullmatch(command) or _OURS_BY_HAND.fullmatch(command))


def runtime_hook_command(paths: Paths, event: str) -> str:
    """That of the runtime's hook."""
    return f"e={event} f={shlex.quote(str(paths.runtime_script))}{SOURCE_SCRIPT}"


def is_runtime_hook(command: str) -> bool:
    return bool(_ANSWERING.fullmatch(command))


def install_recorder(paths: Paths, launch: Sequence[str]) -> None:
    """Copy the script with this installation's paths in it, so that it reads no variable."""
    _copy(paths.hook_script, _words(paths, launch))


def launches(paths: Paths, launch: Sequence[str]) -> bool:
    """Whether the installed script starts the daemon by this command."""
    return os.fsencode(shlex.join(launch)) in paths.hook_script.read_bytes()


def _words(paths: Paths, launch: Sequence[str]) -> dict[str, Sequence[str]]:
    return {
        "spool": [str(paths.spool)],
        "full": [str(paths.spool_full)],
        "dropped": [str(paths.dropped)],
        "lease": [str(paths.lease)],
        "stamp": [str(paths.launch_stamp)],
        "script": [str(paths.hook_script)],
        "launch": launch,
    }


def install_status_line(paths: Paths) -> None:
    """Any Python will do for it, and one outside a virtual environment outlives an upgrade."""
    _copy(paths.status_program, {})
    words = {"python": [os.path.realpath(sys.executable)], "spare": [sys.executable]}
    _copy(paths.status_script, words | {"program": [str(paths.status_program)]})


def _copy(target: Path, words: Mapping[str, Sequence[str]]) -> None:
    write_private(target, os.fsencode(fill_template(target.name, words)))


def fill_template(name: str, words: Mapping[str, Sequence[str]]) -> str:
    template = (Path(__file__).parents[1] / "scripts" / name).read_text(encoding="utf-8")
    return re.sub(r"'@(\w+)@'", lambda found: shlex.join(words[found[1]]), template)
