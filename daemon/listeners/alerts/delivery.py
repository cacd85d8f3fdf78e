"""Running the user's command or a desktop notice, beside the daemon and never in its way."""

import atexit
import json
import logging
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial

from ctxstats.core.config import AlertSettings
from ctxstats.core.sanitize import one_line
from ctxstats.daemon.listeners.alerts.rules import Alert

logger = logging.getLogger(__name__)

_LONGEST_VALUE = 500
_SECONDS_AT_EXIT = 1
_APPLE_SCRIPT = 'display notification (system attribute "CTX_ALERT_MESSAGE") with title "ctx-stats"'


def deliver(alert: Alert, rules: AlertSettings) -> None:
    fields = _fields(alert)
    if rules.command:
        _start("alerts.command", ["/bin/sh", "-c", rules.command], fields, rules.timeout_seconds)
    if rules.desktop:
        notice = _notice(alert.message)
        _start(notice[0], notice, fields, rules.timeout_seconds)


def _notice(message: str) -> list[str]:
    if sys.platform == "darwin":
        return ["osascript", "-e", _APPLE_SCRIPT]
    return ["notify-send", "--app-name=ctx-stats", "ctx-stats", message]


def _fields(alert: Alert) -> dict[str, str | None]:
    session = alert.session
    fields = {
        "kind": alert.kind,
        "message": alert.message,
        "session": session.id if session else None,
        "title": session.title if session else None,
        "project": session.project if session else None,
        "detail": alert.detail,
    }
    return {name: text and one_line(text, _LONGEST_VALUE) for name, text in fields.items()}


def _start(name: str, command: list[str], fields: dict[str, str | None], timeout: float) -> None:
    threading.Thread(target=_run, args=(name, command, fields, timeout), daemon=True).start()


def _run(name: str, command: list[str], fields: dict[str, str | None], timeout: float) -> None:
    own = {f"CTX_ALERT_{key.upper()}".encode(): (v or "").encode() for key, v in fields.items()}
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            # What it prints may quote a session, which `store forget` could not take out of a log.
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={**os.environb, **own},
            cwd=os.path.expanduser("~"),
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        logger.warning("Could not run %s: %s", name, error)
        return
    end_with_daemon = atexit.register(partial(_end, process, _SECONDS_AT_EXIT))
    try:
        process.communicate(json.dumps(fields).encode() + b"\n", timeout)
        if process.returncode:
            logger.warning("%s exited with %d", name, process.returncode)
    except subprocess.TimeoutExpired:
        _end(process, 0)
        logger.warning("%s was ended after %g s", name, timeout)
    finally:
        atexit.unregister(end_with_daemon)


def _end(process: subprocess.Popen[bytes], patience: float) -> None:
    """With its children."""
    try:
        process.wait(patience)
    except subprocess.TimeoutExpired:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
