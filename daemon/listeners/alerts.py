"""Alerts: finding what calls for one, and running the user's command or a desktop notice for it.

Only what hooks or a running daemon saw counts, so an import sets off none.
"""

import atexit
import json
import logging
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from sqlite3 import Connection
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ...clients.registry import CLIENTS
from ...core.config import AlertKind, AlertSettings, Config
from ...core.files import write_private
from ...core.formatting import money
from ...core.paths import Paths
from ...core.sanitize import one_line
from ...events.measures import content_hash
from ...queries import spending
from ...queries.limits import limits_without_spenders
from ...queries.sessions import call_in_flight, hooked_sessions, short_id
from ...signals.report import Overview
from ...signals.states import State
from ...store.prune_plan import DAY
from ...store.sessions import findings_of
from ...views.cost_text import format_cost, marked_money
from ...views.limit_text import client_name, limit_line
from . import Listener
from .status_file import loop_ends_at

logger = logging.getLogger(__name__)

_FRESH_SECONDS = 600
_SETTLE_SECONDS = 3  # The hook and the log each tell of an error, and the later sets its time.
_MAX_FIELD_CHARACTERS = 500
_SECONDS_AT_EXIT = 1
_APPLE_SCRIPT = 'display notification (system attribute "CTX_ALERT_MESSAGE") with title "ctx-stats"'

_Sent = dict[str, float]  # When each sent alert may be forgotten, by its `_sent_key`.


class Alert(NamedTuple):
    kind: AlertKind
    key: str  # Identifies the alert within its kind and session, so that it is sent once.
    until: float  # When that key may be forgotten.
    message: str  # Only our own words and numbers, so it is safe on a command line.
    session: Overview | None = None
    detail: str | None = None  # Text from the session.


class Alerts(Listener):
    """The listener that sends each alert once, even across a restart of the daemon."""

    def __init__(self, paths: Paths) -> None:
        super().__init__(paths)
        self._started_at = time.time()

    def on_change(self, db: Connection, config: Config, now: float) -> None:
        rules = config.alerts
        if not (rules.command or rules.desktop):
            return
        due = {_sent_key(alert): alert for alert in due_alerts(db, rules, self._started_at, now)}
        if not due:
            return
        sent = {name: until for name, until in self._load().items() if until > now}
        # Save first: an alert lost in a crash is better than one that a full disk repeats for ever.
        self._save(sent, sent | {name: alert.until for name, alert in due.items()})
        for name, alert in due.items():
            if name not in sent:
                deliver(alert, rules)

    def on_session_forgotten(self, session: str, config: Config) -> None:
        sent, own = self._load(), content_hash(session)
        self._save(sent, {name: until for name, until in sent.items() if not name.startswith(own)})

    def _load(self) -> _Sent:
        try:
            return msgspec.json.decode(self._paths.sent_alerts.read_bytes(), type=_Sent)
        except (FileNotFoundError, msgspec.DecodeError):
            return {}

    def _save(self, before: _Sent, after: _Sent) -> None:
        if after != before:
            write_private(self._paths.sent_alerts, json.dumps(after).encode())


def _sent_key(alert: Alert) -> str:
    """Return the alert's key in the file of sent alerts, which holds hashes and no text."""
    session = content_hash(alert.session.id) if alert.session else ""
    return f"{session}/{alert.kind}/{content_hash(alert.key)}"


def due_alerts(db: Connection, rules: AlertSettings, since: float, now: float) -> list[Alert]:
    """Return every alert that applies now, sent or not. `since` is when the daemon started."""
    sessions = hooked_sessions(db, now - _FRESH_SECONDS - rules.waiting_seconds, ended=True)
    alerts = list(_limits_near(db, rules, since, now))
    if sessions:
        alerts += _day_over_budget(db, rules, now)
    for session in sessions:
        alerts += _session_alerts(db, session, rules, now)
    return [alert for alert in alerts if alert.kind in rules.on]


def _limits_near(db: Connection, rules: AlertSettings, since: float, now: float) -> Iterator[Alert]:
    for limit in limits_without_spenders(db, now):
        # The limits of a client without our hooks come from its logs, which an import reads too.
        client = CLIENTS.get(limit.client)
        is_news = (client and client.runs_our_hooks) or limit.seen_at >= since
        if is_news and round(limit.used * 100, 2) >= rules.limit_percent:
            key = f"{limit.client} {limit.pool} {limit.window_minutes}"
            message = f"{client_name(limit)} is at {limit_line(replace(limit, pool=''), now)}."
            yield Alert("limit", key, limit.resets_at, message, detail=limit.pool or None)


def _day_over_budget(db: Connection, rules: AlertSettings, now: float) -> Iterator[Alert]:
    if (budget := rules.daily_budget_usd) is None:
        return
    today = date.fromtimestamp(now)
    midnight = datetime.combine(today, datetime.min.time()).timestamp()
    cost, is_lower_bound = spending.cost_between(db, midnight, now + _FRESH_SECONDS)
    if cost > budget:
        spent = marked_money(cost, is_lower_bound)
        message = f"Today has cost {spent}, past its budget of {money(budget)}."
        yield Alert("budget", f"{today} {budget}", midnight + 2 * DAY, message)


def _session_alerts(
    db: Connection, session: Overview, rules: AlertSettings, now: float
) -> Iterator[Alert]:
    name = "Session " + re.sub(r"[^\w-]", "", short_id(db, session.id), flags=re.ASCII)[:36]
    budget, cost = rules.session_budget_usd, session.cost_usd
    if budget is not None and cost is not None and cost > budget:
        message = f"{name} has cost {format_cost(session)}, past its budget of {money(budget)}."
        yield Alert("budget", str(budget), _days_after(now, 400), message, session)
    for finding in findings_of(db, session.id):
        if (until := loop_ends_at(finding)) > now and session.state != State.ENDED:
            # Key it by its start: its wording changes as it goes on, and when its text is pruned.
            key = str(finding.evidence[0].at)
            message = f"{name} keeps repeating a call that fails."
            yield Alert("loop", key, until + _FRESH_SECONDS, message, session, finding.summary)
    began = session.state_since or now
    if now - began < rules.waiting_seconds:
        return
    state, _ = session.state_at(now)
    if state == State.WAITING:
        message, asked = f"{name} is waiting for you.", call_in_flight(db, session)
        yield Alert("waiting", str(began), _days_after(now, 7), message, session, asked)
    elif state == State.STOPPED and now - began >= _SETTLE_SECONDS:
        message = f"{name} has stopped, after an error of the API."
        error = session.state_reason
        yield Alert("stopped", str(began), _days_after(now, 7), message, session, error)


def _days_after(now: float, days: int) -> float:
    """Return a time some days ahead, rounded to a day so that the saved file rarely changes."""
    return (now // DAY + days) * DAY


def deliver(alert: Alert, rules: AlertSettings) -> None:
    """Start the configured command and desktop notice, without waiting for them."""
    commands = {}
    if rules.command:
        commands["alerts.command"] = ["/bin/sh", "-c", rules.command]
    if rules.desktop and sys.platform == "darwin":
        commands["osascript"] = ["osascript", "-e", _APPLE_SCRIPT]
    elif rules.desktop:
        notice = ["notify-send", "--app-name=ctx-stats", "ctx-stats", alert.message]
        commands["notify-send"] = notice
    for name, command in commands.items():
        arguments = (name, command, _fields(alert), rules.timeout_seconds)
        threading.Thread(target=_run, args=arguments, daemon=True).start()


def _fields(alert: Alert) -> dict[str, str | None]:
    """Return what the command is told, in its environment and as JSON on its input."""
    session = alert.session
    fields = {
        "kind": alert.kind,
        "message": alert.message,
        "session": session.id if session else None,
        "title": session.title if session else None,
        "project": session.project if session else None,
        "detail": alert.detail,
    }
    return {name: text and one_line(text, _MAX_FIELD_CHARACTERS) for name, text in fields.items()}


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
    kill_at_exit = atexit.register(partial(_wait_or_kill, process, _SECONDS_AT_EXIT))
    try:
        process.communicate(json.dumps(fields).encode() + b"\n", timeout)
        if process.returncode:
            logger.warning("%s exited with %d", name, process.returncode)
    except subprocess.TimeoutExpired:
        _wait_or_kill(process, 0)
        logger.warning("%s was ended after %g s", name, timeout)
    finally:
        atexit.unregister(kill_at_exit)


def _wait_or_kill(process: subprocess.Popen[bytes], timeout: float) -> None:
    try:
        process.wait(timeout)
    except subprocess.TimeoutExpired:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
