"""The writer's own log: rotated, private and redacted."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import RotatingFileHandler

from ctxstats.core.paths import Paths
from ctxstats.events.redaction import redact


class _Redacting(logging.Formatter):
    """An exception can quote the text that caused it."""

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def redact_own_log(paths: Paths) -> None:
    """Apply today's rules to the log's files, in place, since one is open for appending."""
    for file in paths.log.parent.glob(f"{paths.log.name}*"):
        with suppress(OSError):
            text = file.read_text("utf-8", "replace")
            if (redacted := redact(text)) != text:
                file.write_text(redacted, "utf-8")


@contextmanager
def own_log(paths: Paths, *, also_to_stderr: bool = False) -> Iterator[None]:
    file = RotatingFileHandler(
        paths.log, maxBytes=1_000_000, backupCount=2, encoding="utf-8", errors="replace", delay=True
    )
    handlers: list[logging.Handler] = [file, logging.StreamHandler()] if also_to_stderr else [file]
    logging.raiseExceptions = False  # Or a full disk would put a traceback on the user's screen.
    everything = logging.getLogger()
    logging.getLogger(__name__.partition(".")[0]).setLevel(logging.INFO)
    for handler in handlers:
        handler.setFormatter(_Redacting("%(asctime)s %(levelname)s %(message)s"))
        everything.addHandler(handler)
    try:
        yield
    finally:
        for handler in handlers:
            everything.removeHandler(handler)
            handler.close()
