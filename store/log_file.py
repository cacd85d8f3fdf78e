"""The log file of the daemon, the writer and the hook server: rotated, private and redacted."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import RotatingFileHandler

from ..core.paths import Paths
from ..events.redaction import redact


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))  # An exception can quote the text that caused it.


def redact_log_files(paths: Paths) -> None:
    """Redact the log files with the current rules, in place, since one is open for appending."""
    for file in paths.log.parent.glob(f"{paths.log.name}*"):
        with suppress(OSError):
            text = file.read_text("utf-8", "replace")
            if (redacted := redact(text)) != text:
                file.write_text(redacted, "utf-8")


@contextmanager
def log_to_file(paths: Paths, *, also_to_stderr: bool = False) -> Iterator[None]:
    file = RotatingFileHandler(
        paths.log, maxBytes=1_000_000, backupCount=2, encoding="utf-8", errors="replace", delay=True
    )
    handlers: list[logging.Handler] = [file, logging.StreamHandler()] if also_to_stderr else [file]
    logging.raiseExceptions = False  # A full disk must not print a traceback to the user.
    root = logging.getLogger()
    logging.getLogger(__name__.partition(".")[0]).setLevel(logging.INFO)
    for handler in handlers:
        handler.setFormatter(_RedactingFormatter("%(asctime)s %(levelname)s %(message)s"))
        root.addHandler(handler)
    try:
        yield
    finally:
        for handler in handlers:
            root.removeHandler(handler)
            handler.close()
