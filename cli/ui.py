"""`ctx-stats ui`: serve the web app on this machine, and open it."""

import argparse
import re
import signal
import tempfile
import threading
from pathlib import Path

from ..core.errors import UserError
from ..core.paths import Paths
from ..daemon import control
from .console import read_store, say, warn
from .savings import ThisMachine

EPILOG = "The address holds a secret that is new on each start. Ctrl-C closes the port."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-open", action="store_true", help="only print the address")
    text = "listen on this port of 127.0.0.1 (default: any free one)"
    parser.add_argument("--port", type=_port, default=0, metavar="N", help=text)


def run(args: argparse.Namespace) -> None:
    from ..web.server import Server

    paths = Paths.from_environment()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        Server(paths, args.port, ThisMachine(), warn) as server,
        tempfile.TemporaryDirectory(prefix="ctx-stats-ui-") as private,
    ):
        try:
            control.start(paths)
        except UserError as error:
            warn(str(error))
        with read_store(paths):
            server.start()
        print(server.address, flush=True)
        if not args.no_open:
            say("Only this address opens it. Ctrl-C ends it.")
            # Other users can read a browser's command line, so that names a private file.
            page = Path(private, "open.html")
            page.write_text(server.forwarding_page(), "utf-8")
            # A browser's command may not return until its window is closed.
            threading.Thread(target=_open, args=[page], daemon=True).start()
        server.wait()


def _open(page: Path) -> None:
    import webbrowser

    if not webbrowser.open(page.as_uri()):
        warn("found no browser. Open that address yourself, or set BROWSER.")


def _port(text: str) -> int:
    if not (re.fullmatch(r"[0-9]{1,5}", text) and int(text) <= 65_535):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)
