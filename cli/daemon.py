"""`ctx-stats daemon`: run, start or stop the daemon, or show its status."""

import argparse
import time

from ..core.formatting import iso_timestamp, time_span
from ..core.paths import Paths
from ..daemon import control
from . import options
from .console import print_json

_ACTIONS = {
    "run": "stay in the foreground, for systemd or launchd",
    "start": "start one in the background, unless one answers",
    "stop": "stop it; the next hook starts it again",
    "status": "say whether one answers",
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    parsers = {name: actions.add_parser(name, help=text) for name, text in _ACTIONS.items()}
    options.add_json(parsers["status"])


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    if args.action == "run":
        from ..daemon.service import run_in_foreground

        run_in_foreground(paths)
    elif args.action == "start":
        print(f"The daemon is running (pid {control.start(paths).pid}).")
    elif args.action == "stop":
        print("Stopped the daemon." if control.stop(paths) else "The daemon was not running.")
    else:
        _show_status(paths, args.json)


def _show_status(paths: Paths, as_json: bool) -> None:
    hello = control.status(paths)
    if as_json:
        print_json(
            running=hello is not None,
            pid=hello.pid if hello else None,
            version=hello.version if hello else None,
            started_at=iso_timestamp(hello.started_at) if hello else None,
            state_folder=str(paths.state),
        )
    elif hello:
        running_for = time_span(time.time() - hello.started_at)
        print(f"The daemon {hello.version} has run for {running_for} (pid {hello.pid}).")
        print(f"Its data and log are in {paths.state}")
    else:
        print(
            "The daemon is not running. The next hook starts it, as does `ctx-stats daemon start`."
        )
