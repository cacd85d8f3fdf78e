"""Alerts, and the daemon's side of the status line."""

import json
import os
import time
from contextlib import closing

import pytest
from ctxstats.core.config import AlertSettings, Config
from ctxstats.daemon.listeners import alerts
from ctxstats.daemon.listeners.alerts import Alert, due_alerts
from ctxstats.store.database import open_for_reading
from recording import ask, configure, eventually, files_holding, imported
from rollout import Rollout
from status import refresh, status, told_of_limit
from story import Story

RULES = {"command": "true", "session_budget_usd": 0.001, "waiting_seconds": 5}
MINE = '{\r\n\t"statusLine": {"type": "command", "command": "echo \\u006dine", "padding": 1}\r\n}'


def troubled(title="Fix it", **options):
    """Over budget, in a failing loop, and waiting for permission."""
    story = Story(at=time.time() - 60, **options).prompt(title)
    for _ in range(3):
        story.bash("make", exit_code=2)
    return story.ask("Write", file_path="/code/shop/notes.md")


@pytest.fixture
def check_alerts(quick, monkeypatch):
    """One look by a daemon that has just started. Returns what it sent."""

    def check_alerts(**rules):
        sent = []
        monkeypatch.setattr(alerts, "deliver", lambda alert, _: sent.append(alert))
        ask(quick, "sessions")
        with closing(open_for_reading(quick.paths.database)) as db:
            config = Config(alerts=AlertSettings(**rules))
            alerts.Alerts(quick.paths).on_change(db, config, time.time())
        return {alert.kind: alert.detail for alert in sent}

    return check_alerts


def test_each_alert_goes_once_and_only_when_configured(quick, check_alerts):
    story, reset = troubled().spool(quick), time.time() + 900
    told_of_limit(quick, story.id, 89, reset, age=1)
    assert check_alerts(session_budget_usd=0.001) == {}
    assert check_alerts(**RULES, on=("budget", "limit")) == {"budget": None}
    loop = "make failed 3 times with no edit between"
    assert check_alerts(**RULES) == {"loop": loop, "waiting": "Write /code/shop/notes.md"}

    story.bash("make", exit_code=2).spool(quick)
    told_of_limit(quick, story.id, 90, reset)
    assert check_alerts(**RULES) == {"limit": None}
    told_of_limit(quick, story.id, 95, reset + 2)
    assert check_alerts(**RULES) == {}


def test_a_request_whose_answer_would_not_show_sets_off_nothing(quick, check_alerts):
    Story(at=time.time() - 60).prompt().ask(command="make").spool(quick)
    assert check_alerts(command="true") == {}


def test_each_error_is_one_alert_whatever_a_subagent_does(quick, check_alerts):
    story = Story(at=time.time() - 60).prompt().wait(1).hook("StopFailure", error="rate_limit")
    story.spool(quick)
    assert check_alerts(command="true") == {"stopped": "rate_limit"}
    with story.subagent():
        story.bash("ls")
    story.spool(quick)
    assert check_alerts(command="true") == {}
    story.prompt().wait(1).hook("StopFailure", error="rate_limit").spool(quick)
    assert check_alerts(command="true") == {"stopped": "rate_limit"}


def test_the_days_budget_counts_every_session(quick, check_alerts):
    for _ in range(2):
        Story(at=time.time()).prompt().wait(30).reply().spool(quick)
    assert check_alerts(command="true", daily_budget_usd=0.001) == {}
    assert check_alerts(command="true", daily_budget_usd=0.0008) == {"budget": None}


def test_imported_history_sets_off_nothing(quick, check_alerts):
    imported(quick, troubled(live=False))
    window = {"used_percent": 99, "window_minutes": 300, "resets_at": time.time() + 900}
    rollout = Rollout(at=time.time() - 60).prompt("go")
    rollout.event("token_count", rate_limits={"primary": window})
    quick.run("import", rollout.write(quick.path / "rollout-1.jsonl"))
    assert ask(quick, "usage")["limits"][0]["used"] == 0.99
    assert check_alerts(**RULES, daily_budget_usd=0.0001) == {}


def test_a_command_that_hangs_is_ended(caplog):
    rules = AlertSettings(command="sleep 600", timeout_seconds=0.05)
    alerts.deliver(Alert("limit", "", 0, "Near."), rules)
    assert eventually(lambda: "alerts.command" in caplog.text and "0.05 s" in caplog.text)


def test_a_desktop_notice_holds_no_session_text(tmp_path, monkeypatch):
    notifier, shown = tmp_path / "notify-send", tmp_path / "shown"
    notifier.write_text(f'#!/bin/sh\necho "$@" > {shown}.new; mv {shown}.new {shown}\n')
    notifier.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr("sys.platform", "linux")
    alerts.deliver(Alert("loop", "", 0, "Stuck.", detail="make"), AlertSettings(desktop=True))
    assert eventually(shown.exists)
    assert shown.read_text() == "--app-name=ctx-stats ctx-stats Stuck.\n"


def test_from_install_to_purge(quick):
    settings, log = quick.path / ".claude/settings.json", quick.path / "alerts"
    settings.parent.mkdir()
    settings.write_bytes(MINE.encode())
    command = """printf '%s %s\\n' "$CTX_ALERT_KIND" "$CTX_ALERT_TITLE" >> ~/alerts"""
    configure(quick, f"[alerts]\ncommand = {json.dumps(command)}\n")
    quick.run("install", "--statusline")
    installed = settings.read_bytes()
    quick.run("install")
    assert settings.read_bytes() == installed
    line = json.loads(installed)["statusLine"]["command"]

    story = troubled("$(touch ~/ran)").spool(quick)
    given = status(story.id, percent=95)
    assert refresh(quick, line, given).startswith("mine\nctx ▰▰▰▱▱ 61% · $1.50 · 5h 95%, resets")
    assert ask(quick, "usage")["limits"][0]["used"] == 0.95
    assert eventually(lambda: "! make failed 3" in refresh(quick, "ctx-stats statusline", given))
    expected = ["limit ", "loop $(touch ~/ran)", "waiting $(touch ~/ran)"]
    assert eventually(lambda: log.exists() and sorted(log.read_text().splitlines()) == expected)
    assert not (quick.path / "ran").exists()

    quick.run("store", "forget", story.id)
    assert files_holding(quick, story.id) == files_holding(quick, "make failed") == []
    assert [name.split("/")[1] for name in json.loads(quick.paths.sent_alerts.read_text())] == [
        "limit"
    ]
    quick.run("uninstall", "--purge", "--yes")
    assert settings.read_bytes() == MINE.encode()
    assert refresh(quick, line, given) == "mine\n"
    assert [file.name for file in quick.paths.state.glob("*")] in ([], ["config.toml"])


def test_a_budget_s_alert_marks_a_cost_that_is_a_lower_bound(quick):
    Story(at=time.time()).prompt().search(5).spool(quick)
    ask(quick, "sessions")
    rules = AlertSettings(session_budget_usd=0.01, daily_budget_usd=0.01)
    with closing(open_for_reading(quick.paths.database)) as db:
        due = due_alerts(db, rules, 0, time.time())
    assert ["$0.05+" in alert.message for alert in due] == [True, True]
