"""Sends each alert once, also across a restart of the daemon."""

import json
import time
from sqlite3 import Connection

import msgspec
from ctxstats.core.config import Config
from ctxstats.core.files import write_private
from ctxstats.core.paths import Paths
from ctxstats.daemon.listeners import Listener
from ctxstats.daemon.listeners.alerts.delivery import deliver
from ctxstats.daemon.listeners.alerts.rules import Alert, due_alerts
from ctxstats.events.measures import content_hash

_Sent = dict[str, float]
"""Until when to remember each, by digests of its session and its key."""


class Alerts(Listener):
    def __init__(self, paths: Paths) -> None:
        self._file = paths.sent_alerts
        self._since = time.time()

    def on_change(self, db: Connection, config: Config, now: float) -> None:
        rules = config.alerts
        if not (rules.command or rules.desktop):
            return
        due = {_name(alert): alert for alert in due_alerts(db, rules, self._since, now)}
        if not due:
            return
        sent = {name: until for name, until in self._load().items() if until > now}
        # First: an alert lost in a crash is better than one that a full disk repeats for ever.
        self._save(sent, sent | {name: alert.until for name, alert in due.items()})
        for name, alert in due.items():
            if name not in sent:
                deliver(alert, rules)

    def on_session_forgotten(self, session: str, config: Config) -> None:
        sent, own = self._load(), content_hash(session)
        self._save(sent, {name: until for name, until in sent.items() if not name.startswith(own)})

    def _load(self) -> _Sent:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=_Sent)
        except (FileNotFoundError, msgspec.DecodeError):
            return {}

    def _save(self, before: _Sent, after: _Sent) -> None:
        if after != before:
            write_private(self._file, json.dumps(after).encode())


def _name(alert: Alert) -> str:
    session = content_hash(alert.session.id) if alert.session else ""
    return f"{session}/{alert.kind}/{content_hash(alert.key)}"
