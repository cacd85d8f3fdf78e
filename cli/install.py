"""`ctx-stats install`: register the hooks and start the daemon."""

import argparse
import difflib
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ..daemon import control
from ..errors import UserError
from ..hooks import client, entries, health, registration, script, settings, status_entry
from ..paths import Paths, log_folders
from ..protocol import Import
from . import mcp_setup
from .asking import perform
from .project_names import check_folder
from .runtime import wiring


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--project",
        nargs="?",
        const=".",
        metavar="FOLDER",
        help="register the hooks for this project alone, in its .claude/settings.local.json",
    )
    parser.add_argument(
        "--statusline",
        action="store_true",
        help="also set up the status line; one that you have keeps working, above ours",
    )
    mcp_setup.add_option(parser)
    parser.add_argument(
        "--dry-run", action="store_true", help="show the change to the settings, and make none"
    )


def run(args: argparse.Namespace) -> int:
    paths = Paths.from_environment()
    check_folder(args.project or ".", paths)
    project = Path(os.path.abspath(os.path.expanduser(args.project or ".")))
    if not project.is_dir():
        raise UserError(f"{project} is not a folder. Give --project the project's folder.")
    file = settings.user_settings() if args.project is None else settings.local_settings(project)
    version = client.installed_version()
    wanted = entries.handlers(script.hook_command(paths), version)
    status_line = partial(_with_status_line, paths, args, project)
    # First, so that settings which can't be read stop us before anything is written.
    before, after = registration.preview(file, wanted, status_line)
    mcp_setup.install(args, project)
    if args.dry_run:
        _show_change(paths, file, before, after)
        return 0

    paths.create()
    script.install(paths, control.launch_command(paths))
    # Always, since other settings files may run it too and an upgrade must reach them.
    script.install_status_line(paths)
    _register(paths, file, wanted, status_line)
    wiring.repair(paths, version)
    if args.statusline:
        print("The status line is set up. If you had one, it shows above ours.")
    if version is None:
        print(
            "Claude Code's version is unknown, so only the hooks that older versions also take\n"
            "were added. Run `ctx-stats install` again once `claude` is on your PATH."
        )
    for obstacle in health.obstacles(project):
        print(f"Note: {obstacle.file} {obstacle.problem}. {obstacle.fix}")
    print(f"The daemon is running (pid {control.start(paths).pid}), with data in {paths.state}")
    if args.project is None:
        folders = [os.fsencode(folder) for folder in log_folders()]
        if perform(paths, Import(folders, follow=True, wait=False)).count:
            print(
                "Reading past sessions in the background. `ctx-stats import` shows how far it is."
            )
    else:
        print("Only `ctx-stats import` reads sessions that the hooks did not see.")
    return 0


def _with_status_line(paths: Paths, args: argparse.Namespace, project: Path, text: str) -> str:
    """One that is there is repaired, whether or not it was asked for again."""
    if not (args.statusline or status_entry.is_present(text)):
        return text
    inherited = None if args.project is None else status_entry.inherited_by(project)
    return status_entry.add(text, paths.status_script, inherited)


def _register(
    paths: Paths, file: Path, wanted: Mapping[str, entries.Handler], also: registration.Edit
) -> None:
    existed = file.exists()
    before, with_hooks = registration.preview(file, wanted)
    if not registration.register(paths, file, wanted, also):
        print(f"The hooks in {file} are up to date.")
        return
    done = "Changed the status line" if before == with_hooks else f"Registered {len(wanted)} hooks"
    print(f"{done} in {file}")
    if existed:
        print(f"Its earlier text is in {settings.backup_of(file, registration.backups(paths))}")


def _show_change(paths: Paths, file: Path, before: str | None, after: str) -> None:
    if before == after:
        print(f"The hooks in {file} are up to date.")
    else:
        print(f"Would change {file}:")
        # With no context lines, which could show a key from the settings' `env`.
        lines = difflib.unified_diff((before or "").splitlines(), after.splitlines(), n=0)
        for line in list(lines)[2:]:
            print(line.rstrip("\n").encode(errors="replace").decode())
    print(f"Would write {paths.hook_script} and start the daemon. Nothing was changed.")
