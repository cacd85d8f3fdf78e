"""Answers the runtime's hooks: `python -m ctxstats.runtime.hook_server MODE STATE CONFIG_FOLDER`.

`alone` answers the one payload on standard input. `serve` answers on a socket until its standard
input closes.
"""

import logging
import os
import sys
from functools import partial
from pathlib import Path

from ctxstats.core.paths import Paths
from ctxstats.hooks.send_reports import send_reports
from ctxstats.runtime.desk import Desk
from ctxstats.runtime.server_control import wait_for_cold_start
from ctxstats.store.log_file import log_to_file


def answer_alone(paths: Paths) -> None:
    reply = Desk(paths).reply(os.environ.get("CLAUDE_PROJECT_DIR", ""), sys.stdin.buffer.read())
    # First, so that a full disk costs only the reports.
    sys.stdout.buffer.write(reply.printed)
    sys.stdout.buffer.flush()
    send_reports(paths, reply.reports, sync=False)
    if reply.needs_daemon:
        wait_for_cold_start(paths)


def serve(paths: Paths) -> None:
    from ctxstats.daemon.settings_stamp import settings_stamp
    from ctxstats.runtime.serving import Server

    desk = Desk(paths, partial(settings_stamp, paths))
    Server(paths, desk, partial(send_reports, paths, sync=False)).run(
        until_closed=sys.stdin.fileno()
    )


def main(mode: str, state: str, config_folder: str) -> int:
    os.umask(0o077)
    paths = Paths(Path(state), Path(config_folder))
    with log_to_file(paths):
        try:
            {"alone": answer_alone, "serve": serve}[mode](paths)
        except Exception:
            logging.exception("The runtime could not answer")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
