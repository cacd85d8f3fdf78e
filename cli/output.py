"""Where a document goes: to standard output, to a file, or to the browser."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..errors import UserError
from .asking import warn

_SPELLINGS = {"htm": "html", "markdown": "md", "ndjson": "jsonl"}


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", "-o", type=_file, metavar="PATH", help="default: print it")
    parser.add_argument("--open", action="store_true", help="open the page in a browser")


def chosen_format(args: argparse.Namespace, formats: tuple[str, ...], default: str) -> str:
    """By --format, the ending of --output, or --open."""
    ending = args.output.suffix[1:].lower() if args.output else ""
    ending = _SPELLINGS.get(ending, ending)
    implied = ending if ending in formats else "html" if args.open else default
    kind: str = args.format or implied
    if args.open and kind != "html":
        raise UserError(f"--open is for the page, not for {kind}. Use --format html.")
    return kind


@contextmanager
def delivered(args: argparse.Namespace) -> Iterator[BinaryIO]:
    output: Path | None = args.output
    if output is None and args.open:
        # In a folder that only the user can read, since a page quotes the session.
        output = Path(tempfile.mkdtemp(prefix="ctx-stats-"), "report.html")
    if output is None:
        yield sys.stdout.buffer
        return
    try:
        output.expanduser().parent.mkdir(parents=True, exist_ok=True)
        with output.expanduser().open("wb") as out:
            yield out
    except OSError as error:
        raise UserError(f"Can't write {output}: {error.strerror}.") from error
    warn(f"wrote {output}")
    if args.open:
        _open_in_browser(output)


def _file(text: str) -> Path | None:
    return None if text == "-" else Path(text)


def _open_in_browser(page: Path) -> None:
    import webbrowser

    if not webbrowser.open(Path(os.path.abspath(page.expanduser())).as_uri()):
        warn("found no browser. Open that file yourself, or set BROWSER.")
