"""The daemon's own log: rotated, private and redacted."""

import logging
from logging.handlers import RotatingFileHandler

from ..events.redaction import redact
from ..paths import Paths


class _Redacting(logging.Formatter):
    """An exception can quote the text that caused it."""

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def start_logging(paths: Paths, *, also_to_stderr: bool) -> None:
    handlers: list[logging.Handler] = [
        RotatingFileHandler(
            paths.log, maxBytes=1_000_000, backupCount=2, encoding="utf-8", errors="replace"
        )
    ]
    if also_to_stderr:
        handlers.append(logging.StreamHandler())
    for handler in handlers:
        handler.setFormatter(_Redacting("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.INFO, handlers=handlers, force=True)
    logging.getLogger("watchfiles").setLevel(logging.WARNING)
