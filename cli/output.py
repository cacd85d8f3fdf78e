"""Send a command's output to standard output, to a file, or to the browser."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..core.errors import UserError
from ..core.files import DRAFT_SUFFIX, write_error
from ..core.paths import Paths
from .console import warn

_SPELLINGS = {"htm": "html", "markdown": "md", "ndjson": "jsonl"}


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output", "-o", type=_output_path, metavar="PATH", help="default: print it"
    )
    parser.add_argument("--open", action="store_true", help="open the page in a browser")


def chosen_format(args: argparse.Namespace, formats: tuple[str, ...], default: str) -> str:
    """Return the format that --format, the ending of --output, or --open asks for."""
    ending = args.output.suffix[1:].lower() if args.output else ""
    ending = _SPELLINGS.get(ending, ending)
    implied = ending if ending in formats else "html" if args.open else default
    kind: str = args.format or implied
    if args.open and kind != "html":
        raise UserError(f"--open is for the page, not for {kind}. Use --format html.")
    return kind


@contextmanager
def open_output(args: argparse.Namespace) -> Iterator[BinaryIO]:
    """Yield the stream that --output and --open ask for, then open the page if asked."""
    output: Path | None = args.output
    if output is None and args.open:
        # A page quotes its session, so it goes where `store forget` and `--purge` find it.
        paths = Paths.from_environment()
        paths.create()
        output = paths.opened_page
    if output is None:
        yield sys.stdout.buffer
        return
    with replace_user_file(output) as out:
        yield out
    if args.output is None:
        output.chmod(0o600)
    warn(f"wrote {output}")
    if args.open:
        _open_in_browser(output)


@contextmanager
def replace_user_file(file: Path) -> Iterator[BinaryIO]:
    """Yield a stream to a file that the user named. The old file stays until all is written."""
    try:
        if file.exists() and not file.is_file():
            with file.open("wb") as out:  # A pipe or a device, such as /dev/stdout.
                yield out
        else:
            with _atomic_write(Path(os.path.realpath(file))) as out:
                yield out
    except BrokenPipeError:
        raise
    except OSError as error:
        raise write_error(file, error) from error


@contextmanager
def _atomic_write(file: Path) -> Iterator[BinaryIO]:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name[:50]}.{os.urandom(4).hex()}{DRAFT_SUFFIX}")
    try:
        with draft.open("xb") as out:
            if os.path.lexists(file):
                file.open("ab").close()  # Fail if it is read-only, which a rename would ignore.
                draft.chmod(file.stat().st_mode & 0o777)
            yield out
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _output_path(text: str) -> Path | None:
    return None if text == "-" else Path(text).expanduser()


def _open_in_browser(page: Path) -> None:
    import webbrowser

    if not webbrowser.open(Path(os.path.abspath(page)).as_uri()):
        warn("found no browser. Open that file yourself, or set BROWSER.")
