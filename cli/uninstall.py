"""`ctx-stats uninstall`: take the hooks out, stop the daemon and, if asked, delete the data."""

import argparse
import contextlib
import glob
import json
import os
import sys
from pathlib import Path

from ..daemon import control
from ..errors import UserError
from ..files import DRAFT_SUFFIX, remove_with_drafts
from ..hooks import registration, settings, statusline
from ..paths import DAMAGED_STORES, Paths
from . import mcp_setup
from .project_names import check_folder
from .runtime import wiring

_OWED = (
    "A team's server has not yet been told of sessions that you forgot. After a purge it never "
    "will be: run `ctx-stats team push` first."
)


def configure(parser: argparse.ArgumentParser) -> None:
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument(
        "--project",
        nargs="?",
        const=".",
        metavar="FOLDER",
        help="take the hooks out of only this project's settings",
    )
    scope.add_argument("--purge", action="store_true", help="also delete all recorded data")
    parser.add_argument("--yes", "-y", action="store_true", help="purge without asking")


def run(args: argparse.Namespace) -> int:
    paths = Paths.from_environment()
    if args.project is not None:
        check_folder(args.project, paths)
        _leave_project(paths, Path(os.path.abspath(os.path.expanduser(args.project))))
        return 0
    if args.purge and paths.team_owed.exists():
        print(_OWED, file=sys.stderr)
    if args.purge and not args.yes:
        _confirm(paths)
    # Settings that can't be changed must not keep the rest from going.
    problems = _unregister_everywhere(paths)
    _stop_recording(paths)
    if args.purge:
        _purge(paths)
    elif paths.database.exists():
        print(f"The data stays in {paths.state}. `ctx-stats uninstall --purge` deletes it.")
    if problems:
        raise UserError("\n".join([*problems, "Hooks of ours that are left there do nothing."]))
    return 0


def _leave_project(paths: Paths, project: Path) -> None:
    mcp_setup.leave_project(project)
    wiring.leave_project(paths, project)
    file = settings.local_settings(project)
    if not registration.unregister(paths, file):
        print(f"{file} has no hook of ours.")
        return
    print(f"Removed our hooks from {file}")
    others = list(filter(registration.is_registered, registration.known_files(paths)))
    for other in others:
        print(f"Still recording through {other}")
    if not others:
        _stop_recording(paths)


def _unregister_everywhere(paths: Paths) -> list[str]:
    problems = mcp_setup.leave_everywhere(paths)
    # Tried as well in case the ledger was lost.
    here = settings.local_settings(Path.cwd())
    for file in dict.fromkeys([*registration.known_files(paths), here]):
        try:
            if registration.unregister(paths, file):
                print(f"Removed our hooks from {file}")
        except UserError as error:
            problems.append(str(error))
    return problems


def _stop_recording(paths: Paths) -> None:
    # The script goes first: a session that is still open would start the daemon again.
    scripts = (paths.hook_script, paths.status_script, paths.status_program)
    runtime = (paths.runtime_script, paths.runtime_program, paths.runtime_switches)
    for file in (*scripts, *runtime, paths.launch_stamp):
        _delete(file)
    print("Stopped the daemon." if control.stop(paths) else "The daemon was not running.")


def _confirm(paths: Paths) -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise UserError(
            f"--purge deletes all that was recorded in {paths.state}, and there is no terminal "
            "to ask on. Nothing was changed. Add --yes to go ahead."
        )
    print(f"Delete all that was recorded in {paths.state}? [y/N] ", end="", file=sys.stderr)
    sys.stderr.flush()
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UserError("Nothing was changed.")


def _purge(paths: Paths) -> None:
    """Delete by name, since CTX_STATS_HOME may be a folder that holds other things."""
    ours = {
        paths.spool: ["*.json"],
        paths.recovering: ["store.db*", "working-copy.db*", f"{DAMAGED_STORES}*"],
        paths.summaries: _summary_patterns(paths.summaries),
        registration.backups(paths): ["settings*-????????.json"],
        paths.runtime: [f"{'[0-9a-f]' * 12}.*", "routing.last-good", "call-*", "skills-*"],
        paths.team: [
            f"{paths.team_ledger.name}*",
            paths.team_owed.name,
            "otlp-*.db*",
            "otlp.lock",
            "clickhouse.lock",
        ],
    }
    if paths.socket_folder_is_ours():
        ours[paths.socket.parent] = [paths.socket.name, paths.runtime_socket.name]
    for folder, patterns in ours.items():
        _delete_matching(folder, patterns)
    stores = (paths.database.name, f"{paths.database.name}.new", DAMAGED_STORES)
    names = [name + suffix for name in stores for suffix in ("", "-wal", "-shm", "-journal")]
    names += [paths.log.name, f"{paths.log.name}.[0-9]", f"{paths.launch_stamp.name}.[0-9]*"]
    names += [paths.lock.name, paths.lease.name, paths.spool_full.name, paths.dropped.name]
    names += [paths.sent_alerts.name, paths.opened_page.name, statusline.SEEN, statusline.BOARD]
    _delete_matching(paths.state, names)
    remove_with_drafts(paths.project_choices)
    print(f"Deleted the data in {paths.state}")
    if paths.config.exists():
        print(f"Your configuration stays in {paths.config}")


def _summary_patterns(folder: Path) -> list[str]:
    """A summary is known by its JSON half: `summaries` is a name that anyone might use."""
    patterns = []
    for file in folder.glob("*.json"):
        with contextlib.suppress(OSError, ValueError):
            content = json.loads(file.read_bytes())
            if isinstance(content, dict) and content.keys() >= {"schema", "session", "signals"}:
                patterns += [glob.escape(file.name), glob.escape(file.stem) + ".md"]
    return patterns


def _delete_matching(folder: Path, patterns: list[str]) -> None:
    for pattern in [*patterns, f".*{DRAFT_SUFFIX}"]:
        for file in list(folder.glob(pattern)):
            _delete(file)
    with contextlib.suppress(OSError):
        folder.rmdir()


def _delete(file: Path) -> None:
    try:
        file.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Can't delete {file}: {error.strerror}. Delete it by hand.") from error
